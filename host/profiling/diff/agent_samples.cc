#include "host/profiling/diff/agent_samples.h"

#include <algorithm>

#include "host/profiling/model/known_binaries.h"

namespace flame::host::diff {

void leave_out_agent(model::Profile& profile) {
  if (!profile.origin.target.starts_with("the whole system")) return;
  const auto is_other = [&](model::ThreadId thread) {
    return !model::is_agent(profile.strings[profile.threads[thread].process_name]);
  };
  bool has_agent = false;
  for (model::Measure& measure : profile.measures) {
    // A filter may have chosen the agent.
    if (std::ranges::none_of(measure.thread, is_other)) continue;
    std::vector<bool> passes(measure.size());
    std::transform(measure.thread.begin(), measure.thread.end(), passes.begin(), is_other);
    model::keep_rows(measure, passes);
    has_agent |= measure.size() < passes.size();
  }
  if (!has_agent) return;
  profile.origin.cpu_time.reset();  // The kernel's count includes it.
  profile.warnings.push_back(
      {.code = "agent-left-out",
       .text = "flameagent's own work is left out; to compare that, give --process flameagent",
       .share = 0});
}

}  // namespace flame::host::diff
