#include "host/profiling/views/trigger_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "host/profiling/views/spike.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::views {
namespace {

support::Json spike_json(const std::optional<Spike>& spike) {
  if (!spike) return nullptr;
  return {{"function", spike->function},
          {"share", spike->share},
          {"quiet_share", support::or_null(spike->quiet_share)},
          {"from_s", spike->from_s},
          {"to_s", spike->to_s}};
}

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
  const size_t shown = std::min(fired.size(), kExplainedTriggers);
  for (size_t i = 0; i < shown; ++i) {
    out << support::printable(trigger_line(fired[i])) << '\n';
    const std::optional<Spike> spike = find_spike(profile, fired[i]);
    if (!spike) continue;
    out << fmt::format("  {}; --time {:.1f},{:.1f} shows that moment\n",
                       support::printable(spike_text(*spike)), spike->from_s, spike->to_s);
  }
  if (shown == fired.size()) return;
  out << "and " << support::grouped(fired.size() - shown) << " more, which --json lists\n";
}

support::Json triggers_json(const model::Profile& profile) {
  support::Json list = support::Json::array();
  if (!profile.triggers) return list;
  for (const model::Trigger& trigger : profile.triggers->fired) {
    const bool is_explained = list.size() < kExplainedTriggers;
    list.push_back({{"condition", trigger.condition},
                    {"text", trigger.text},
                    {"time_s", base::to_seconds(trigger.time_ns)},
                    {"value", support::or_null(trigger.value)},
                    {"unix_s", support::or_null(trigger.unix_s)},
                    {"uptime_s", trigger.uptime_s},
                    {"exit_code", support::or_null(trigger.exit_code)},
                    {"signal", support::or_null(trigger.signal)},
                    {"spike", is_explained ? spike_json(find_spike(profile, trigger)) : nullptr}});
  }
  return list;
}

}  // namespace flame::host::views
