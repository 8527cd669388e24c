#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::views {

struct ChosenWarnings {
  // At most three, each for all those of its kind: lost data first, and then by the share of the
  // shown measures that they affect.
  std::vector<model::Warning> shown;
  std::vector<model::Warning> others;  // All whose text is not among those.
};

// `warnings` are the profile's, perhaps reworded. What a filter kept is no warning, and is left
// out.
ChosenWarnings choose_warnings(const model::Profile& profile,
                               const std::vector<model::Warning>& warnings,
                               std::span<const model::Measure* const> measures);
ChosenWarnings choose_warnings(const model::Profile& profile,
                               const std::vector<model::Warning>& warnings,
                               const model::Measure& measure);

// Whether it says why stacks are truncated.
bool explains_truncation(const model::Warning& warning);

// "2 more warnings"
std::string more_warnings_text(size_t shown, size_t others);
inline std::string more_warnings_text(const ChosenWarnings& chosen) {
  return more_warnings_text(chosen.shown.size(), chosen.others.size());
}

// The caveats of summary.h for a picture: what a filter kept, and then the three that matter most.
struct BriefCaveats {
  std::vector<std::string> shown;
  std::vector<std::string> others;
  std::string others_count;
};
BriefCaveats brief_caveats(const model::Profile& profile, const model::Measure& measure);

}  // namespace flame::host::views
