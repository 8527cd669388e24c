#include "host/profiling/views/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "host/profiling/model/filter.h"
#include "host/profiling/model/known_fields.h"
#include "host/profiling/model/recorded_time.h"
#include "host/profiling/views/warning_choice.h"
#include "host/support/host_name.h"
#include "host/support/private_text.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::views {
namespace {

constexpr std::string_view kBetweenFacts = " · ";
constexpr std::string_view kTruncatedSumCode = "truncated";

std::string event_text(const model::Measure& measure) {
  if (measure.frequency_hz > 0) {
    return fmt::format("{} at {} Hz", measure.name, measure.frequency_hz);
  }
  if (measure.period > 0)
    return fmt::format("{} every {}", measure.name, support::grouped(measure.period));
  return measure.name;
}

std::string length_text(uint64_t ns) {
  const double seconds = base::to_seconds(ns);
  return seconds < 3600 ? support::duration_text(ns) : support::span_text(seconds);
}

// Rounded down, so that 100% means every stack.
double complete_percent(const model::Profile& profile, const model::Measure& measure) {
  return std::floor(model::complete_share(profile, measure) * 1000 + 1e-9) / 10;
}

// "3.20 s of thread time: 12.5% running, 87.5% sleeping"
std::string states_text(const model::Profile& profile, const model::Measure& measure) {
  std::map<model::ThreadState, uint64_t> weights;
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[model::state_of(profile, measure.stack[row])] += measure.weight[row];
  }
  // Only a new thread is then known to be runnable, which says nothing of the rest.
  if (const auto runnable = weights.find(model::ThreadState::kRunnable);
      runnable != weights.end() && !profile.scheduling.has_wakeups) {
    weights[model::ThreadState::kSleeping] += runnable->second;
    weights.erase(runnable);
  }
  const uint64_t total = model::total_weight(measure);
  std::string text = support::scaled_text(total, measure.unit) + " of thread time";
  for (const auto& [state, weight] : weights) {
    text += fmt::format("{} {:.1f}% {}", state == weights.begin()->first ? ':' : ',',
                        percent(weight, total), state_label(profile, state));
  }
  if (!profile.scheduling.has_wakeups && !profile.scheduling.run_queue_times.empty()) {
    text += fmt::format("; the kernel counted {} of waiting for a CPU",
                        support::scaled_text(run_queue_us(profile), support::Unit::kMicroseconds));
  }
  return text;
}

std::string total_text(const model::Profile& profile, const model::Measure& measure) {
  if (measure.has_duration()) return states_text(profile, measure);
  return support::exact_text(model::total_weight(measure), measure.unit);
}

// Only the kernel's own records are sure to show what was lost or cut.
bool tells_its_gaps(const model::Profile& profile) {
  const model::SourceFormat format = profile.origin.format;
  return format == model::SourceFormat::kOwn ? !model::has_bare_stacks(profile)
                                             : format == model::SourceFormat::kPerfData;
}

// Nothing counts the samples that damage to the file took.
std::string lost_text(const model::Profile& profile) {
  const bool is_damaged = std::ranges::any_of(profile.gaps, [](const model::MissingSamples& gap) {
    return gap.cause == model::MissingSamples::Cause::kDamage;
  });
  if (profile.lost == 0 && is_damaged) return "an unknown number lost to damage";
  return support::grouped(profile.lost) + " lost" +
         (is_damaged ? ", and an unknown number to damage" : "");
}

bool warns_of_loss(const model::Profile& profile) {
  return std::ranges::any_of(profile.warnings, [](const model::Warning& warning) {
    return warning.code.starts_with("lost-");
  });
}

// With two more for what only a table's heading says otherwise.
std::vector<model::Warning> shareable_warnings(const model::Profile& profile,
                                               const model::Measure& measure) {
  std::vector<model::Warning> warnings;
  if (profile.lost > 0 && !warns_of_loss(profile)) {
    warnings.push_back(
        {"lost-samples", fmt::format("the board lost {}, which the graph does not show",
                                     support::exact_text(profile.lost, support::Unit::kSamples))});
  }
  const double complete = complete_percent(profile, measure);
  if (model::total_weight(measure) > 0 && complete < 100) {
    warnings.push_back(
        {std::string(kTruncatedSumCode),
         fmt::format("{:.1f}% of stacks are truncated; they start at [truncated], and are missing "
                     "from their outer callers' totals",
                     100 - complete)});
  }
  for (const model::Warning& warning : profile.warnings) {
    warnings.push_back(warning);
    warnings.back().text = support::shareable_warning(warning.code, warning.text);
  }
  return warnings;
}

}  // namespace

std::string profile_title(const model::Origin& origin, std::string_view asked) {
  if (!asked.empty()) return std::string(asked);
  const std::string title =
      support::joined({origin.target, support::given_host_name(origin.hostname)}, " on ");
  return title.empty() ? "Profile" : title;
}

std::string board_line(const model::Origin& origin) {
  const std::string& release = origin.kernel_release;
  return support::joined(
      {origin.model, origin.cores, origin.arch, release.empty() ? "" : "Linux " + release},
      kBetweenFacts);
}

std::string measure_line(const model::Profile& profile, const model::Measure& measure) {
  const uint64_t total = model::total_weight(measure);
  if (measure.stacks_estimated) {
    return support::joined({event_text(measure), support::scaled_text(total, measure.unit),
                            "stacks estimated from call counts"},
                           kBetweenFacts);
  }
  const bool tells = tells_its_gaps(profile);
  const double complete = complete_percent(profile, measure);
  return support::joined(
      {std::string(model::name_of(profile.origin.format)),
       model::is_folded_text(profile) ? "folded stacks" : event_text(measure),
       profile.origin.duration_ns > 0 ? length_text(model::recorded_ns(profile)) : "",
       total_text(profile, measure),
       total > 0 && (tells || complete < 100) ? fmt::format("{:.1f}% complete stacks", complete)
                                              : "",
       tells || profile.lost > 0 ? lost_text(profile) : ""},
      kBetweenFacts);
}

std::string filter_line(const model::Profile& profile) {
  const auto found =
      std::ranges::find(profile.warnings, model::kFilteredCode, &model::Warning::code);
  return found == profile.warnings.end() ? "" : found->text;
}

std::vector<std::string> caveats(const model::Profile& profile, const model::Measure& measure) {
  std::vector<std::string> texts;
  // A filter changes what every figure means, so it leads.
  for (const model::Warning& warning : shareable_warnings(profile, measure)) {
    texts.insert(warning.code == model::kFilteredCode ? texts.begin() : texts.end(), warning.text);
  }
  return texts;
}

BriefCaveats brief_caveats(const model::Profile& profile, const model::Measure& measure) {
  std::vector<model::Warning> warnings = shareable_warnings(profile, measure);
  // A cause says more than the sum.
  if (std::ranges::count_if(warnings, explains_truncation) > 1) {
    std::erase_if(warnings, [](const auto& warning) { return warning.code == kTruncatedSumCode; });
  }
  const ChosenWarnings chosen = choose_warnings(profile, warnings, measure);
  BriefCaveats brief{.others_count = more_warnings_text(chosen)};
  if (const std::string filters = filter_line(profile); !filters.empty())
    brief.shown.push_back(support::shareable_text(filters));
  for (const model::Warning& warning : chosen.shown) brief.shown.push_back(warning.text);
  for (const model::Warning& warning : chosen.others) brief.others.push_back(warning.text);
  return brief;
}

std::vector<model::ThreadState> legend_states(const model::Measure& measure) {
  std::vector<model::ThreadState> states;
  if (model::info_of(measure.kind).has_running_time) states.push_back(model::ThreadState::kRunning);
  for (size_t id = 0; measure.has_duration() && id < std::size(model::kThreadStates); ++id) {
    if (model::kThreadStates[id].is_wait) states.push_back(static_cast<model::ThreadState>(id));
  }
  return states;
}

std::string_view state_label(const model::Profile& profile, model::ThreadState state) {
  const bool is_either = state == model::ThreadState::kSleeping && !profile.scheduling.has_wakeups;
  return is_either ? "sleeping or runnable" : model::info_of(state).name;
}

uint64_t run_queue_us(const model::Profile& profile) {
  uint64_t total_us = 0;
  for (const model::RunQueueTime& thread : profile.scheduling.run_queue_times) {
    total_us += thread.duration_ns / base::kNsPerUs;
  }
  return total_us;
}

std::string module_name(const model::Profile& profile, model::ModuleId module) {
  if (module == model::kNoModule) return "";
  return std::string(support::file_name_of(profile.modules[module].path));
}

double percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace flame::host::views
