#include "host/profiling/diff/repeats.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/error.h"
#include "host/profiling/import/text/folded_weight.h"
#include "host/profiling/model/known_fields.h"
#include "host/profiling/model/namesakes.h"
#include "host/profiling/model/profile_builder.h"
#include "host/profiling/views/summary.h"

namespace flame::host::diff {
namespace {

const model::Measure* find_alike(const model::Profile& profile, const model::Measure& wanted) {
  const auto found = std::ranges::find_if(profile.measures, [&](const model::Measure& measure) {
    return measure.name == wanted.name && measure.unit == wanted.unit &&
           measure.frequency_hz == wanted.frequency_hz && measure.period == wanted.period;
  });
  return found == profile.measures.end() ? nullptr : &*found;
}

void check_alike(const Repeat& first, const Repeat& other) {
  const model::Measure& measure = first.profile.measures.front();
  if (find_alike(other.profile, measure) != nullptr &&
      other.profile.origin.format == first.profile.origin.format &&
      model::has_bare_stacks(other.profile) == model::has_bare_stacks(first.profile)) {
    return;
  }
  throw base::Error(fmt::format(
      "the runs of one side must have the same format, event and rate, but {} ({}) and {} ({}) do "
      "not; record them alike, or leave one out",
      first.name, views::measure_line(first.profile, measure), other.name,
      views::measure_line(other.profile, other.profile.measures.front())));
}

class RepeatAdder {
 public:
  explicit RepeatAdder(std::span<const Repeat> repeats) {
    const model::Profile& first = repeats.front().profile;
    sum().origin = first.origin;
    sum().origin.duration_ns = 0;
    sum().origin.cpu_time.reset();
    sum().scheduling.has_wakeups = first.scheduling.has_wakeups;
    for (const model::Measure& measure : first.measures) {
      const auto has_it = [&](const Repeat& one) { return find_alike(one.profile, measure); };
      if (!std::ranges::all_of(repeats, has_it)) continue;
      sum().measures.push_back({measure.name, measure.unit, measure.kind, measure.frequency_hz,
                                measure.period, measure.stacks_estimated});
    }
    totals_.resize(sum().measures.size());
  }

  void add(const Repeat& repeat) {
    const model::Profile& profile = repeat.profile;
    const std::vector<model::StackId> stacks = add_stacks(profile);
    std::vector<model::ThreadId> threads;
    threads.reserve(profile.threads.size());
    for (model::Thread thread : profile.threads) {
      for (model::StringId* text : {&thread.name, &thread.process_name}) renew(profile, *text);
      threads.push_back(builder_.thread(thread));
    }
    const uint64_t start_ns = sum().origin.duration_ns;
    for (size_t index = 0; index < totals_.size(); ++index) {
      model::Measure& to = sum().measures[index];
      const model::Measure& from = *find_alike(profile, to);
      if (__builtin_add_overflow(totals_[index], model::total_weight(from), &totals_[index])) {
        throw base::Error(repeat.name + " takes the sum of the runs' weights past 64 bits; scale " +
                          "them to a larger unit");
      }
      for (size_t row = 0; row < from.size(); ++row) {
        to.add({start_ns + from.time_ns[row], threads[from.thread[row]], from.cpu[row],
                stacks[from.stack[row]], from.weight[row]});
      }
      if (from.objects.empty()) continue;
      to.objects.resize(to.size() - from.size(), 1);
      to.objects.insert(to.objects.end(), from.objects.begin(), from.objects.end());
    }
    for (const model::MissingSamples& gap : profile.gaps) {
      sum().gaps.push_back({start_ns + gap.from_ns, start_ns + gap.to_ns, gap.cause, gap.count});
    }
    sum().origin.duration_ns += profile.origin.duration_ns;
    sum().lost += profile.lost;
    add_warnings(repeat);
  }

  model::Profile finish() && {
    for (model::Measure& measure : sum().measures) {
      if (!measure.objects.empty()) measure.objects.resize(measure.size(), 1);
    }
    model::keep_namesakes_apart(sum());
    return std::move(sum());
  }

 private:
  model::Profile& sum() { return builder_.profile(); }

  void renew(const model::Profile& profile, model::StringId& text) {
    text = builder_.string(profile.strings[text]);
  }

  model::ModuleId add_module(const model::Module& module) {
    const auto [entry, added] =
        modules_.try_emplace({module.path, module.build_id}, sum().modules.size());
    if (added) sum().modules.push_back(module);
    return entry->second;
  }

  std::vector<model::StackId> add_stacks(const model::Profile& profile) {
    std::vector<model::FrameId> frames;
    frames.reserve(profile.frames.size());
    for (model::Frame frame : profile.frames) {
      if (frame.definition != model::kNoDefinition) {
        model::Definition definition = profile.definitions[frame.definition];
        // Each run has named a function by the namesakes that it sampled.
        frame.function = definition.name;
        for (model::StringId* text : {&definition.name, &definition.parameters, &definition.file})
          renew(profile, *text);
        frame.definition = builder_.definition(definition);
      }
      for (model::StringId* text : {&frame.function, &frame.file}) renew(profile, *text);
      if (frame.module != model::kNoModule)
        frame.module = add_module(profile.modules[frame.module]);
      frames.push_back(builder_.frame(frame));
    }
    std::vector<model::StackId> stacks(profile.stacks.size(), model::kEmptyStack);
    for (model::StackId id = 1; id < stacks.size(); ++id) {
      const model::StackNode& node = profile.stacks[id];
      stacks[id] = builder_.stack(stacks[node.parent], frames[node.frame]);
    }
    return stacks;
  }

  // The runs mostly have the same warnings with other figures, so the first speaks for the rest.
  void add_warnings(const Repeat& repeat) {
    const std::set<std::string> earlier = codes_;
    for (model::Warning warning : repeat.profile.warnings) {
      if (earlier.contains(warning.code)) continue;
      codes_.insert(warning.code);
      warning.text += " (in " + repeat.name + ")";
      sum().warnings.push_back(std::move(warning));
    }
  }

  model::ProfileBuilder builder_;
  std::vector<uint64_t> totals_;  // By measure.
  std::map<std::pair<std::string, std::string>, model::ModuleId> modules_;
  std::set<std::string> codes_;
};

}  // namespace

model::Profile sum_of_repeats(std::span<const Repeat> repeats) {
  for (const Repeat& repeat : repeats) check_alike(repeats.front(), repeat);
  RepeatAdder adder(repeats);
  for (const Repeat& repeat : repeats) adder.add(repeat);
  return std::move(adder).finish();
}

void give_folded_one_unit(Both<std::vector<Repeat>>& sides) {
  std::vector<model::Measure*> whole;
  bool has_fractions = false;
  for (std::vector<Repeat>& side : sides) {
    for (Repeat& repeat : side) {
      if (!model::is_folded_text(repeat.profile)) continue;
      model::Measure& measure = repeat.profile.measures.front();
      if (measure.unit.name() == text::kMillionths) {
        has_fractions = true;
      } else if (model::total_weight(measure) <= INT64_MAX / text::kMillion) {
        whole.push_back(&measure);
      }
    }
  }
  if (!has_fractions) return;
  for (model::Measure* measure : whole) text::count_in_millionths(*measure);
}

std::vector<DiffInput> each_repeat(const DiffInput& input) {
  if (input.repeats.empty()) return {input};
  std::vector<DiffInput> inputs;
  inputs.reserve(input.repeats.size());
  for (const Repeat& repeat : input.repeats) {
    inputs.push_back({.name = repeat.name,
                      .profile = &repeat.profile,
                      .measure = find_alike(repeat.profile, *input.measure),
                      .filters = input.filters});
  }
  return inputs;
}

}  // namespace flame::host::diff
