#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <ostream>
#include <string>
#include <thread>

#include "host/link/fetch_relay.h"
#include "host/link/record_session.h"
#include "host/profiling/fetching/fetch_pace.h"
#include "host/profiling/fetching/touched_binaries.h"

namespace flame::host::fetching {

// Gets a board's binaries for one recording. While that runs, a thread slowly fetches those that
// samples touch and the workstation lacks, so that they are here if the board goes away.
class BinaryFetcher {
 public:
  explicit BinaryFetcher(binaries::SearchPaths paths);
  BinaryFetcher(const BinaryFetcher&) = delete;
  BinaryFetcher& operator=(const BinaryFetcher&) = delete;
  ~BinaryFetcher() { end_recording(); }

  // For whatever calls fetch(). After attach(), they also lead to the board's files in the cache.
  const binaries::SearchPaths& search_paths() const { return paths_; }

  // Call once, before all that follows. The link must outlive this.
  void attach(link::AgentLink& link);
  link::FetchRelay& relay() { return *relay_; }

  // The packet with which a recording's file begins.
  std::string cache_mark() const;
  // Adds its own part. The first packet that `observer` gets begins with a CacheMark.
  link::RecordingObserver observe(link::RecordingObserver observer);
  // Call when the recording's thread is done with the link.
  void end_recording();

  // From any thread. Writes the board's copy, with what is missing of it fetched at full speed.
  // Throws Error.
  void fetch(uint32_t binary_id, std::ostream& out);

  // What to tell the user, if some file could not be cached.
  std::optional<std::string> cache_warning();

 private:
  using Clock = std::chrono::steady_clock;

  struct Download {
    binaries::BoardBinary binary;
    std::string bytes;  // So far. Empty again once the cache has them.
    bool is_whole = false;
  };
  struct Wanted {
    uint32_t id = 0;
    binaries::BoardBinary binary;
  };

  void on_batch(const wire::Batch& batch);
  void fetch_early();
  std::optional<Wanted> await_most_needed();
  // Returns whether there is more of it to fetch.
  bool advance(const Wanted& wanted, binaries::BinaryFinder& finder);
  bool fetch_piece(uint32_t id, Download& download);
  bool is_needed(uint32_t id);

  binaries::SearchPaths paths_;
  std::optional<link::FetchRelay> relay_;
  bool fetches_early_ = false;

  std::mutex mutex_;  // Guards the next group, and is never held for long.
  std::condition_variable changed_;
  TouchedBinaries touched_;
  std::map<uint32_t, uint64_t> fetched_bytes_;  // Of those that are begun.
  Clock::time_point rests_until_;
  bool has_ended_ = false;
  std::optional<std::string> cache_failure_;

  std::mutex link_mutex_;  // Held through each transfer. It guards the next group.
  std::map<uint32_t, Download> downloads_;
  FetchPace pace_;
  uint64_t early_bytes_ = 0;

  std::thread thread_;
};

}  // namespace flame::host::fetching
