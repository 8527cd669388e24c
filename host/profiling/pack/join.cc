#include "host/profiling/pack/join.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "common/base/error.h"
#include "common/wire/record_encoder.h"
#include "host/profiling/import/flame/waits.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::pack {
namespace {

// A header's date is in whole seconds, and NTP moves it a little against the monotonic clock.
constexpr double kSameBootSlackS = 2;
constexpr double kSameBootDrift = 500e-6;
// Dates further apart than this come from a board whose clock had not been set.
constexpr double kMaxPauseS = 366 * 24 * 3600;
constexpr size_t kTargetsNamed = 3;

std::string board_text(const wire::Header& header) {
  const wire::Board& board = header.board();
  return fmt::format("{} with Linux {}", board.hostname(), board.kernel_release());
}

std::string events_text(const wire::Header& header) {
  std::vector<std::string> events;
  for (const wire::Event& event : header.events()) {
    events.push_back(event.name());
    if (event.frequency_hz() > 0) events.back() += fmt::format(" at {} Hz", event.frequency_hz());
    if (event.period() > 0) events.back() += fmt::format(" every {}", event.period());
  }
  return support::joined(events);
}

void check_can_join(const Part& first, const Part& other) {
  const auto refuse = [&](const std::string& cause) {
    throw base::Error(fmt::format(
        "{} and {} cannot be joined, because {}; pack each by itself, and compare them with diff",
        first.source, other.source, cause));
  };
  const wire::Header& a = first.header;
  const wire::Header& b = other.header;
  if (board_text(a) != board_text(b) || a.board().arch() != b.board().arch() ||
      a.board().model() != b.board().model()) {
    refuse(fmt::format("they are from different boards or kernels: {}, and {}", board_text(a),
                       board_text(b)));
  }
  if (events_text(a) != events_text(b)) {
    refuse(fmt::format("one has {} and the other {}", events_text(a), events_text(b)));
  }
  if (!std::ranges::equal(a.events(), b.events(), {}, &wire::Event::role, &wire::Event::role)) {
    refuse("only one of them follows frees");
  }
  if (a.call_graph() != b.call_graph() || a.unwind() != b.unwind() ||
      a.has_kernel_stacks() != b.has_kernel_stacks()) {
    refuse("they differ in --call-graph, in --unwind or in having kernel stacks");
  }
}

bool is_same_run(const Part& a, const Part& b) {
  return a.header.piece().recording_start_ns() != 0 &&
         a.header.piece().recording_start_ns() == b.header.piece().recording_start_ns();
}

// The pieces of a run go by their common clock, since the board's date may be set between two.
void sort_by_time(std::vector<Part>& parts) {
  std::map<uint64_t, int64_t> latest_date_of_run;
  for (const Part& part : parts) {
    int64_t& date = latest_date_of_run[part.header.piece().recording_start_ns()];
    date = std::max(date, part.header.start_unix_s());
  }
  std::ranges::stable_sort(parts, {}, [&](const Part& part) {
    const uint64_t run = part.header.piece().recording_start_ns();
    return std::tuple(run != 0 ? latest_date_of_run.at(run) : part.header.start_unix_s(),
                      run != 0 ? run : part.header.start_ns(), part.header.start_ns(), part.end_ns);
  });
}

// Whether it adds to any figure, rather than describing what other records refer to.
bool has_weight(const wire::Record& record, const wire::Header& header) {
  if (record.has_sample()) {
    const uint32_t event = record.sample().event();
    return event >= static_cast<uint32_t>(header.events_size()) ||
           header.events(static_cast<int>(event)).role() == wire::Event::ROLE_SAMPLED;
  }
  return record.has_off_cpu() || record.has_spans() || record.has_heap_changes() ||
         record.has_process_memory() || record.has_track_readings() || record.has_lost() ||
         record.has_trigger();
}

struct Pause {
  uint64_t ns = 0;
  std::string doubt;              // Where the monotonic clock could not tell.
  uint64_t repeats_until_ns = 0;  // Up to this time, the part after it repeats the one before.
};

Pause pause_between(const Part& before, const Part& after) {
  const auto seconds_since_start = [&](uint64_t time_ns) {
    return base::to_seconds(time_ns) - base::to_seconds(before.header.start_ns());
  };
  const double by_date_s = static_cast<double>(after.header.start_unix_s()) -
                           static_cast<double>(before.header.start_unix_s());
  const double by_uptime_s = seconds_since_start(after.header.start_ns());
  if (is_same_run(before, after) ||
      (std::abs(by_date_s - by_uptime_s) <= kSameBootSlackS + kSameBootDrift * by_date_s &&
       by_date_s < kMaxPauseS)) {
    if (after.header.start_ns() >= before.end_ns) return {after.header.start_ns() - before.end_ns};
    if (is_same_run(before, after) && after.header.start_ns() >= before.last_join_ns) {
      return {.repeats_until_ns = before.end_ns};
    }
    throw base::Error(
        fmt::format("{} and {} overlap in time; leave one out, or if one was joined from others, "
                    "pack those originals at once",
                    before.source, after.source));
  }
  const double pause_s = by_date_s - seconds_since_start(before.end_ns);
  if (pause_s < 0 || pause_s > kMaxPauseS) return {0, "is unknown, and is drawn as none"};
  return {static_cast<uint64_t>(pause_s * 1e9), "is taken from the board's dates"};
}

std::string targets_text(const std::vector<Part>& parts) {
  std::vector<std::string> targets;
  for (const Part& part : parts) {
    if (std::ranges::count(targets, part.header.target()) > 0) continue;
    targets.push_back(targets.size() < kTargetsNamed ? part.header.target() : "others");
    if (targets.size() > kTargetsNamed) break;
  }
  return support::joined(targets);
}

class Joiner {
 public:
  void append(wire::Record record, uint64_t time_ns) {
    if (record.has_notice() && !notices_.insert(record.notice().SerializeAsString()).second) return;
    encoder_.set_time(time_ns);
    encoder_.append(record);
  }

  void append_notice(const std::string& code, const std::string& text, uint64_t time_ns) {
    wire::Record record;
    record.mutable_notice()->set_code(code);
    record.mutable_notice()->set_text(text);
    append(record, time_ns);
  }

  // `shift_ns` wraps where the part's clock is ahead.
  void append_part(const Part& part, uint64_t shift_ns, uint64_t repeats_until_ns) {
    const uint64_t start_ns = std::max(part.header.start_ns(), repeats_until_ns);
    wire::PacketSplitter splitter(part.source);
    splitter.feed(wire::preamble() + part.packets);
    wire::DataPacketDecoder decoder;
    wire::Batch batch;
    while (const std::optional<wire::Packet> packet = splitter.next()) {
      const std::string_view bytes = decoder.decode(*packet).value_or("");
      batch.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
      uint64_t time_ns = batch.base_time_ns();
      for (wire::Record& record : *batch.mutable_records()) {
        time_ns += record.time_delta_ns();
        const bool is_repeated = repeats_until_ns != 0 && time_ns <= repeats_until_ns;
        if (is_repeated && (has_weight(record, part.header) || record.has_join())) {
          repeated_samples_ += record.has_sample() && record.sample().event() == 0;
          continue;
        }
        // One that is all repeated has nothing left to describe.
        if (is_repeated && part.end_ns <= repeats_until_ns) continue;
        if (part.header.has_piece() && record.has_off_cpu() &&
            record.off_cpu().start_ns() < part.header.start_ns()) {
          *record.mutable_off_cpu() =
              flame_file::part_since(record.off_cpu(), part.header.start_ns());
        }
        shift_fields(record, part.header.start_ns(), shift_ns);
        append(std::move(record), std::max(time_ns, start_ns) + shift_ns);
      }
    }
  }

  size_t repeated_samples() const { return repeated_samples_; }

  std::string take_packets() {
    encoder_.end_chunk();
    return encoder_.take_packets();
  }

 private:
  static void shift_fields(wire::Record& record, uint64_t start_ns, uint64_t shift_ns) {
    const auto shifted = [&](uint64_t time_ns) { return std::max(time_ns, start_ns) + shift_ns; };
    if (record.has_off_cpu()) {
      record.mutable_off_cpu()->set_start_ns(shifted(record.off_cpu().start_ns()));
    }
    if (record.lost().first_ns() != 0) {
      record.mutable_lost()->set_first_ns(shifted(record.lost().first_ns()));
      record.mutable_lost()->set_last_ns(shifted(record.lost().last_ns()));
    }
  }

  wire::RecordEncoder encoder_;
  std::set<std::string> notices_;
  size_t repeated_samples_ = 0;
};

// Nothing unless every part has it, and is a whole run.
std::optional<wire::CpuTime> total_cpu_time(const std::vector<Part>& parts) {
  wire::CpuTime total;
  for (const Part& part : parts) {
    if (!part.cpu_time || part.header.has_piece()) return std::nullopt;
    total.set_sampled_ns(total.sampled_ns() + part.cpu_time->sampled_ns());
    total.set_kernel_ns(total.kernel_ns() + part.cpu_time->kernel_ns());
  }
  return total;
}

}  // namespace

Joined join(std::vector<Part> parts) {
  for (const Part& part : parts) check_can_join(parts.front(), part);
  sort_by_time(parts);

  Joiner joiner;
  wire::Record record;
  wire::Header header = parts.front().header;
  header.set_target(targets_text(parts));
  header.set_packed(true);
  if (header.has_piece() && !is_same_run(parts.front(), parts.back())) {
    header.mutable_piece()->clear_recording_start_ns();
  }
  *record.mutable_header() = header;
  uint64_t now_ns = header.start_ns();
  joiner.append(record, now_ns);

  const Part* before = nullptr;
  for (const Part& part : parts) {
    const Pause pause = before != nullptr ? pause_between(*before, part) : Pause{};
    if (pause.repeats_until_ns != 0 && part.end_ns <= pause.repeats_until_ns) {
      joiner.append_part(part, 0, pause.repeats_until_ns);  // This only counts its samples.
      continue;
    }
    if (before != nullptr) {
      if (!before->end) {
        joiner.append_notice(
            "ends-early",
            fmt::format("one of the joined recordings breaks off at {}",
                        support::seconds_text(base::to_seconds(now_ns - header.start_ns()))),
            now_ns);
      }
      record.mutable_join()->set_pause_ns(pause.ns);
      joiner.append(record, now_ns += pause.ns);
      if (!pause.doubt.empty()) {
        joiner.append_notice(
            "pause-uncertain",
            fmt::format("the board restarted or had its clock set between two joined recordings, "
                        "so the pause before {} {}",
                        support::seconds_text(base::to_seconds(now_ns - header.start_ns())),
                        pause.doubt),
            now_ns);
      }
    }
    const uint64_t start_ns = std::max(part.header.start_ns(), pause.repeats_until_ns);
    joiner.append_part(part, now_ns - start_ns, pause.repeats_until_ns);
    now_ns += part.end_ns - start_ns;
    before = &part;
  }

  if (const std::optional<wire::CpuTime> cpu_time = total_cpu_time(parts)) {
    *record.mutable_cpu_time() = *cpu_time;
    joiner.append(record, now_ns);
  }
  if (const std::optional<wire::End>& end = before->end) {
    *record.mutable_end() = *end;
  } else {
    record.Clear();  // It only carries the time.
  }
  joiner.append(record, now_ns);
  return {header, joiner.take_packets(), joiner.repeated_samples()};
}

}  // namespace flame::host::pack
