#include "host/profiling/views/tracks_report.h"

#include "host/profiling/tracks/findings.h"
#include "host/support/text.h"

namespace flame::host::views {

void write_track_findings(std::ostream& out, const model::Profile& profile) {
  const std::vector<tracks::Finding> findings = tracks::findings_of(profile);
  if (!findings.empty()) out << '\n';
  for (const tracks::Finding& finding : findings) out << support::printable(finding.text) << '\n';
}

support::Json tracks_json(const model::Profile& profile) {
  support::Json findings = support::Json::array();
  for (const tracks::Finding& finding : tracks::findings_of(profile)) {
    findings.push_back({{"code", finding.code},
                        {"cause", support::or_null(finding.cause)},
                        {"from_s", base::to_seconds(finding.from_ns)},
                        {"to_s", base::to_seconds(finding.to_ns)},
                        {"text", finding.text}});
  }
  support::Json ranges = support::Json::array();
  for (const model::Track& track : profile.tracks->tracks) {
    const std::optional<model::TrackRange> range = model::range_of(track);
    if (!range) continue;
    const model::TrackKindInfo& info = model::info_of(track.kind);
    ranges.push_back({{"kind", info.code},
                      {"name", track.name},
                      {"cpus", track.cpus},
                      {"unit", info.unit},
                      {"min", range->least / info.per_unit},
                      {"mean", range->mean / info.per_unit},
                      {"max", range->most / info.per_unit},
                      {"limit", track.limit != 0 ? support::Json(track.limit / info.per_unit)
                                                 : support::Json()}});
  }
  return {{"readings", profile.tracks->time_ns.size()},
          {"findings", std::move(findings)},
          {"tracks", std::move(ranges)}};
}

}  // namespace flame::host::views
