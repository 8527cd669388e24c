#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "host/link/fetch_relay.h"
#include "host/recording/recording_analyzer.h"

namespace flame {

// Analyses a recording on a thread of its own while the file grows. The file is the only queue, so
// an analysis that falls behind costs the recording neither time nor memory.
class LiveAnalysis {
 public:
  struct Snapshot {
    uint64_t version = 0;
    bool ended = false;
    std::shared_ptr<const Profile> profile;  // Without measures until the header has been read.
  };

  // The analyzer fetches through `relay`.
  LiveAnalysis(std::string path, RecordingAnalyzer& analyzer, FetchRelay& relay);
  ~LiveAnalysis();

  // Call after each write to the file.
  void on_growth();

  // From any thread. If the analysis is busy for long, as in a fetch, it is the one before.
  Snapshot snapshot();

  // Call once the file is whole and the link is free. Throws what the analysis threw.
  std::shared_ptr<const Profile> finish();

 private:
  enum class Phase { kRecording, kFinishing, kAbandoned };

  void follow_file();
  void end_thread(Phase phase);

  std::string path_;
  RecordingAnalyzer& analyzer_;
  FetchRelay& relay_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::kRecording;
  bool has_unread_ = false;
  bool snapshot_is_stale_ = false;
  bool snapshot_is_wanted_ = false;
  Snapshot snapshot_{.profile = std::make_shared<Profile>()};
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace flame
