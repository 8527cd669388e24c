#include "host/diff/wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/views/summary.h"

namespace flame {

int decimals_of(const Scales& scales) {
  if (!scales.absolute) return 2;
  return scales.unit == Unit::kMilliseconds ? 1 : 0;
}

bool judges_noise(const Scales& scales) {
  return scales.sides[kBefore].samples && scales.sides[kAfter].samples;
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
  const auto& [name, profile, measure] = diff.inputs[side];
  const Origin& origin = profile->origin;
  std::string line = fmt::format("{}: {}", side_name(side), name);
  if (!origin.hostname.empty()) line += " · " + profile_title(origin);
  line += " · " + measure_line(*profile, *measure);
  const std::string board = board_line(origin);
  return board.empty() ? line : line + " · " + board;
}

std::vector<std::string> diff_caveats(const Diff& diff) {
  Both<std::vector<std::string>> own;
  for (const size_t side : {kBefore, kAfter}) {
    own[side] = caveats(*diff.inputs[side].profile, *diff.inputs[side].measure);
  }
  std::vector<std::string> texts;
  for (const size_t side : {kBefore, kAfter}) {
    for (const std::string& text : own[side]) {
      const bool shared = std::ranges::count(own[1 - side], text) > 0;
      if (shared && side == kAfter) continue;
      texts.push_back(fmt::format("{}: {}", shared ? "Both" : side_name(side), text));
    }
  }
  texts.insert(texts.end(), diff.warnings.begin(), diff.warnings.end());
  return texts;
}

std::string value_text(const Scales& scales, double value) {
  return fmt::format("{:.{}f}{}", value, decimals_of(scales), scales.absolute ? "" : "%");
}

std::string change_text(const Scales& scales, const Change& change) {
  if (change.status == Status::kSame) return "0";
  return fmt::format("{}{:+.{}f}", is_noise(change) ? "~" : "", change.change, decimals_of(scales));
}

std::string figures_line(const Scales& scales) {
  std::string line = scales.absolute ? "Figures are in " + scales.unit.name() + "."
                                     : "Figures are shares of each profile; changes are in points.";
  if (judges_noise(scales)) line += " ~ is within sampling noise (95%).";
  return line;
}

bool is_noise(const Change& change) {
  return change.status != Status::kSame && change.within_noise.value_or(false);
}

}  // namespace flame
