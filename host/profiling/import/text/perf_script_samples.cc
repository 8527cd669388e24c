#include "host/profiling/import/text/perf_script_samples.h"

#include <algorithm>
#include <map>

#include "common/base/strings.h"
#include "host/profiling/import/text/printed_frames.h"
#include "host/profiling/model/importer.h"
#include "host/profiling/model/known_fields.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::text {

void PerfScriptSamples::read_comment(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return;
  const std::string_view key = base::trimmed(line.substr(1, colon - 1));
  const std::string value = support::valid_utf8(base::trimmed(line.substr(colon + 1)));
  model::Origin& origin = builder_.profile().origin;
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
  builder_.profile().lost +=
      support::whole_number(support::peek_last_word(record).text).value_or(0);
}

bool PerfScriptSamples::add(const SampleLine& sample, std::span<const model::FrameId> frames) {
  const size_t event = event_of(sample);
  const uint64_t weight = sample.period.value_or(1);
  if (__builtin_add_overflow(events_[event].total, weight, &events_[event].total)) return false;
  if (sample.time_ns) {
    first_ns_ = std::min(first_ns_, *sample.time_ns);
    last_ns_ = std::max(last_ns_, *sample.time_ns);
  }
  const model::StringId name = builder_.string(sample.comm == kUnknownName ? "" : sample.comm);
  builder_.profile().measures[event].add(
      {.time_ns = sample.time_ns.value_or(0),
       .thread = builder_.thread({sample.pid.value_or(0), sample.tid.value_or(0), name, name}),
       .cpu = sample.cpu.value_or(model::kUnknownCpu),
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
  std::string name = sample.event.empty() ? "event" : support::valid_utf8(sample.event);
  if (name_taken) name += has_period ? "-periods" : "-samples";
  builder_.profile().measures.push_back({.name = name, .unit = unit_of(sample)});
  return events_.size() - 1;
}

support::Unit PerfScriptSamples::unit_of(const SampleLine& sample) const {
  if (!sample.period) return support::Unit::kSamples;
  return stated_unit_.empty() ? model::unit_of_periods(sample.event)
                              : support::Unit::named(stated_unit_);
}

model::StackId PerfScriptSamples::stack_of(std::span<const model::FrameId> frames) {
  model::StackId stack = model::kEmptyStack;
  for (size_t depth = frames.size(); depth-- > 0;) {
    const model::FrameId frame = frames[depth];
    const bool inlined = builder_.profile().frames[frame].inlined;
    stack = builder_.stack(stack, inlined ? placed_in(frame, stack) : frame);
  }
  return stack;
}

// "(inlined)" stands in place of the module, which the caller at the same address has. perf also
// prints it for a whole function whose name in DWARF is not its symbol's.
model::FrameId PerfScriptSamples::placed_in(model::FrameId inlined, model::StackId caller) {
  const model::Profile& profile = builder_.profile();
  model::Frame frame = profile.frames[inlined];
  const model::Frame& outer = profile.frames[profile.stacks[caller].frame];
  frame.inlined = caller != model::kEmptyStack && outer.link_address == frame.link_address;
  if (frame.inlined) {
    frame.module = outer.module;
    frame.kernel = outer.kernel;
  }
  return builder_.frame(frame);
}

// After its main thread, if that was sampled.
void PerfScriptSamples::name_processes() {
  std::vector<model::Thread>& threads = builder_.profile().threads;
  std::map<uint32_t, model::StringId> names;
  for (const model::Thread& thread : threads) {
    if (thread.pid == thread.tid) names[thread.pid] = thread.name;
    names.emplace(thread.pid, thread.name);
  }
  for (model::Thread& thread : threads) {
    if (thread.pid != 0 && thread.pid != thread.tid) thread.process_name = names[thread.pid];
  }
}

void PerfScriptSamples::complete() {
  model::Profile& profile = builder_.profile();
  profile.origin.format = model::SourceFormat::kPerfScript;
  first_ns_ = std::min(first_ns_, last_ns_);
  profile.origin.duration_ns = last_ns_ - first_ns_;
  for (model::Measure& measure : profile.measures) {
    for (uint64_t& time_ns : measure.time_ns) time_ns -= std::min(time_ns, first_ns_);
  }
  name_processes();
  model::warn_of_several_measures(profile, "events");
}

}  // namespace flame::host::text
