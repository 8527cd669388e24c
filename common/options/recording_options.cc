#include "common/options/recording_options.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <optional>

#include "common/base/error.h"
#include "common/base/numbers.h"
#include "common/base/strings.h"
#include "common/options/trigger_condition.h"

namespace flame::options {
namespace {

constexpr uint64_t kMaxCpu = 8191;
constexpr uint64_t kMaxPid = std::numeric_limits<int32_t>::max();
constexpr uint64_t kMaxCount = std::numeric_limits<int64_t>::max();
constexpr uint64_t kMaxRingPages = 1 << 20;
constexpr uint64_t kMinStackCopyBytes = 128;
constexpr uint64_t kLeastMaxSizeBytes = 32 << 10;

std::string quoted(std::string_view text) {
  return "'" + std::string(text) + "'";
}

uint64_t positive_number(std::string_view text, uint64_t most, const std::string& usage) {
  const std::optional<uint64_t> value = base::whole_number(text, 1, most);
  if (!value) throw base::UsageError(usage + ", not " + quoted(text));
  return *value;
}

void parse_target(const RecordingFlags& flags, wire::StartRecording& request) {
  const bool has_pids = !flags.pids.empty();
  const bool has_name = !flags.name.empty();
  if (has_pids + has_name + (flags.whole_system || !flags.command.empty()) > 1) {
    throw base::UsageError("choose one thing to profile: -p PID, --name NAME, -a, or -- COMMAND");
  }
  const std::string usage = "-p takes process ids, as in -p 412,415";
  for (const std::string& list : flags.pids) {
    const std::vector<std::string_view> pids = base::split(list, ", \n");
    if (pids.empty()) throw base::UsageError(usage + ", but was given none");
    for (const std::string_view pid : pids) request.add_pids(positive_number(pid, kMaxPid, usage));
  }
  request.set_process_name(flags.name);
  request.set_whole_system(flags.whole_system);
  for (const std::string& word : flags.command) request.add_command(word);
}

void parse_rate(const RecordingFlags& flags, wire::StartRecording& request) {
  if (!flags.frequency.empty() && !flags.period.empty()) {
    throw base::UsageError("-F and -c both set the sampling rate; give only one");
  }
  if (!flags.period.empty()) {
    request.set_period(positive_number(
        flags.period, kMaxCount, "-c takes the number of events between samples, as in -c 100000"));
  } else if (!flags.frequency.empty()) {
    request.set_frequency_hz(
        positive_number(flags.frequency, kMaxCount, "-F takes samples per second, as in -F 999"));
  }
}

// A comma between slashes, as in pmu/event=1,umask=2/, belongs to the event.
void parse_event_list(std::string_view list, wire::StartRecording& request) {
  size_t start = 0;
  bool in_terms = false;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i < list.size() && list[i] == '/') in_terms = !in_terms;
    if (i < list.size() && (list[i] != ',' || in_terms)) continue;
    const std::string_view event = base::trimmed(list.substr(start, i - start));
    if (event.empty() || in_terms) {
      throw base::UsageError(
          "-e takes events, as in -e cycles,page-faults or -e PMU/event=0x11/, not " +
          quoted(list));
    }
    request.add_events(std::string(event));
    start = i + 1;
  }
}

void parse_call_graph(std::string_view text, wire::StartRecording& request) {
  constexpr std::string_view kSized = "dwarf,";
  if (text == "fp") {
    request.set_call_graph(wire::CALL_GRAPH_FRAME_POINTER);
  } else if (text.starts_with(kSized)) {
    text.remove_prefix(kSized.size());
    // 65536 is what people type for "the most"; the kernel's limit is 8 less.
    const std::optional<uint64_t> bytes = base::whole_number(text, kMinStackCopyBytes, 65536);
    if (!bytes) {
      throw base::UsageError("--call-graph dwarf,BYTES takes " +
                             std::to_string(kMinStackCopyBytes) + " to " +
                             std::to_string(kMaxStackCopyBytes) + " bytes, not " + quoted(text));
    }
    request.set_stack_copy_bytes(std::min<uint64_t>((*bytes + 7) / 8 * 8, kMaxStackCopyBytes));
  } else if (text != "dwarf") {
    throw base::UsageError("--call-graph takes dwarf, dwarf,BYTES or fp, not " + quoted(text));
  }
}

void parse_unwind(std::string_view text, wire::StartRecording& request) {
  if (text == "host") return;
  if (text != "board" && text != "both") {
    throw base::UsageError("--unwind takes host, board or both, not " + quoted(text));
  }
  if (request.call_graph() == wire::CALL_GRAPH_FRAME_POINTER) {
    throw base::UsageError("--unwind " + std::string(text) +
                           " works on copies of the stack; leave out --call-graph fp");
  }
  request.set_unwind(text == "board" ? wire::UNWIND_BOARD : wire::UNWIND_BOTH);
}

void parse_pieces(const RecordingFlags& flags, wire::StartRecording& request) {
  if (!flags.keep.empty()) request.set_keep_ms(parse_duration_ms(flags.keep));
  if (flags.max_size.empty()) return;
  request.set_max_bytes(parse_size_bytes("--max-size", flags.max_size));
  if (request.max_bytes() >= kLeastMaxSizeBytes) return;
  throw base::UsageError("--max-size takes at least 32K, as in --max-size 64M, not " +
                         quoted(std::string_view(flags.max_size)));
}

}  // namespace

uint64_t parse_duration_ms(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnitsMs[] = {
      {"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}};
  constexpr double kMaxMs = 1e12;

  const std::string number(text.substr(0, text.find_first_not_of("0123456789.")));
  const std::string_view unit = base::trimmed(text.substr(number.size()));
  char* end = nullptr;
  const double count = std::strtod(number.c_str(), &end);
  for (const auto& [name, unit_ms] : kUnitsMs) {
    const double ms = std::round(count * unit_ms);
    if (name == unit && *end == '\0' && ms >= 1 && ms <= kMaxMs) return static_cast<uint64_t>(ms);
  }
  throw base::UsageError(quoted(text) + " is not a duration; write it like 500ms, 10s, 2m or 1h");
}

uint64_t parse_size_bytes(std::string_view flag, std::string_view text) {
  constexpr std::string_view kPrefixes = "kmgt";
  constexpr double kMostBytes = 0x1p50;

  const std::string number(text.substr(0, text.find_first_not_of("0123456789.")));
  std::string unit(base::trimmed(text.substr(number.size())));
  for (char& letter : unit) letter = static_cast<char>(std::tolower(letter));
  char* end = nullptr;
  double bytes = std::strtod(number.c_str(), &end);
  if (const size_t power = unit.empty() ? kPrefixes.npos : kPrefixes.find(unit[0]);
      power != kPrefixes.npos) {
    bytes *= static_cast<double>(uint64_t{1024} << (10 * power));
    unit.erase(0, unit.substr(1) == "ib" ? 2 : 1);
  }
  if (*end != '\0' || !(unit.empty() || unit == "b") || bytes < 1 || bytes > kMostBytes) {
    throw base::UsageError(std::string(flag) + " takes a size such as 4096, 16K or 64M, not '" +
                           std::string(text) + "'");
  }
  return static_cast<uint64_t>(bytes);
}

std::vector<uint32_t> parse_cpu_list(std::string_view text) {
  const std::string refusal = quoted(text) + " is not a list of CPUs; write it like 0,2-3";
  std::vector<uint32_t> cpus;
  for (const std::string_view range : base::split(text, ",")) {
    const size_t dash = range.find('-');
    const auto first = base::whole_number(range.substr(0, dash), 0, kMaxCpu);
    const auto last = dash == std::string_view::npos
                          ? first
                          : base::whole_number(range.substr(dash + 1), 0, kMaxCpu);
    if (!first || !last || *first > *last) throw base::UsageError(refusal);
    for (uint32_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  if (cpus.empty()) throw base::UsageError(refusal);
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

wire::StartRecording parse_recording_flags(const RecordingFlags& flags) {
  wire::StartRecording request;
  parse_target(flags, request);
  parse_rate(flags, request);
  for (const std::string& list : flags.events) parse_event_list(list, request);
  request.set_off_cpu(flags.off_cpu);
  if (flags.alloc) request.mutable_alloc();
  if (!flags.duration.empty()) request.set_duration_ms(parse_duration_ms(flags.duration));
  if (!flags.cpus.empty()) {
    for (const uint32_t cpu : parse_cpu_list(flags.cpus)) request.add_cpus(cpu);
  }
  if (!flags.call_graph.empty()) parse_call_graph(flags.call_graph, request);
  if (!flags.unwind.empty()) parse_unwind(flags.unwind, request);
  parse_pieces(flags, request);
  add_triggers(flags.triggers, request);
  if (!flags.ring_pages.empty()) {
    request.set_ring_pages(
        std::bit_ceil(positive_number(flags.ring_pages, kMaxRingPages,
                                      "-m takes the ring buffer's pages per CPU, as in -m 1024")));
  }
  return request;
}

}  // namespace flame::options
