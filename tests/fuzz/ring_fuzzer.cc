// Any bytes in a ring, through all that the agent does with records. The first byte chooses the
// kind of recording, and the next two where in the ring the rest begins.

#include <sys/stat.h>

#include <cstdlib>
#include <cstring>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/perf/registers.h"
#include "agent/record/coverage_warnings.h"
#include "agent/record/perf_record_converter.h"
#include "agent/record/target_filter.h"
#include "agent/record/tracers.h"
#include "common/base/error.h"
#include "tests/agent/support/transcript.h"

namespace flame {
namespace {

constexpr size_t kRingBytes = 16 << 10;
constexpr size_t kSmallestRecordBytes = 40;

enum Choice : uint8_t {
  kFramePointers = 1,
  kNoStackCopies = 2,
  kOffCpu = 4,
  kAlloc = 8,
  kUnwindOnBoard = 16,
  kSetAside = 32,
  kDropDuplicates = 64,
  kWholeSystem = 128,
};

void require(bool condition) {
  if (!condition) std::abort();
}

struct Kernel : agent::perf::PerfKernel {
  int try_open(const perf_event_attr& attr, pid_t /*tid*/, uint32_t /*cpu*/) override {
    return !copies_stacks && attr.sample_regs_user != 0 ? ENOSYS : 0;
  }
  std::optional<int64_t> setting(const std::string& /*name*/) override { return std::nullopt; }
  std::vector<std::string> tracepoint_formats(const std::vector<std::string>& names) override {
    return {names.size(),
            "\nID: 0\n common_flags;\toffset:2; common_pid;\toffset:4; pid;\toffset:8; "
            "dest_cpu;\toffset:12;"};
  }

  bool copies_stacks = true;
};

struct Sink : agent::output::RecordingSink {
  void write_data_packet(std::string packet) override { bytes += packet; }

  std::string bytes{wire::preamble()};
};

agent::symbols::BinaryCatalog& catalog() {
  static agent::symbols::BinaryCatalog shared;
  return shared;
}

// For uprobes that are never placed. 0 where the kernel could not name their type.
uint32_t probed_binary() {
  static const uint32_t id = [] {
    if (agent::os::read_first_line("/sys/bus/event_source/devices/uprobe/type").empty()) return 0U;
    agent::target::CodeMapping self{.time_ns = agent::os::now_ns(), .path = "/proc/self/exe"};
    struct stat status {};
    ::stat(self.path.c_str(), &status);
    self.device = status.st_dev;
    self.inode = status.st_ino;
    return catalog().announce(catalog().identify(self)).id();
  }();
  return id;
}

wire::StartRecording request_for(uint8_t choices) {
  wire::StartRecording request;
  request.add_events("cpu-clock");
  request.add_events("minor-faults:u");
  request.set_off_cpu((choices & kOffCpu) != 0);
  if ((choices & kFramePointers) != 0) request.set_call_graph(wire::CALL_GRAPH_FRAME_POINTER);
  if ((choices & (kAlloc | kNoStackCopies)) != kAlloc || probed_binary() == 0) return request;
  for (const auto form : {wire::AllocUprobe::FORM_MALLOC, wire::AllocUprobe::FORM_REALLOCARRAY,
                          wire::AllocUprobe::FORM_NEW}) {
    wire::AllocUprobe& uprobe = *request.mutable_alloc()->add_uprobes();
    uprobe.set_binary_id(probed_binary());
    uprobe.set_code_bytes(64);
    uprobe.set_form(form);
  }
  return request;
}

// Gives a record ids that no process can have, and a path that leads nowhere.
std::string harmless_body(const agent::perf::RingRecord& record) {
  std::string body(record.body);
  const auto disown = [&](size_t at, size_t count) {
    for (; count > 0 && at + 4 <= body.size(); at += 4, --count) {
      const uint32_t id = body[at] == 0 ? 0 : 1U << 30 | static_cast<uint8_t>(body[at]);
      std::memcpy(&body[at], &id, sizeof id);
    }
  };
  const bool is_task = record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT;
  const bool is_mapping = record.type == PERF_RECORD_MMAP2;
  if (is_task || is_mapping || record.type == PERF_RECORD_COMM) disown(0, is_task ? 4 : 2);
  disown(record.type == PERF_RECORD_SAMPLE ? 16 : body.size() - 32, 2);
  constexpr size_t kPathAt = 64;
  if (is_mapping && body.size() > kPathAt && body[kPathAt] == '/') body[kPathAt] = '?';
  // Ids that overlap the trailer have been written over.
  if (is_task && body.size() < 16 + 32) throw base::Error("cut short");
  return body;
}

class FakeRing {
 public:
  FakeRing(size_t start, std::string_view records) {
    const size_t filler = kSmallestRecordBytes + start % (kRingBytes - kSmallestRecordBytes);
    const perf_event_header header{.size = static_cast<uint16_t>(filler)};
    std::memcpy(data_.data(), &header, sizeof header);
    control_.data_head = filler;
    ring.refresh();
    ring.pop();
    for (const char byte : records.substr(0, kRingBytes)) {
      data_[control_.data_head++ % kRingBytes] = byte;
    }
  }

 private:
  perf_event_mmap_page control_{};
  std::vector<char> data_ = std::vector<char>(kRingBytes);

 public:
  agent::perf::Ring ring{&control_, data_};
};

// As the recorder drives them.
class Consumers {
 public:
  explicit Consumers(uint8_t choices)
      : request_(request_for(choices)), coverage_warnings_((choices & kWholeSystem) == 0, writer_) {
    kernel_.copies_stacks = (choices & kNoStackCopies) == 0;
    plan_ = agent::perf::choose_events(request_, agent::perf::kEveryThread, cpus_, kernel_);
    tracers_ = agent::record::make_tracers(
        {request_, agent::perf::kEveryThread, cpus_, plan_, catalog(), kernel_});
    for (const agent::perf::EventSource& source : plan_.sources) {
      sources_.emplace(sources_.size() + 1, &source);
      if (!source.is_on_demand) continue;
      source.tracer->lend(source.tracer_attr,
                          [](uint32_t) { return std::vector<base::UniqueFd>(1); });
    }
    sources_[sources_.size() + 1] = sources_[1];
    if ((choices & kDropDuplicates) != 0) converter_.drop_duplicate_samples();
    if ((choices & kUnwindOnBoard) != 0) converter_.unwind_on_board({});
    for (const auto& tracer : tracers_) {
      converter_.amend_with(*tracer);
      tracer->start({}, output_);
    }
  }

  std::string shrink(const agent::perf::RingRecord& record) const {
    const auto found = sources_.find(agent::perf::parse_sample_id(record));
    if (record.type != PERF_RECORD_SAMPLE || found == sources_.end()) {
      return std::string(record.body);
    }
    const perf_event_attr& attr = found->second->attr;
    std::string body = agent::perf::without_dead_stack(record, attr);
    wire::Sample before;
    wire::Sample after;
    agent::perf::parse_sample(record, attr, before);
    agent::perf::parse_sample({record.type, record.misc, record.time_ns, body}, attr, after);
    require(before.SerializeAsString() == after.SerializeAsString());
    require(agent::perf::parse_sampled_stack(record, attr).copy == before.stack());
    return body;
  }

  void take(agent::perf::RingRecord record) {
    const std::string body = harmless_body(record);
    record.body = body;
    time_ns_ = record.time_ns;
    const bool is_sample = record.type == PERF_RECORD_SAMPLE;
    require(!filter_.admits(record) || !is_sample);  // It has no members.
    if (!is_sample && !coverage_warnings_.admits(record)) return;
    converter_.translate(record);
    if (is_sample) return;
    for (const auto& tracer : tracers_) {
      if (record.type == PERF_RECORD_UNTHROTTLE) tracer->tick(time_ns_, output_);
      tracer->on_record(record, output_);
    }
  }

  // Throws Error if the recording cannot be read back, or a record precedes one that it needs.
  void finish() {
    for (const auto& tracer : tracers_) tracer->finish(time_ns_, output_);
    converter_.finish();
    writer_.flush();
    const test::Transcript heard(sink_.bytes);
    require(heard.samples.size() == writer_.samples());
    for (const wire::Sample& sample : heard.samples) {
      require(sample.event() < plan_.events.size());
      require(sample.registers().size() == size_t{8} * std::popcount(sample.register_mask()));
    }
  }

 private:
  wire::StartRecording request_;
  std::vector<uint32_t> cpus_{0, 1};
  Kernel kernel_;
  agent::perf::EventPlan plan_;
  std::vector<std::unique_ptr<agent::perf::Tracer>> tracers_;
  agent::record::PerfRecordConverter::SourcesById sources_;
  Sink sink_;
  agent::output::RecordWriter writer_{sink_};
  agent::record::TargetFilter filter_;
  agent::record::CoverageWarnings coverage_warnings_;
  agent::record::PerfRecordConverter converter_{sources_, {}, catalog(), writer_};
  agent::record::PerfRecordConverter::Output output_{converter_, 0};
  uint64_t time_ns_ = 0;
};

}  // namespace
}  // namespace flame

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace flame;
  if (size < 3) return 0;
  FakeRing kernel(data[1] | data[2] << 8, {reinterpret_cast<const char*>(data) + 3, size - 3});
  Consumers consumers(data[0]);
  try {
    if ((data[0] & kSetAside) != 0) {
      kernel.ring.set_aside(kRingBytes / 8, [&](const agent::perf::RingRecord& record) {
        return consumers.shrink(record);
      });
    }
    agent::perf::merge_rings(
        {&kernel.ring, 1}, UINT64_MAX,
        [&](const agent::perf::RingRecord& record) { consumers.take(record); });
  } catch (const base::Error&) {
    // It ends the recording, and what came before must still be readable.
  }
  consumers.finish();
  return 0;
}
