#include "host/profiling/import/text/folded_weight.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::text {
namespace {

std::optional<double> real_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

uint64_t millionths_of(double fraction) {
  return static_cast<uint64_t>(std::llround(fraction * kMillion));
}

}  // namespace

std::optional<FoldedWeight> parse_folded_weight(std::string_view text) {
  if (const auto whole = support::whole_number(text)) return FoldedWeight{*whole};
  // "1.2E+07" is a spreadsheet's, which has dropped digits.
  if (!support::consists_of(text, "0123456789.eE+-") || text.starts_with('-') ||
      text.find("E+") != support::kAbsent) {
    return {};
  }
  const std::optional<double> number = real_number(text);
  if (!number || *number >= 0x1p64) return {};
  FoldedWeight weight{static_cast<uint64_t>(*number), millionths_of(*number - std::floor(*number)),
                      FoldedWeight::kDecimal};
  if (text.find_first_of("eE") != support::kAbsent) return weight;
  // A double has too few digits for both parts.
  const size_t point = text.find('.');
  if (point == support::kAbsent) return {};
  weight.whole = support::whole_number(text.substr(0, point)).value_or(0);
  weight.millionths = millionths_of(real_number(text.substr(point)).value_or(0));
  if (point <= 3 && weight.whole > 0 && text.size() == point + 4) {
    weight.point = FoldedWeight::kAmbiguous;
  }
  return weight;
}

void count_in_millionths(model::Measure& measure) {
  for (uint64_t& weight : measure.weight) weight *= kMillion;
  measure.unit = support::Unit::named(kMillionths);
}

std::string folded_weight_text(uint64_t weight, const support::Unit& unit) {
  if (unit.name() != kMillionths) return std::to_string(weight);
  std::string text = fmt::format("{}.{:06}", weight / kMillion, weight % kMillion);
  text.resize(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  // With three decimals it could be read back as thousands.
  if (text.size() > 4 && text[text.size() - 4] == '.') text += '0';
  return text;
}

}  // namespace flame::host::text
