#include "host/profiling/import/text/perf_script_samples.h"

#include <algorithm>
#include <map>

#include "host/profiling/import/text/printed_frames.h"
#include "host/profiling/model/importer.h"
#include "host/profiling/model/known_fields.h"
#include "host/support/text.h"
#include "host/support/words.h"
#include "common/base/strings.h"

namespace flame {

void PerfScriptSamples::read_comment(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return;
  const std::string_view key = trimmed(line.substr(1, colon - 1));
  const std::string value = valid_utf8(trimmed(line.substr(colon + 1)));
  Origin& origin = builder_.profile().origin;
  if (key == "hostname") origin.hostname = value;
  if (key == "os release") origin.kernel_release = value;
  if (key == "arch") origin.arch = value;
  if (key == "cpudesc") origin.model = value;
  if (key == kUnitComment) stated_unit_ = value;
  if (key == "stacks" && value == "estimated") {
    builder_.profile().warnings.push_back(
        {"estimated-stacks", "stacks and totals are an estimate, made from counts of calls"});
  }
}

void PerfScriptSamples::read_record(std::string_view record) {
  if (!record.starts_with("PERF_RECORD_LOST")) return;
  builder_.profile().lost += whole_number(peek_last_word(record).text).value_or(0);
}

bool PerfScriptSamples::add(const SampleLine& sample, std::span<const FrameId> frames) {
  const size_t event = event_of(sample);
  const uint64_t weight = sample.period.value_or(1);
  if (__builtin_add_overflow(events_[event].total, weight, &events_[event].total)) return false;
  if (sample.time_ns) {
    first_ns_ = std::min(first_ns_, *sample.time_ns);
    last_ns_ = std::max(last_ns_, *sample.time_ns);
  }
  const StringId name = builder_.string(sample.comm == kUnknownName ? "" : sample.comm);
  builder_.profile().measures[event].add(
      {.time_ns = sample.time_ns.value_or(0),
       .thread = builder_.thread({sample.pid.value_or(0), sample.tid.value_or(0), name, name}),
       .cpu = sample.cpu.value_or(kUnknownCpu),
       .stack = stack_of(frames),
       .weight = weight});
  ++count_;
  return true;
}

// Counts and periods do not add up, so an event that has both is two measures.
size_t PerfScriptSamples::event_of(const SampleLine& sample) {
  const bool has_period = sample.period.has_value();
  bool name_taken = false;
  for (size_t event = 0; event < events_.size(); ++event) {
    if (events_[event].name != sample.event) continue;
    if (events_[event].has_period == has_period) return event;
    name_taken = true;
  }
  events_.push_back({std::string(sample.event), has_period});
  std::string name = sample.event.empty() ? "event" : valid_utf8(sample.event);
  if (name_taken) name += has_period ? "-periods" : "-samples";
  builder_.profile().measures.push_back({.name = name, .unit = unit_of(sample)});
  return events_.size() - 1;
}

Unit PerfScriptSamples::unit_of(const SampleLine& sample) const {
  if (!sample.period) return Unit::kSamples;
  return stated_unit_.empty() ? unit_of_periods(sample.event) : Unit::named(stated_unit_);
}

StackId PerfScriptSamples::stack_of(std::span<const FrameId> frames) {
  StackId stack = kEmptyStack;
  for (size_t depth = frames.size(); depth-- > 0;) {
    const FrameId frame = frames[depth];
    const bool inlined = builder_.profile().frames[frame].inlined;
    stack = builder_.stack(stack, inlined ? placed_in(frame, stack) : frame);
  }
  return stack;
}

// "(inlined)" stands in place of the module, which the caller at the same address has. perf also
// prints it for a whole function whose name in DWARF is not its symbol's.
FrameId PerfScriptSamples::placed_in(FrameId inlined, StackId caller) {
  const Profile& profile = builder_.profile();
  Frame frame = profile.frames[inlined];
  const Frame& outer = profile.frames[profile.stacks[caller].frame];
  frame.inlined = caller != kEmptyStack && outer.link_address == frame.link_address;
  if (frame.inlined) {
    frame.module = outer.module;
    frame.kernel = outer.kernel;
  }
  return builder_.frame(frame);
}

// After its main thread, if that was sampled.
void PerfScriptSamples::name_processes() {
  std::vector<Thread>& threads = builder_.profile().threads;
  std::map<uint32_t, StringId> names;
  for (const Thread& thread : threads) {
    if (thread.pid == thread.tid) names[thread.pid] = thread.name;
    names.emplace(thread.pid, thread.name);
  }
  for (Thread& thread : threads) {
    if (thread.pid != 0 && thread.pid != thread.tid) thread.process_name = names[thread.pid];
  }
}

void PerfScriptSamples::complete() {
  Profile& profile = builder_.profile();
  profile.origin.format = SourceFormat::kPerfScript;
  first_ns_ = std::min(first_ns_, last_ns_);
  profile.origin.duration_ns = last_ns_ - first_ns_;
  for (Measure& measure : profile.measures) {
    for (uint64_t& time_ns : measure.time_ns) time_ns -= std::min(time_ns, first_ns_);
  }
  name_processes();
  warn_of_several_measures(profile, "events");
}

}  // namespace flame
