#include "host/profiling/top/recent_samples.h"

#include <fmt/format.h>

#include <cmath>

#include "common/base/error.h"
#include "common/wire/packet.h"
#include "host/support/units.h"

namespace flame::host::top {
namespace {

using namespace std::chrono_literals;

// Packets cannot be dropped, since later ones depend on their mappings, and the link cannot wait,
// since the analysis may be waiting for a binary that comes over it.
constexpr size_t kMaxQueuedBytes = size_t{256} << 20;
constexpr auto kLagWorthSaying = 3s;

model::Profile after(model::Profile profile, uint64_t forgotten_ns) {
  model::Origin& origin = profile.origin;
  origin.duration_ns -= forgotten_ns;
  if (origin.start_unix_s) *origin.start_unix_s += std::llround(base::to_seconds(forgotten_ns));
  return profile;
}

}  // namespace

RecentSamples::RecentSamples(flame_file::RecordingAnalyzer& analyzer, link::FetchRelay& relay,
                             std::chrono::milliseconds window)
    : window_(window), analysis_([this] { return next_piece(); }, analyzer, relay) {
  add(wire::preamble());
}

void RecentSamples::add(std::string_view packet) {
  {
    const std::lock_guard lock(queue_mutex_);
    if (queued_bytes_ > kMaxQueuedBytes) {
      throw base::Error("samples come faster than this workstation can symbolize them; lower -F");
    }
    queue_.push_back({Clock::now(), std::string(packet)});
    queued_bytes_ += packet.size();
  }
  analysis_.on_growth();
}

std::string RecentSamples::next_piece() {
  const std::lock_guard lock(queue_mutex_);
  if (queue_.empty()) return "";
  std::string piece = std::move(queue_.front().bytes);
  queue_.pop_front();
  queued_bytes_ -= piece.size();
  return piece;
}

std::chrono::seconds RecentSamples::lag() {
  const std::lock_guard lock(queue_mutex_);
  if (queue_.empty()) return 0s;
  return std::chrono::floor<std::chrono::seconds>(Clock::now() - queue_.front().arrived_at);
}

void RecentSamples::forget_older_than(Clock::duration age) {
  for (; !marks_.empty() && Clock::now() - marks_.front().at >= age; marks_.pop_front()) {
    forgotten_ns_ = marks_.front().recorded_ns;
  }
  analysis_.forget_through(forgotten_ns_);
}

std::optional<model::Profile> RecentSamples::latest() {
  forget_older_than(window_);
  const live::LiveAnalysis::Snapshot snapshot = analysis_.snapshot();
  if (snapshot.failure) std::rethrow_exception(snapshot.failure);
  if (snapshot.version == version_ || snapshot.profile->measures.empty()) return std::nullopt;
  version_ = snapshot.version;
  marks_.push_back({Clock::now(), snapshot.profile->origin.duration_ns});

  model::Profile profile = after(*snapshot.profile, snapshot.forgotten_ns);
  if (const std::chrono::seconds behind = lag(); behind >= kLagWorthSaying) {
    profile.warnings.insert(
        profile.warnings.begin(),
        {"behind", fmt::format("the list is {} behind the board; if that lasts, lower -F",
                               support::seconds_text(behind.count(), 0))});
  }
  return profile;
}

void RecentSamples::zero() {
  forget_older_than(0s);
}

model::Profile RecentSamples::finish() {
  forget_older_than(window_);
  return after(*analysis_.finish(), forgotten_ns_);
}

}  // namespace flame::host::top
