#include "host/profiling/diff/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/profiling/views/summary.h"
#include "host/support/text.h"

namespace flame::host::diff {
namespace {

// In percent of the whole before. Fixed, so that a small change is pale even where it is the
// largest, and two pictures can be read alike.
constexpr std::array kSteps{1.0, 3.0, 10.0};

std::vector<std::string> under_their_sides(const Both<std::vector<std::string>>& own) {
  std::vector<std::string> texts;
  for (const size_t side : {kBefore, kAfter}) {
    for (const std::string& text : own[side]) {
      const bool shared = std::ranges::count(own[1 - side], text) > 0;
      if (shared && side == kAfter) continue;
      texts.push_back(fmt::format("{}: {}", shared ? "Both" : side_name(side), text));
    }
  }
  return texts;
}

}  // namespace

int decimals_of(const Scales& scales) {
  if (!scales.absolute) return 2;
  return scales.unit == support::Unit::kMilliseconds ? 1 : 0;
}

bool judges_noise(const Scales& scales) {
  return !scales.noise.empty();
}

std::string_view side_name(size_t side) {
  return side == kBefore ? "Before" : "After";
}

std::string_view status_name(Status status) {
  constexpr std::string_view kNames[] = {"same", "changed", "added", "removed"};
  return kNames[static_cast<size_t>(status)];
}

std::string diff_title(const Diff& diff) {
  return diff.inputs[kBefore].name + " → " + diff.inputs[kAfter].name;
}

std::string side_line(const Diff& diff, size_t side) {
  const DiffInput& input = diff.inputs[side];
  const model::Profile* profile = input.profile;
  const model::Origin& origin = profile->origin;
  std::string line = fmt::format("{}: {}", side_name(side), input.name);
  if (!origin.hostname.empty()) line += " · " + views::profile_title(origin);
  line += " · " + views::measure_line(*profile, *input.measure);
  const std::string board = views::board_line(origin);
  return board.empty() ? line : line + " · " + board;
}

std::vector<std::string> diff_caveats(const Diff& diff) {
  Both<std::vector<std::string>> own;
  for (const size_t side : {kBefore, kAfter}) {
    own[side] = views::caveats(*diff.inputs[side].profile, *diff.inputs[side].measure);
  }
  std::vector<std::string> texts = under_their_sides(own);
  texts.insert(texts.end(), diff.warnings.begin(), diff.warnings.end());
  return texts;
}

views::BriefCaveats brief_diff_caveats(const Diff& diff) {
  const auto [before, after] = Both<views::BriefCaveats>{
      views::brief_caveats(*diff.inputs[kBefore].profile, *diff.inputs[kBefore].measure),
      views::brief_caveats(*diff.inputs[kAfter].profile, *diff.inputs[kAfter].measure)};
  views::BriefCaveats brief{under_their_sides({before.shown, after.shown}),
                            under_their_sides({before.others, after.others})};
  brief.shown.insert(brief.shown.end(), diff.warnings.begin(), diff.warnings.end());
  brief.others_count = views::more_warnings_text(brief.shown.size(), brief.others.size());
  return brief;
}

std::string value_text(const Scales& scales, double value) {
  if (scales.is_live_heap) return support::grouped(value, 0);
  return fmt::format("{:.{}f}{}", value, decimals_of(scales), scales.absolute ? "" : "%");
}

std::string change_text(const Scales& scales, const Change& change) {
  if (change.status == Status::kSame) return "0";
  const double size = std::abs(change.change);
  const std::string digits = scales.is_live_heap
                                 ? value_text(scales, size)
                                 : fmt::format("{:.{}f}", size, decimals_of(scales));
  const char* sign = change.change > 0 ? "+" : "-";
  return fmt::format("{}{}{}", is_noise(change) ? "~" : "",
                     support::consists_of(digits, "0.") ? "" : sign, digits);
}

std::string figures_line(const Scales& scales) {
  std::string line = scales.absolute ? "Figures are in " + scales.unit.name() + "."
                                     : "Figures are shares of each profile; changes are in points.";
  if (scales.is_per_span) line.insert(line.size() - 1, ", for one span");
  if (judges_noise(scales)) line += " ~ is within noise.";
  return line;
}

bool is_noise(const Change& change) {
  return change.status != Status::kSame && change.within_noise.value_or(false);
}

std::string shade_of(const Scales& scales, const Change& change) {
  if (is_noise(change)) return "noise";
  if (change.status != Status::kChanged) return std::string(status_name(change.status));
  const double whole = change_of(scales, {scales.sides[kBefore].whole, 0}).before;
  const double size = 100 * std::abs(change.change) / whole + 1e-9;
  const auto step = std::ranges::upper_bound(kSteps, size) - kSteps.begin();
  return fmt::format("{}{}", change.change > 0 ? "grew" : "shrank", step);
}

std::vector<views::SvgKey> shade_legend(const Scales& scales) {
  const auto range = [](char sign, size_t step) {
    if (step == kSteps.size()) return fmt::format("{}{} or more", sign, kSteps.back());
    if (step == 0) return fmt::format("0 to {}{}", sign, kSteps[0]);
    return fmt::format("{0}{1} to {0}{2}", sign, kSteps[step - 1], kSteps[step]);
  };
  std::vector<views::SvgKey> keys{{"removed", "− removed"}};
  for (size_t step = kSteps.size() + 1; step-- > 0;) {
    keys.push_back({fmt::format("shrank{}", step), range('-', step)});
  }
  keys.push_back({"same", "same"});
  if (judges_noise(scales)) keys.push_back({"noise", "~ noise"});
  for (size_t step = 0; step <= kSteps.size(); ++step) {
    keys.push_back({fmt::format("grew{}", step), range('+', step)});
  }
  keys.push_back({"added", "+ added"});
  return keys;
}

std::string picture_line(const Scales& scales) {
  return fmt::format(
      "A box's width is the mean of before and after, so removed stacks show too. Its colour is "
      "the change in its total, {}.",
      scales.absolute ? "in percent of the whole before" : "in points");
}

}  // namespace flame::host::diff
