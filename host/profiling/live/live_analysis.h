#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "host/link/fetch_relay.h"
#include "host/profiling/import/flame/recording_analyzer.h"

namespace flame::host::live {

// Analyses a recording on a thread of its own while the file grows. The file is the only queue, so
// an analysis that falls behind costs the recording neither time nor memory.
class LiveAnalysis {
 public:
  struct Snapshot {
    uint64_t version = 0;
    bool ended = false;
    std::shared_ptr<const model::Profile>
        profile;                 // Without measures until the header has been read.
    uint64_t forgotten_ns = 0;   // It has no sample from up to this time.
    std::exception_ptr failure;  // The analysis threw this, and will go no further.
    std::string source_json{};
  };
  // The next bytes of the recording; empty if there are no more yet.
  using ReadPiece = std::function<std::string()>;
  // Gives a PageSource's JSON. A profile's files are for one thread, so the analysis calls it.
  using ReadSource = std::function<std::string(const model::Profile&)>;

  // The analyzer fetches through `relay`.
  LiveAnalysis(std::string path, flame_file::RecordingAnalyzer& analyzer, link::FetchRelay& relay,
               ReadSource read_source = {});
  // For a recording that is in no file.
  LiveAnalysis(ReadPiece read, flame_file::RecordingAnalyzer& analyzer, link::FetchRelay& relay,
               ReadSource read_source = {});
  ~LiveAnalysis();

  // Call after each write to the file.
  void on_growth();
  // The recording has lasted this long. An idle target writes nothing that would say so.
  void on_progress(uint64_t elapsed_ns);

  // From any thread. Later snapshots lack the samples up to this time since the recording began.
  void forget_through(uint64_t time_ns);

  // Any thread may call this. While the analysis is busy, as in a fetch, it returns the last one.
  Snapshot snapshot();

  // Call once the file is whole and the link is free. Throws what the analysis threw.
  std::shared_ptr<const model::Profile> finish();

 private:
  enum class Phase { kRecording, kFinishing, kAbandoned };

  void follow();
  void take_snapshot(std::unique_lock<std::mutex>& lock);
  void end_thread(Phase phase);

  ReadPiece read_;
  ReadSource read_source_;
  flame_file::RecordingAnalyzer& analyzer_;
  link::FetchRelay& relay_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::kRecording;
  bool has_unread_ = false;
  bool snapshot_is_stale_ = false;
  bool snapshot_is_wanted_ = false;
  Snapshot snapshot_{.profile = std::make_shared<model::Profile>()};
  uint64_t forget_ns_ = 0;
  uint64_t elapsed_ns_ = 0;
  uint64_t analysed_ns_ = 0;  // What elapsed_ns_ was when nothing was last left to read.
  std::thread thread_;
};

}  // namespace flame::host::live
