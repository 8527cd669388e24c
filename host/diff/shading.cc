#include "host/diff/shading.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/diff/wording.h"

namespace flame {
namespace {

// In percent of the whole before. Fixed, so that a small change is pale even where it is the
// largest, and two pictures can be read alike.
constexpr std::array kSteps{1.0, 3.0, 10.0};

}  // namespace

std::string shade_of(const Scales& scales, const Change& change) {
  std::string shade(status_name(change.status));
  if (change.status != Status::kChanged) return is_noise(change) ? shade + " faint" : shade;
  if (is_noise(change)) return "noise";
  const double whole = change_of(scales, {scales.sides[kBefore].whole, 0}).before;
  const double size = 100 * std::abs(change.change) / whole + 1e-9;
  const auto step = std::ranges::upper_bound(kSteps, size) - kSteps.begin();
  return fmt::format("{}{}", change.change > 0 ? "grew" : "shrank", step);
}

std::vector<SvgKey> shade_legend(const Scales& scales) {
  const auto range = [](char sign, size_t step) {
    if (step == kSteps.size()) return fmt::format("{}{} or more", sign, kSteps.back());
    if (step == 0) return fmt::format("0 to {}{}", sign, kSteps[0]);
    return fmt::format("{0}{1} to {0}{2}", sign, kSteps[step - 1], kSteps[step]);
  };
  std::vector<SvgKey> keys{{"removed", "− removed"}};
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
      "the change in its total, {}.{}",
      scales.absolute ? "in percent of the whole before" : "in points",
      judges_noise(scales) ? " Faint stripes are within noise." : "");
}

}  // namespace flame
