#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>

#include "host/profiling/live/live_analysis.h"
#include "host/profiling/live/live_server.h"

namespace flame::host::live {

// Serves the viewer, with the analysis so far, for the lifetime of this object.
class LivePage {
 public:
  using ChooseMeasure = std::function<const model::Measure&(const model::Profile&)>;

  LivePage(LiveAnalysis& analysis, ChooseMeasure choose);

  std::string url() const { return server_.url(); }

  // Gives open pages the time to ask once more. Returns at once if there are none.
  void linger() const;

 private:
  using Clock = std::chrono::steady_clock;

  LiveAnalysis::Snapshot take_snapshot();
  const model::Measure& shown_first(const model::Profile& profile) const;
  std::string page();
  LiveServer::Data data();

  LiveAnalysis& analysis_;
  ChooseMeasure choose_;
  std::atomic<Clock::time_point> last_asked_at_{Clock::time_point::min()};
  uint64_t json_version_ = 0;
  std::string json_;
  LiveServer server_;  // Last, since its thread uses the rest.
};

}  // namespace flame::host::live
