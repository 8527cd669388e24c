#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "host/link/record_session.h"
#include "host/profiling/live/live_analysis.h"
#include "host/profiling/live/live_server.h"

namespace flame::host::live {

// Serves the viewer, with the analysis so far and the state of the recording, for the lifetime of
// this object.
class LivePage {
 public:
  using ChooseMeasure = std::function<const model::Measure&(const model::Profile&)>;

  LivePage(LiveAnalysis& analysis, ChooseMeasure choose, std::string board,
           const std::string& recording_path);

  std::string url() const { return server_.url(); }

  void on_link_state(link::LinkState state);
  // Pages say that flamehost is finishing, until one of the two below is called.
  void on_ending(const link::RecordingEnding& ending);
  void on_saved(const std::string& page_path);

  // Each gives open pages the outcome and the last data, and returns at once if there are none.
  void end();
  void fail(const std::string& cause);

 private:
  using Clock = std::chrono::steady_clock;

  // The fields of Status in host/viewer/view/live_status.ts.
  struct State {
    std::string_view name = "live";
    std::string reason;
  };
  struct Status {
    State state;
    std::string board;
    int64_t down_at_ms = 0;
    int64_t back_at_ms = 0;
    std::string recording;
    std::string page;
  };

  static State outcome_of(const link::RecordingEnding& ending);
  LiveAnalysis::Snapshot take_snapshot();
  const model::Measure& shown_first(const model::Profile& profile) const;
  std::string page();
  LiveServer::Data data();
  std::string status();

  LiveAnalysis& analysis_;
  ChooseMeasure choose_;
  std::atomic<Clock::time_point> last_asked_at_{Clock::time_point::min()};
  uint64_t json_version_ = 0;
  std::string json_;
  std::optional<State> outcome_;
  std::mutex status_mutex_;
  Status status_;
  LiveServer server_;  // Last, since its thread uses the rest.
};

}  // namespace flame::host::live
