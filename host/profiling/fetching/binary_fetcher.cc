#include "host/profiling/fetching/binary_fetcher.h"

#include <algorithm>
#include <utility>

#include "host/link/board_address.h"
#include "host/profiling/binaries/binary_cache.h"
#include "host/profiling/binaries/fetch_buffer.h"
#include "proto/cache_mark.pb.h"

namespace flame::host::fetching {
namespace {

// Of all files. They are held in memory while they come, and for good if the cache fails.
constexpr uint64_t kMaxEarlyBytes = binaries::kMaxFetchedBytes / 4;

wire::FetchBinary request_for(uint32_t binary_id, uint64_t offset, uint32_t piece_bytes = 0) {
  wire::FetchBinary request;
  request.set_binary_id(binary_id);
  request.set_offset(offset);
  request.set_piece_bytes(piece_bytes);
  return request;
}

bool tells_of_slow_link(const wire::Record& record) {
  return record.lost().cause() == wire::Lost::CAUSE_LINK_SLOW;
}

}  // namespace

BinaryFetcher::BinaryFetcher(binaries::SearchPaths paths) : paths_(std::move(paths)) {
  paths_.on_cache_failure = [this](const std::string& why) {
    const std::lock_guard lock(mutex_);
    if (!cache_failure_) cache_failure_ = why;
  };
}

void BinaryFetcher::attach(link::AgentLink& link) {
  relay_.emplace(link);
  if (paths_.cache) {
    paths_.board_id =
        binaries::BinaryCache(*paths_.cache).enrol_board(link.board(), link.credential());
  }
  // This machine cannot go away without flamehost.
  fetches_early_ = link.board() != link::BoardAddress{.is_local = true}.text();
}

std::string BinaryFetcher::cache_mark() const {
  wire::CacheMark mark;
  mark.set_board_id(paths_.board_id);
  return wire::control_packet(mark.SerializeAsString());
}

link::RecordingObserver BinaryFetcher::observe(link::RecordingObserver observer) {
  observer.on_packet = [keep = std::move(observer.on_packet),
                        first = cache_mark()](std::string_view packet) mutable {
    first.empty() ? keep(packet) : keep(std::exchange(first, {}).append(packet));
  };
  observer.on_binary_chunk = std::bind_front(&link::FetchRelay::deliver, &relay());
  if (fetches_early_) {
    observer.on_batch = std::bind_front(&BinaryFetcher::on_batch, this);
    thread_ = std::thread(&BinaryFetcher::fetch_early, this);
  }
  return observer;
}

void BinaryFetcher::end_recording() {
  {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }
  if (relay_) relay_->hand_over();
  if (thread_.joinable()) thread_.join();
}

void BinaryFetcher::on_batch(const wire::Batch& batch) {
  const std::lock_guard lock(mutex_);
  touched_.add(batch);
  if (std::ranges::any_of(batch.records(), tells_of_slow_link)) {
    rests_until_ = std::max(rests_until_, Clock::now() + FetchPace::kRestAfterLoss);
  }
  if (Clock::now() >= rests_until_) changed_.notify_all();
}

// The one that makes the most samples whole for each byte that is left. Nothing once the recording
// has ended.
std::optional<BinaryFetcher::Wanted> BinaryFetcher::await_most_needed() {
  std::unique_lock lock(mutex_);
  while (!has_ended_) {
    if (const Clock::time_point until = rests_until_; Clock::now() < until) {
      changed_.wait_until(lock, until);
      continue;
    }
    const std::pair<const uint32_t, TouchedBinaries::Entry>* best = nullptr;
    double best_need = 0;
    for (const auto& each : touched_.entries()) {
      if (each.second.samples == 0) continue;
      const auto begun = fetched_bytes_.find(each.first);
      const uint64_t bytes_left =
          each.second.binary.file_bytes - (begun != fetched_bytes_.end() ? begun->second : 0);
      const double need =
          static_cast<double>(each.second.samples) / (static_cast<double>(bytes_left) + 1);
      if (need > best_need) std::tie(best, best_need) = std::pair(&each, need);
    }
    if (best) return Wanted{best->first, best->second.binary};
    changed_.wait(lock);
  }
  return std::nullopt;
}

void BinaryFetcher::fetch_early() {
  // Its own, since a finder is for one thread. Made late, since reading indexes takes time.
  std::optional<binaries::BinaryFinder> finder;
  while (const std::optional<Wanted> wanted = await_most_needed()) {
    try {
      if (!finder) finder.emplace(paths_);
      if (advance(*wanted, *finder)) continue;
    } catch (const std::exception&) {
      // If the analysis needs the file, it asks again and tells the user what went wrong.
      const std::lock_guard transfer(link_mutex_);
      downloads_.erase(wanted->id);
    }
    const std::lock_guard lock(mutex_);
    touched_.forget(wanted->id);
    fetched_bytes_.erase(wanted->id);
  }
}

bool BinaryFetcher::is_needed(uint32_t id) {
  const std::lock_guard lock(mutex_);
  return !has_ended_ && touched_.entries().contains(id);
}

bool BinaryFetcher::advance(const Wanted& wanted, binaries::BinaryFinder& finder) {
  std::unique_lock transfer(link_mutex_);
  if (!downloads_.contains(wanted.id)) {
    transfer.unlock();
    if (!finder.needs_boards_copy(wanted.binary)) return false;
    transfer.lock();
    if (wanted.binary.file_bytes > kMaxEarlyBytes - early_bytes_) return false;
    early_bytes_ += wanted.binary.file_bytes;
  }
  if (!is_needed(wanted.id)) return false;  // fetch() has had it meanwhile.
  Download& download = downloads_.try_emplace(wanted.id, Download{wanted.binary}).first->second;
  if (!fetch_piece(wanted.id, download)) return true;
  download.is_whole = true;
  if (finder.keep_boards_copy(wanted.binary, download.bytes)) std::string().swap(download.bytes);
  return false;
}

// Returns whether the file is whole.
bool BinaryFetcher::fetch_piece(uint32_t id, Download& download) {
  const uint64_t bytes_left = download.binary.file_bytes - download.bytes.size();
  binaries::FetchBuffer buffer(std::min<uint64_t>(bytes_left, pace_.piece_bytes()));
  std::ostream stream(&buffer);
  stream.exceptions(std::ios::badbit);
  const Clock::time_point asked_at = Clock::now();
  relay_->fetch(request_for(id, download.bytes.size(), pace_.piece_bytes()), stream);
  const Clock::time_point now = Clock::now();
  const std::string piece = buffer.take();
  download.bytes.reserve(download.binary.file_bytes);
  download.bytes += piece;

  const auto took = std::chrono::duration_cast<FetchPace::Duration>(now - asked_at);
  const std::lock_guard lock(mutex_);
  rests_until_ = std::max(rests_until_, now + pace_.rest_after(piece.size(), took));
  fetched_bytes_[id] = download.bytes.size();
  return piece.size() == bytes_left;
}

void BinaryFetcher::fetch(uint32_t binary_id, std::ostream& out) {
  const std::lock_guard transfer(link_mutex_);
  {
    const std::lock_guard lock(mutex_);
    touched_.forget(binary_id);
  }
  Download& download = downloads_[binary_id];
  if (download.is_whole && download.bytes.empty() && paths_.cache) {
    // It was cached just after the caller had looked there.
    binaries::BinaryCache cache(*paths_.cache);
    cache.use_board(paths_.board_id);
    if (const auto file = cache.load(download.binary)) {
      out << file->image().substr(0, download.binary.file_bytes);
      return;
    }
    download.is_whole = false;
  }
  out << download.bytes;
  if (download.is_whole) return;
  const uint64_t offset = download.bytes.size();
  downloads_.erase(binary_id);
  relay_->fetch(request_for(binary_id, offset), out);
}

std::optional<std::string> BinaryFetcher::cache_warning() {
  const std::lock_guard lock(mutex_);
  if (!cache_failure_) return std::nullopt;
  return *cache_failure_ +
         "; this profile is not affected, but annotate will need them from -s or --sysroot, and "
         "the next recording will fetch them again; XDG_CACHE_HOME moves the cache";
}

}  // namespace flame::host::fetching
