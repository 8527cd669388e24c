#pragma once

#include <array>
#include <deque>
#include <functional>
#include <span>
#include <unordered_map>

#include "agent/heap_library/shared_heap.h"
#include "agent/record/preload/sampling_budget.h"

namespace flame::agent::preload {

// Sets the shift of each of a process's sites, so that it spends its share of the budget. A site
// whose blocks last gets a larger share, since those are what the heap and its leaks are made of.
class SiteRates {
 public:
  using IsInUse = std::function<bool(size_t slot)>;

  explicit SiteRates(std::span<heap_library::Site, heap_library::kSites> shared);

  // Returns how many samples this one is to stand for, or 0 to skip it. Only a freed block is ever
  // skipped. That spares most of its cost, so a site that seldom leaks can be sampled more often.
  double on_sample(const heap_library::BlockSample& sample, bool is_live, uint64_t time_ns);
  // Adds its credit and shares. Call it ahead of each update, with the rate so far.
  void report(double site_bytes_per_second, uint64_t passed_ns, SamplingBudget::Spending& to) const;
  void update(double site_bytes_per_second, uint64_t time_ns, const IsInUse& is_in_use);

 private:
  static constexpr size_t kAges = 2;

  struct Rate {
    float balance = 0;
    float spent = 0;   // Since the balance was last 0.
    float recent = 0;  // Spent since the last update.
    float sample_cost = heap_library::kSampleCostBytes;
    float freed_cost = 0;  // Of its recent freed samples, were they all kept. It fades.
    float freed_chance = 1;
    uint32_t shift = 0;
    uint32_t share_shift = 0;
    // Until when it counts as having blocks of each age.
    std::array<uint64_t, kAges> lasts_until_ns{};
    bool is_used = false;
  };
  struct Watched {
    uint64_t time_ns;
    uint16_t slot;
    uint8_t site;
  };

  void check_ages(uint64_t time_ns, const IsInUse& is_in_use);
  void update_site(size_t site, float bytes_per_second, float seconds, uint64_t time_ns);

  std::span<heap_library::Site, heap_library::kSites> shared_;
  std::array<Rate, heap_library::kSites> rates_;
  std::array<std::deque<Watched>, kAges> watched_;
  std::unordered_map<uint16_t, uint64_t> watched_slots_;  // The time of the block that is there.
  std::array<unsigned short, 3> random_{1, 2, 3};
  uint64_t start_ns_ = 0;
  uint64_t updated_ns_ = 0;
};

}  // namespace flame::agent::preload
