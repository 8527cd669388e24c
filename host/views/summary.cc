#include "host/views/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "host/profile/activity.h"
#include "host/profile/filter.h"
#include "host/profile/known_fields.h"
#include "host/support/file_name.h"
#include "host/support/text.h"

namespace flame {
namespace {

constexpr std::string_view kBetweenFacts = " · ";

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string event_text(const Measure& measure) {
  if (measure.frequency_hz > 0) {
    return fmt::format("{} at {} Hz", measure.name, measure.frequency_hz);
  }
  if (measure.period > 0) return fmt::format("{} every {}", measure.name, grouped(measure.period));
  return measure.name;
}

std::string duration_text(uint64_t duration_ns) {
  if (duration_ns == 0) return "";
  if (duration_ns < 1'000'000'000) return fmt::format("{:.3g} ms", duration_ns / 1e6);
  return fmt::format("{:.1f} s", duration_ns / 1e9);
}

// Rounded down, so that 100% means every stack.
double complete_percent(const Profile& profile, const Measure& measure) {
  return std::floor(complete_share(profile, measure) * 1000 + 1e-9) / 10;
}

// "3.20 s of thread time: 12.5% running, 87.5% sleeping"
std::string activities_text(const Profile& profile, const Measure& measure) {
  std::map<Activity, uint64_t> weights;
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[activity_of(profile, measure.stack[row])] += measure.weight[row];
  }
  const uint64_t total = total_weight(measure);
  std::string text = time_text(total) + " of thread time";
  for (const auto& [activity, weight] : weights) {
    text += fmt::format("{} {:.1f}% {}", activity == weights.begin()->first ? ':' : ',',
                        percent(weight, total), activity_name(activity));
  }
  return text;
}

std::string total_text(const Profile& profile, const Measure& measure) {
  if (measure.rows_last) return activities_text(profile, measure);
  const uint64_t total = total_weight(measure);
  return measure.unit == "samples" ? counted(total, "sample") : grouped(total) + " " + measure.unit;
}

// Only the kernel's own records are sure to show what was lost or cut.
bool tells_its_gaps(const Profile& profile) {
  const std::string& format = profile.origin.format;
  return format.empty() ? !has_bare_stacks(profile) : format == "perf.data";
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
    return joined({event_text(measure), time_text(total), "stacks estimated from call counts"},
                  kBetweenFacts);
  }
  const bool tells = tells_its_gaps(profile);
  const double complete = complete_percent(profile, measure);
  return joined(
      {profile.origin.format, is_folded_text(profile) ? "folded stacks" : event_text(measure),
       duration_text(profile.origin.duration_ns), total_text(profile, measure),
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
                                counted(profile.lost, "sample")));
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

std::string module_name(const Profile& profile, ModuleId module) {
  if (module == kNoModule) return "";
  return std::string(file_name_of(profile.modules[module].path));
}

std::string time_text(uint64_t microseconds) {
  const auto amount = static_cast<double>(microseconds);
  if (microseconds < 1000) return fmt::format("{} us", microseconds);
  if (microseconds < 1'000'000) return fmt::format("{:.1f} ms", amount / 1e3);
  return fmt::format("{:.2f} s", amount / 1e6);
}

std::string grouped(uint64_t number) {
  return fmt::to_string(fmt::group_digits(number));
}

double percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace flame
