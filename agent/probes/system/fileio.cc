// An independent implementation of the work of sysbench 1.0's fileio test.

#include <algorithm>

#include "agent/os/system.h"
#include "agent/probes/measurements.h"
#include "agent/probes/system/events.h"
#include "agent/probes/system/file_set.h"
#include "agent/probes/system/loops.h"
#include "common/probes/load_errors.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::probes {
namespace {

struct Scale {
  uint64_t total_bytes;
  uint64_t files;
  uint64_t write_limit_bytes;
  double lay_out_s;  // At most, like the next.
  double read_through_s;
  uint64_t verified_blocks;
};
constexpr Scale kFullScale{64 * kMiB, 128, 128 * kMiB, 10, 4, 256};
constexpr Scale kQuickScale{4 * kMiB, 8, 8 * kMiB, 1, 0.3, 32};
constexpr uint64_t kLargeRequestBytes = 512 * kKiB;
constexpr uint64_t kLargestSectorBytes = 4 * kKiB;
constexpr int kLeastPercentFromStorage = 90;
constexpr uint64_t kNoLimit = UINT64_MAX;

struct Mode {
  const char* name;  // As in the scores that are read from sysbench's logs.
  bool random;
  uint8_t writes;  // A bit for each of five requests in turn.
};
constexpr uint8_t kAll = 0b11111;
// In the order of FileMode.
constexpr Mode kModes[] = {{"sequential write (creation) test", false, kAll},
                           {"sequential rewrite test", false, kAll},
                           {"sequential read test", false, 0},
                           {"random read test", true, 0},
                           {"random write test", true, kAll},
                           {"random r/w test", true, 0b01010}};

const Mode& mode_of(flame::probes::FileMode mode) {
  return kModes[static_cast<int>(std::min(mode, flame::probes::FileMode::kRandomMixed))];
}

struct Phase {
  Mode mode;
  double seconds = 0;
  size_t threads = 1;
  uint64_t blocks_at_once = 1;
  uint64_t sync_every = 0;
  uint64_t most_requests = kNoLimit;
  uint64_t most_writes = kNoLimit;
  uint64_t ends_at_multiple_of = 1;  // Of requests, when the time is up.
};

// Hands the threads a phase's requests. Whatever was written is synced before the phase ends.
class Requests {
 public:
  Requests(FileSet& files, const Phase& phase) : files_(files), phase_(phase) {}

  EventKind serve(size_t thread, bool late) {
    uint64_t place = 0;
    const EventKind kind = next(late, place);
    if (kind == kRead) files_.read(thread, place, phase_.blocks_at_once);
    if (kind == kWrite) files_.write(thread, place, phase_.blocks_at_once);
    if (kind == kSync) files_.sync(place);
    return kind;
  }

 private:
  EventKind next(bool late, uint64_t& place) {
    const std::lock_guard held(mutex_);
    ending_ |= (late && requests_ % phase_.ends_at_multiple_of == 0) ||
               requests_ == phase_.most_requests || writes_ == phase_.most_writes;
    if (dirty_ && (ending_ || (phase_.sync_every != 0 && requests_ % phase_.sync_every == 0))) {
      place = synced_++;
      const FileSet::Shape& shape = files_.shape();
      // On a single way through the files, only those written since the last sync need one.
      const bool once = phase_.most_requests != kNoLimit;
      const uint64_t end_block = once ? requests_ * phase_.blocks_at_once : shape.blocks();
      dirty_ = synced_ * shape.blocks_per_file < end_block;
      if (!dirty_) synced_ = once ? end_block / shape.blocks_per_file : 0;
      return kSync;
    }
    if (ending_) return kNoMoreEvents;
    place =
        phase_.mode.random ? system_loops::next_random(random_) : requests_ * phase_.blocks_at_once;
    place %= files_.shape().blocks();
    if ((phase_.mode.writes >> (requests_++ % 5) & 1) == 0) return kRead;
    ++writes_;
    dirty_ = true;
    return kWrite;
  }

  FileSet& files_;
  const Phase& phase_;
  std::mutex mutex_;
  uint64_t random_ = system_loops::random_seed(0);
  uint64_t requests_ = 0;
  uint64_t writes_ = 0;
  uint64_t synced_ = 0;
  bool dirty_ = false;
  bool ending_ = false;
};

// What this process has had fetched from storage. Not every kernel counts it.
std::optional<uint64_t> fetched_bytes() {
  std::optional<uint64_t> bytes;
  os::for_each_line("/proc/self/io", [&](std::string_view line) {
    if (os::take_word(line) == "read_bytes:") bytes = base::parse_number<uint64_t>(line);
  });
  return bytes;
}

FileSet::Shape choose_shape(ProbeRun& run, const os::ScratchDir& directory, const Scale& scale) {
  const flame::probes::ProbeSettings& settings = run.settings();
  FileSet::Shape shape{.block_bytes = settings.file_block_bytes, .threads = choose_threads(run, 1)};
  uint64_t spare = directory.spare_bytes();
  if (directory.is_ram()) spare = std::min(spare, run.memory_budget_bytes() / 2);
  const uint64_t least = std::max<uint64_t>(settings.file_count, 1) * shape.block_bytes;
  const uint64_t total = settings.file_total_bytes != 0
                             ? settings.file_total_bytes
                             : std::max(least, std::min(scale.total_bytes, spare));
  if (total < least) {
    throw base::Error("--file-total-size must be at least " + size_text(least) +
                      ", a block to a file");
  }
  if (total > spare) {
    throw flame::probes::NoStorageError("the files need " + size_text(total) + " and " +
                                        directory.parent() + " has free space to spare for " +
                                        size_text(spare) +
                                        "; give another --dir, or a smaller --file-total-size");
  }
  const uint64_t blocks = total / shape.block_bytes;
  shape.files = settings.file_count != 0 ? settings.file_count : std::min(scale.files, blocks);
  shape.blocks_per_file = blocks / shape.files;
  shape.most_blocks_at_once = std::max<uint64_t>(kLargeRequestBytes / shape.block_bytes, 1);
  while (shape.blocks_per_file % shape.most_blocks_at_once != 0) --shape.most_blocks_at_once;
  require_memory(run, shape.buffer_bytes() + shape.blocks(), shape.threads, "--file-block-size");
  return shape;
}

class FileProbe {
 public:
  explicit FileProbe(ProbeRun& run)
      : run_(run),
        settings_(run.settings()),
        scale_(run.quick() ? kQuickScale : kFullScale),
        directory_(settings_.directory),
        files_(directory_, choose_shape(run, directory_, scale_)),
        shape_(files_.shape()) {}

  void measure() {
    if (directory_.is_ram())
      note(directory_.parent() + " is in RAM, so no storage was measured; see --dir");
    choose_access();
    if (settings_.file_mode != flame::probes::FileMode::kCreate) lay_out();
    if (settings_.file_mode == flame::probes::FileMode::kSurvey) read_through();
    files_.next_version();
    run_mode();
    verify();
    if (directory_.is_ram()) set_caveat(run_.result(), wire::CAVEAT_RAM_NOT_STORAGE);
    set_parameter(run_, "directory", directory_.parent());
    set_parameter(run_, "files", shape_.files);
    set_parameter(run_, "total_size", size_text(shape_.blocks() * shape_.block_bytes));
    set_parameter(run_, "block_size", size_text(shape_.block_bytes));
    note("wrote " + size_text(written_bytes_) + " in " + directory_.parent() + ", and removed it");
  }

 private:
  void note(const std::string& text) { run_.result().add_notes(text); }
  double mib(uint64_t blocks) const {
    return static_cast<double>(blocks * shape_.block_bytes) / kMiB;
  }

  void choose_access() {
    const bool asked = settings_.file_access == flame::probes::FileAccess::kDirect;
    const bool suits = settings_.file_access == flame::probes::FileAccess::kDirectIfPossible &&
                       !directory_.is_ram() && shape_.block_bytes >= kLargestSectorBytes;
    direct_ = (asked || suits) && files_.bypass_page_cache();
    if (asked && !direct_) {
      throw base::Error(directory_.parent() +
                        " cannot bypass the page cache; use --file-extra-flags none");
    }
    set_parameter(run_, "open_flags", direct_ ? "directio" : "(none)");
  }

  EventRun run_phase(const Phase& phase) {
    files_.drop_from_page_cache();
    Requests requests(files_, phase);
    const std::optional<uint64_t> before = fetched_bytes();
    const auto event = [&](size_t thread, bool late) { return requests.serve(thread, late); };
    EventRun events(run_, {event, phase.threads, phase.seconds, true});
    const uint64_t request_bytes = phase.blocks_at_once * shape_.block_bytes;
    written_bytes_ += events.count(kWrite) * request_bytes;
    if (events.count(kRead) != 0) {
      read_caveat_ = check_source(phase, before, events.count(kRead) * request_bytes);
    }
    return events;
  }

  wire::Caveat check_source(const Phase& phase, std::optional<uint64_t> before,
                            uint64_t read_bytes) {
    if (directory_.is_ram()) return wire::CAVEAT_RAM_NOT_STORAGE;
    const std::string reads = phase.mode.random ? "the random reads" : "the sequential reads";
    const std::optional<uint64_t> after = fetched_bytes();
    if (!before || !after) {
      if (direct_) return wire::CAVEAT_NONE;
      note(reads + " may have come from the page cache; there is no /proc/self/io");
      return wire::CAVEAT_MAYBE_PAGE_CACHE;
    }
    const uint64_t percent = 100 * (*after - *before) / read_bytes;
    if (percent >= kLeastPercentFromStorage) return wire::CAVEAT_NONE;
    note(std::to_string(100 - percent) + "% of " + reads +
         " came from the page cache or other RAM, by the kernel's count of what storage gave");
    return wire::CAVEAT_PAGE_CACHE;
  }

  Phase once_through(flame::probes::FileMode mode, double seconds) const {
    return {.mode = mode_of(mode),
            .seconds = seconds,
            .blocks_at_once = shape_.most_blocks_at_once,
            .most_requests = shape_.blocks() / shape_.most_blocks_at_once};
  }

  // Slow storage gets fewer files, unless their size or number was given.
  void lay_out() {
    Phase phase = once_through(flame::probes::FileMode::kCreate, scale_.lay_out_s);
    const uint64_t per_file = shape_.blocks_per_file / phase.blocks_at_once;
    const bool given = settings_.file_total_bytes != 0 || settings_.file_count != 0;
    phase.ends_at_multiple_of = given ? phase.most_requests : per_file;
    // Or a cache would take everything in at once: the time limit would not hold, and the last
    // slice would have all the waiting.
    phase.sync_every = std::max<uint64_t>(phase.most_requests / 16, 1);
    const EventRun events = run_phase(phase);
    if (settings_.file_mode == flame::probes::FileMode::kSurvey) {
      events.report_rate("seq_write_mib_per_s", "MiB/s", mib(phase.blocks_at_once), kWrite);
    }
    if (events.count(kWrite) == phase.most_requests) return;
    files_.keep_first(events.count(kWrite) / per_file);
    run_.result().set_scaled_down(true);
    note("writing was slow, so only " + std::to_string(shape_.files) + " files were made");
  }

  void read_through() {
    const Phase phase = once_through(flame::probes::FileMode::kRead, scale_.read_through_s);
    const EventRun events = run_phase(phase);
    events.report_rate("seq_read_mib_per_s", "MiB/s", mib(phase.blocks_at_once), kRead,
                       read_caveat_);
    set_parameter(run_, "seq_block_size", size_text(phase.blocks_at_once * shape_.block_bytes));
  }

  void run_mode() {
    Phase phase{.mode = mode_of(settings_.file_mode),
                .seconds = choose_seconds(run_, 10, 0.3),
                .threads = shape_.threads,
                .sync_every = settings_.file_fsync_every};
    // RAM does not wear.
    if (settings_.file_write_limit_bytes != 0 || !directory_.is_ram()) {
      const uint64_t limit = settings_.file_write_limit_bytes != 0
                                 ? settings_.file_write_limit_bytes
                                 : scale_.write_limit_bytes;
      phase.most_writes = std::max<uint64_t>(limit / shape_.block_bytes, 1);
      if (settings_.file_mode == flame::probes::FileMode::kCreate)
        phase.most_writes += shape_.blocks();
      set_parameter(run_, "write_limit", size_text(limit));
    }
    set_parameter(run_, "mode", phase.mode.name);
    set_parameter(run_, "fsync_freq", phase.sync_every);

    const EventRun events = run_phase(phase);
    events.report_rate("read_mib_per_s", "MiB/s", mib(1), kRead, read_caveat_);
    events.report_rate("write_mib_per_s", "MiB/s", mib(1), kWrite);
    events.report_rate("reads_per_s", "reads/s", 1, kRead, read_caveat_);
    events.report_rate("writes_per_s", "writes/s", 1, kWrite);
    events.report_rate("fsyncs_per_s", "fsyncs/s", 1, kSync);
    events.report_latencies();
    if (events.count(kWrite) == phase.most_writes) {
      note("it ended early to spare the storage; --file-write-limit allows more");
    }
  }

  void verify() {
    files_.drop_from_page_cache();
    const uint64_t step = shape_.blocks() / scale_.verified_blocks + 1;
    for (uint64_t block = 0; block < shape_.blocks(); block += step) {
      run_.throw_if_interrupted();
      files_.verify(block);
    }
    check_count(run_, "wrong_blocks", files_.wrong_blocks(), 0);
  }

  ProbeRun& run_;
  const flame::probes::ProbeSettings& settings_;
  const Scale& scale_;
  os::ScratchDir directory_;
  FileSet files_;
  const FileSet::Shape& shape_;
  bool direct_ = false;
  wire::Caveat read_caveat_ = wire::CAVEAT_NONE;  // Of the last phase that read.
  uint64_t written_bytes_ = 0;
};

}  // namespace

template <>
void run_probe<flame::probes::probe_index("fileio")>(ProbeRun& run) {
  FileProbe(run).measure();
}

}  // namespace flame::agent::probes
