#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "host/profiling/model/measure.h"
#include "host/support/units.h"

namespace flame::host::text {

// A Measure's weights are whole, so those of a file with fractions are kept in millionths.
inline constexpr std::string_view kMillionths = "millionths";
inline constexpr uint64_t kMillion = 1'000'000;

struct FoldedWeight {
  // What its spelling says of a point: "1.234" is a thousand times more in much of Europe.
  enum Point : uint8_t { kNone, kDecimal, kAmbiguous };

  uint64_t whole = 0;
  uint64_t millionths = 0;  // Up to a million, where it is rounded up.
  Point point = kNone;
};

// "12", "31.0", "0.25", "1.5e-05"
std::optional<FoldedWeight> parse_folded_weight(std::string_view text);

// Its weights must be whole ones, and their sum must still fit.
void count_in_millionths(model::Measure& measure);

// Millionths get their point back.
std::string folded_weight_text(uint64_t weight, const support::Unit& unit);

}  // namespace flame::host::text
