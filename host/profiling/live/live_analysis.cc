#include "host/profiling/live/live_analysis.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "common/base/unique_fd.h"

namespace flame::host::live {
namespace {

using namespace std::chrono_literals;

constexpr auto kSnapshotWait = 300ms;
// Small, since snapshots are taken between pieces.
constexpr size_t kPieceBytes = 32 << 10;

// Empty at the end of what the file holds so far.
std::string read_piece(const std::string& path, base::UniqueFd& file) {
  if (!file) file.reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string piece(kPieceBytes, '\0');
  const ssize_t bytes = file ? TEMP_FAILURE_RETRY(read(file.get(), piece.data(), kPieceBytes)) : -1;
  if (bytes < 0) throw base::errno_error("cannot read " + path);
  piece.resize(bytes);
  return piece;
}

}  // namespace

LiveAnalysis::LiveAnalysis(std::string path, flame_file::RecordingAnalyzer& analyzer,
                           link::FetchRelay& relay, ReadSource read_source)
    : LiveAnalysis([name = std::move(path),
                    file = std::make_shared<base::UniqueFd>()] { return read_piece(name, *file); },
                   analyzer, relay, std::move(read_source)) {}

LiveAnalysis::LiveAnalysis(ReadPiece read, flame_file::RecordingAnalyzer& analyzer,
                           link::FetchRelay& relay, ReadSource read_source)
    : read_(std::move(read)),
      read_source_(std::move(read_source)),
      analyzer_(analyzer),
      relay_(relay) {
  thread_ = std::thread([this] {
    try {
      follow();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      snapshot_.failure = std::current_exception();
    }
  });
}

LiveAnalysis::~LiveAnalysis() {
  if (thread_.joinable()) end_thread(Phase::kAbandoned);
}

void LiveAnalysis::take_snapshot(std::unique_lock<std::mutex>& lock) {
  const uint64_t forget_ns = forget_ns_;
  const bool has_more_to_forget = forget_ns > snapshot_.forgotten_ns;
  if (!has_unread_) analysed_ns_ = elapsed_ns_;
  const uint64_t analysed_ns = analysed_ns_;
  lock.unlock();
  if (has_more_to_forget) analyzer_.forget_through(forget_ns);
  auto profile = std::make_shared<model::Profile>(analyzer_.snapshot());
  profile->origin.duration_ns = std::max(profile->origin.duration_ns, analysed_ns);
  std::string source_json = read_source_ ? read_source_(*profile) : "";
  lock.lock();
  snapshot_ = {.version = snapshot_.version + 1,
               .profile = std::move(profile),
               .forgotten_ns = forget_ns,
               .source_json = std::move(source_json)};
  snapshot_is_wanted_ = false;
  snapshot_is_stale_ = forget_ns_ != forget_ns;
  changed_.notify_all();
}

void LiveAnalysis::follow() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(
        lock, [this] { return has_unread_ || snapshot_is_wanted_ || phase_ != Phase::kRecording; });
    if (phase_ == Phase::kAbandoned || (phase_ == Phase::kFinishing && !has_unread_)) return;
    if (snapshot_is_wanted_) take_snapshot(lock);
    if (std::exchange(has_unread_, false)) {
      lock.unlock();
      const std::string piece = read_();
      analyzer_.feed(piece);
      lock.lock();
      has_unread_ |= !piece.empty();
      snapshot_is_stale_ |= !piece.empty();
    }
  }
}

void LiveAnalysis::on_growth() {
  const std::lock_guard lock(mutex_);
  has_unread_ = true;
  changed_.notify_all();
}

void LiveAnalysis::on_progress(uint64_t elapsed_ns) {
  const std::lock_guard lock(mutex_);
  elapsed_ns_ = std::max(elapsed_ns_, elapsed_ns);
  snapshot_is_stale_ = true;
}

void LiveAnalysis::forget_through(uint64_t time_ns) {
  const std::lock_guard lock(mutex_);
  forget_ns_ = time_ns;
  snapshot_is_stale_ = true;
}

LiveAnalysis::Snapshot LiveAnalysis::snapshot() {
  std::unique_lock lock(mutex_);
  if (snapshot_is_stale_ && !snapshot_.ended) {
    snapshot_is_wanted_ = true;
    changed_.notify_all();
    changed_.wait_for(lock, kSnapshotWait, [this] { return !snapshot_is_wanted_; });
  }
  return snapshot_;
}

void LiveAnalysis::end_thread(Phase phase) {
  {
    const std::lock_guard lock(mutex_);
    phase_ = phase;
    has_unread_ = true;
    changed_.notify_all();
  }
  relay_.hand_over();
  thread_.join();
}

std::shared_ptr<const model::Profile> LiveAnalysis::finish() {
  end_thread(Phase::kFinishing);
  if (snapshot_.failure) std::rethrow_exception(snapshot_.failure);
  if (forget_ns_ > 0) analyzer_.forget_through(forget_ns_);
  auto profile = std::make_shared<const model::Profile>(analyzer_.finish());
  std::string source_json = read_source_ ? read_source_(*profile) : "";
  const std::lock_guard lock(mutex_);
  snapshot_ = {.version = snapshot_.version + 1,
               .ended = true,
               .profile = profile,
               .source_json = std::move(source_json)};
  snapshot_is_wanted_ = false;
  changed_.notify_all();
  return profile;
}

}  // namespace flame::host::live
