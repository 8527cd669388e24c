#include "host/profiling/views/trigger_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "host/profiling/views/spike.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::views {
namespace {

constexpr size_t kTriggersInTable = 10;

}  // namespace

std::string trigger_line(const model::Trigger& trigger) {
  const double seconds = base::to_seconds(trigger.time_ns);
  return fmt::format("Trigger at {}: {}",
                     seconds < 3600 ? support::seconds_text(seconds) : support::span_text(seconds),
                     trigger.text);
}

void write_trigger_lines(std::ostream& out, const model::Profile& profile) {
  if (!profile.triggers) return;
  const std::vector<model::Trigger>& fired = profile.triggers->fired;
  const size_t shown = std::min(fired.size(), kTriggersInTable);
  for (size_t i = 0; i < shown; ++i) {
    out << support::printable(trigger_line(fired[i])) << '\n';
    const std::string spike = spike_text(profile, fired[i]);
    if (!spike.empty()) out << "  " << support::printable(spike) << '\n';
  }
  if (shown == fired.size()) return;
  out << "and " << support::grouped(fired.size() - shown) << " more, which --json lists\n";
}

support::Json triggers_json(const model::Profile& profile) {
  support::Json list = support::Json::array();
  if (!profile.triggers) return list;
  for (const model::Trigger& trigger : profile.triggers->fired) {
    list.push_back({{"condition", trigger.condition},
                    {"text", trigger.text},
                    {"time_s", base::to_seconds(trigger.time_ns)},
                    {"value", support::or_null(trigger.value)},
                    {"unix_s", support::or_null(trigger.unix_s)},
                    {"uptime_s", trigger.uptime_s},
                    {"exit_code", support::or_null(trigger.exit_code)},
                    {"signal", support::or_null(trigger.signal)}});
  }
  return list;
}

}  // namespace flame::host::views
