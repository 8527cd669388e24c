#include "host/cli/score_options.h"

#include "common/base/error.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::cli {

std::optional<double> parse_mhz(const std::string& text) {
  constexpr double kFastestMhz = 20000;
  // A bare number below this is more likely GHz than the clock of a core on an FPGA.
  constexpr double kSlowestBareMhz = 10;
  if (text.empty()) return std::nullopt;

  const std::optional<double> bare = support::parse_scaled(text, {{"", 1}});
  const std::optional<double> mhz =
      bare >= kSlowestBareMhz
          ? bare
          : support::parse_scaled(support::ascii_lower(text), {{"mhz", 1}, {"ghz", 1000}});
  if (mhz > 0 && mhz <= kFastestMhz) return mhz;
  throw base::UsageError("--mhz takes the core's clock, as in --mhz 1200 or --mhz 1.2GHz, not '" +
                         text + "'");
}

}  // namespace flame::host::cli
