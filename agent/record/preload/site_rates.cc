#include "agent/record/preload/site_rates.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "common/base/nanoseconds.h"

namespace flame::agent::preload {
namespace {

constexpr std::array<uint64_t, 2> kAgesNs = {200 * base::kNsPerMs, 2 * base::kNsPerSecond};
constexpr std::array<uint32_t, 2> kShareShifts = {2, 5};
constexpr uint64_t kShortestFavourNs = 10 * base::kNsPerSecond;
constexpr float kCostOfSkipped = 1.0F / 8;
constexpr float kShareOfFreed = 0.5;
constexpr float kFadingSeconds = 0.5;
constexpr size_t kMostWatched = 2048;
// A shift changes once the balance is off by this much.
constexpr float kWindowSeconds = 0.25;
constexpr float kFewestSamplesInWindow = 12;

uint32_t lowered(uint32_t shift, uint32_t steps) {
  return shift >= heap_library::kSmallestShift + steps ? shift - steps : 0;
}

uint32_t raised(uint32_t shift, uint32_t steps) {
  return std::clamp(shift + steps, heap_library::kSmallestShift, heap_library::kLargestShift);
}

}  // namespace

SiteRates::SiteRates(std::span<heap_library::Site, heap_library::kSites> shared) : shared_(shared) {
  for (size_t site = 0; site < shared.size(); ++site) {
    rates_[site].shift = heap_library::load(shared[site].shift);
    rates_[site].is_used = rates_[site].shift != 0;
  }
}

double SiteRates::on_sample(const heap_library::BlockSample& sample, bool is_live,
                            uint64_t time_ns) {
  Rate& rate = rates_[sample.site];
  rate.is_used = true;
  rate.sample_cost = static_cast<float>(heap_library::kSampleCostBytes + sample.stack_bytes);
  const double chance = is_live ? 1 : rate.freed_chance;
  const bool is_kept = chance == 1 || ::erand48(random_.data()) < chance;
  const float cost = rate.sample_cost * (is_kept ? 1 : kCostOfSkipped);
  rate.balance -= cost;
  rate.spent += cost;
  rate.recent += cost;
  if (!is_live) rate.freed_cost += rate.sample_cost;
  const bool is_settled = rate.lasts_until_ns.back() > time_ns + kShortestFavourNs / 2;
  watched_slots_.erase(sample.slot);
  if (is_live && !is_settled && watched_.front().size() < kMostWatched) {
    watched_.front().push_back({time_ns, sample.slot, sample.site});
    watched_slots_[sample.slot] = time_ns;
  }
  return is_kept ? 1 / chance : 0;
}

void SiteRates::check_ages(uint64_t time_ns, const IsInUse& is_in_use) {
  // A rare leak is seldom confirmed, so a long recording remembers it for longer.
  const uint64_t until_ns = time_ns + std::max(kShortestFavourNs, (time_ns - start_ns_) / 2);
  for (size_t age = 0; age < kAges; ++age) {
    auto& blocks = watched_[age];
    for (; !blocks.empty() && blocks.front().time_ns + kAgesNs[age] <= time_ns;
         blocks.pop_front()) {
      const Watched& watched = blocks.front();
      const auto slot = watched_slots_.find(watched.slot);
      if (slot == watched_slots_.end() || slot->second != watched.time_ns) continue;
      const bool is_live = is_in_use(watched.slot);
      if (is_live) rates_[watched.site].lasts_until_ns[age] = until_ns;
      if (is_live && age + 1 < kAges && watched_[age + 1].size() < kMostWatched) {
        watched_[age + 1].push_back(watched);
      } else {
        watched_slots_.erase(slot);
      }
    }
  }
}

void SiteRates::report(double site_bytes_per_second, uint64_t passed_ns,
                       SamplingBudget::Spending& to) const {
  const double share_bytes =
      site_bytes_per_second * static_cast<double>(passed_ns) / base::kNsPerSecond;
  for (size_t site = 0; site < rates_.size(); ++site) {
    const Rate& rate = rates_[site];
    if (!rate.is_used) continue;
    const double bytes = rate.recent;
    const double shares = 1 << rate.share_shift;
    // A site that takes every block leaves the rest of its share to the others.
    const bool is_sated = heap_library::load(shared_[site].shift) <= heap_library::kSmallestShift;
    to.credit_bytes += bytes;
    to.shares += is_sated ? std::min(shares, bytes / share_bytes) : shares;
  }
}

void SiteRates::update(double site_bytes_per_second, uint64_t time_ns, const IsInUse& is_in_use) {
  if (start_ns_ == 0) updated_ns_ = start_ns_ = time_ns;
  const float seconds =
      static_cast<float>(time_ns - std::exchange(updated_ns_, time_ns)) / base::kNsPerSecond;
  check_ages(time_ns, is_in_use);
  for (size_t site = 0; site < rates_.size(); ++site) {
    if (!rates_[site].is_used) continue;
    update_site(site, static_cast<float>(site_bytes_per_second), seconds, time_ns);
  }
}

void SiteRates::update_site(size_t site, float bytes_per_second, float seconds, uint64_t time_ns) {
  Rate& rate = rates_[site];
  uint32_t share_shift = 0;
  for (size_t age = 0; age < kAges; ++age) {
    if (rate.lasts_until_ns[age] > time_ns) share_shift = kShareShifts[age];
  }
  const float allowed_for_freed = bytes_per_second * kShareOfFreed * kFadingSeconds;
  bytes_per_second *= static_cast<float>(1 << share_shift);
  rate.balance += bytes_per_second * seconds;
  const float least_window = rate.sample_cost * kFewestSamplesInWindow;
  const float window = std::max(bytes_per_second * kWindowSeconds, least_window);

  uint32_t shift = std::min(heap_library::load(shared_[site].shift), heap_library::kLargestShift);
  const bool is_off = std::abs(rate.balance) > window;
  const float overspending =
      std::exchange(rate.recent, 0) / std::max(bytes_per_second * seconds, least_window);
  if (overspending >= 2) {
    shift = raised(shift, std::ilogb(overspending));
  } else if (share_shift > rate.share_shift) {
    shift = lowered(shift, share_shift - rate.share_shift);
  } else if (is_off && shift == rate.shift) {  // Otherwise the library has raised it.
    shift = rate.balance > 0 ? lowered(shift, rate.spent < window / 4 ? 2 : 1) : raised(shift, 1);
  }
  // A site that is idle and takes every block needs no more care.
  if (is_off && shift == 0 && rate.spent == 0) rate.is_used = false;
  if (is_off || shift != rate.shift) rate.balance = rate.spent = 0;
  rate.share_shift = share_shift;
  // At a higher shift fewer come, so more of them must be kept.
  const int steps = std::min(static_cast<int>(rate.shift) - static_cast<int>(shift), 2);
  rate.freed_cost =
      std::ldexp(rate.freed_cost, steps) * kFadingSeconds / (kFadingSeconds + seconds);
  rate.freed_chance = allowed_for_freed / std::max(rate.freed_cost, allowed_for_freed);
  heap_library::store(shared_[site].shift, rate.shift = shift);
  heap_library::store(shared_[site].credit, static_cast<int32_t>(3 * window / kCostOfSkipped));
}

}  // namespace flame::agent::preload
