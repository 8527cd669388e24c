#include "host/cli/score_options.h"

#include <strings.h>

#include <charconv>

#include "proto/error.h"
#include "proto/strings.h"

namespace flame {

std::optional<double> parse_mhz(const std::string& text) {
  constexpr double kFastestMhz = 20000;
  // A bare number below this is more likely GHz than the clock of a core on an FPGA.
  constexpr double kSlowestBareMhz = 10;
  if (text.empty()) return std::nullopt;

  double number = 0;
  const std::string unit(
      trimmed(std::from_chars(text.data(), text.data() + text.size(), number).ptr));
  const bool in_ghz = strcasecmp(unit.c_str(), "GHz") == 0;
  const bool known_unit =
      unit.empty() ? number >= kSlowestBareMhz : in_ghz || strcasecmp(unit.c_str(), "MHz") == 0;
  const double mhz = in_ghz ? number * 1000 : number;
  if (known_unit && mhz > 0 && mhz <= kFastestMhz) return mhz;
  throw UsageError("--mhz takes the core's clock, as in --mhz 1200 or --mhz 1.2GHz, not '" + text +
                   "'");
}

}  // namespace flame
