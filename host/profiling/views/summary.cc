#include "host/profiling/views/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "host/profiling/model/filter.h"
#include "host/profiling/model/known_fields.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame {
namespace {

constexpr std::string_view kBetweenFacts = " · ";

std::string event_text(const Measure& measure) {
  if (measure.frequency_hz > 0) {
    return fmt::format("{} at {} Hz", measure.name, measure.frequency_hz);
  }
  if (measure.period > 0) return fmt::format("{} every {}", measure.name, grouped(measure.period));
  return measure.name;
}

// Rounded down, so that 100% means every stack.
double complete_percent(const Profile& profile, const Measure& measure) {
  return std::floor(complete_share(profile, measure) * 1000 + 1e-9) / 10;
}

// "3.20 s of thread time: 12.5% running, 87.5% sleeping"
std::string states_text(const Profile& profile, const Measure& measure) {
  std::map<ThreadState, uint64_t> weights;
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[state_of(profile, measure.stack[row])] += measure.weight[row];
  }
  const uint64_t total = total_weight(measure);
  std::string text = scaled_text(total, measure.unit) + " of thread time";
  for (const auto& [state, weight] : weights) {
    text += fmt::format("{} {:.1f}% {}", state == weights.begin()->first ? ':' : ',',
                        percent(weight, total), info_of(state).name);
  }
  return text;
}

std::string total_text(const Profile& profile, const Measure& measure) {
  if (measure.has_duration()) return states_text(profile, measure);
  return exact_text(total_weight(measure), measure.unit);
}

// Only the kernel's own records are sure to show what was lost or cut.
bool tells_its_gaps(const Profile& profile) {
  const SourceFormat format = profile.origin.format;
  return format == SourceFormat::kOwn ? !has_bare_stacks(profile)
                                      : format == SourceFormat::kPerfData;
}

bool warns_of_loss(const Profile& profile) {
  return std::ranges::any_of(
      profile.warnings, [](const Warning& warning) { return warning.code.starts_with("lost-"); });
}

}  // namespace

std::string profile_title(const Origin& origin, std::string_view asked) {
  if (!asked.empty()) return std::string(asked);
  const std::string title = joined({origin.target, origin.hostname}, " on ");
  return title.empty() ? "Profile" : title;
}

std::string board_line(const Origin& origin) {
  const std::string& release = origin.kernel_release;
  return joined(
      {origin.model, origin.cores, origin.arch, release.empty() ? "" : "Linux " + release},
      kBetweenFacts);
}

std::string measure_line(const Profile& profile, const Measure& measure) {
  const uint64_t total = total_weight(measure);
  if (measure.stacks_estimated) {
    return joined({event_text(measure), scaled_text(total, measure.unit),
                   "stacks estimated from call counts"},
                  kBetweenFacts);
  }
  const bool tells = tells_its_gaps(profile);
  const double complete = complete_percent(profile, measure);
  return joined(
      {std::string(name_of(profile.origin.format)),
       is_folded_text(profile) ? "folded stacks" : event_text(measure),
       profile.origin.duration_ns > 0 ? duration_text(profile.origin.duration_ns) : "",
       total_text(profile, measure),
       total > 0 && (tells || complete < 100) ? fmt::format("{:.1f}% complete stacks", complete)
                                              : "",
       tells || profile.lost > 0 ? grouped(profile.lost) + " lost" : ""},
      kBetweenFacts);
}

std::string filter_line(const Profile& profile) {
  const auto found = std::ranges::find(profile.warnings, kFilteredCode, &Warning::code);
  return found == profile.warnings.end() ? "" : found->text;
}

std::vector<std::string> caveats(const Profile& profile, const Measure& measure) {
  std::vector<std::string> texts;
  if (profile.lost > 0 && !warns_of_loss(profile)) {
    texts.push_back(fmt::format("the board lost {}, which the graph does not show",
                                exact_text(profile.lost, Unit::kSamples)));
  }
  const double complete = complete_percent(profile, measure);
  if (total_weight(measure) > 0 && complete < 100) {
    texts.push_back(
        fmt::format("{:.1f}% of stacks are truncated; they start at [truncated], and are missing "
                    "from their outer callers' totals",
                    100 - complete));
  }
  // A filter changes what every figure means, so it leads.
  for (const Warning& warning : profile.warnings) {
    texts.insert(warning.code == kFilteredCode ? texts.begin() : texts.end(), warning.text);
  }
  return texts;
}

std::vector<ThreadState> legend_states(const Measure& measure) {
  std::vector<ThreadState> states;
  if (info_of(measure.kind).has_running_time) states.push_back(ThreadState::kRunning);
  for (size_t id = 0; measure.has_duration() && id < std::size(kThreadStates); ++id) {
    if (kThreadStates[id].is_wait) states.push_back(static_cast<ThreadState>(id));
  }
  return states;
}

std::string module_name(const Profile& profile, ModuleId module) {
  if (module == kNoModule) return "";
  return std::string(file_name_of(profile.modules[module].path));
}

double percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace flame
