#include "host/profiling/page/unusual_seconds.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace flame::host::page {
namespace {

constexpr uint64_t kHourNs = 3600 * base::kNsPerSecond;
// Chance gives a surprise of S about once in e^S tries, and a day has some 10^8.
constexpr double kLeastSurprise = 20;
// Each needs sums of its own.
constexpr size_t kMostExcessesPerHour = 7;

// The samples in and below each stack, at a cost that follows the stacks that have any.
class StackTotals {
 public:
  StackTotals(const model::Profile& profile, const model::Measure& measure)
      : nodes_(profile.stacks),
        measure_(measure),
        samples_per_weight_(static_cast<double>(measure.size()) /
                            std::max<uint64_t>(model::total_weight(measure), 1)),
        totals_(nodes_.size(), kUnseen) {}

  void count(std::span<const Second> seconds) {
    for (const model::StackId stack : stacks_) totals_[stack] = kUnseen;
    stacks_ = {model::kEmptyStack};
    totals_[model::kEmptyStack] = 0;
    for (const Second& second : seconds) {
      for (const uint32_t row : second.rows) add(measure_.stack[row], measure_.weight[row]);
    }
    for (size_t i = stacks_.size() - 1; i > 0; --i) {
      totals_[nodes_[stacks_[i]].parent] += totals_[stacks_[i]];
    }
  }

  const std::vector<model::StackId>& stacks() const { return stacks_; }
  double of(model::StackId stack) const { return totals_[stack]; }

 private:
  static constexpr double kUnseen = -1;

  void add(model::StackId leaf, uint64_t weight) {
    const auto known = std::ssize(stacks_);
    for (model::StackId stack = leaf; totals_[stack] == kUnseen; stack = nodes_[stack].parent) {
      totals_[stack] = 0;
      stacks_.push_back(stack);
    }
    std::reverse(stacks_.begin() + known, stacks_.end());
    totals_[leaf] += weight * samples_per_weight_;
  }

  const std::vector<model::StackNode>& nodes_;
  const model::Measure& measure_;
  double samples_per_weight_;
  std::vector<double> totals_;
  std::vector<model::StackId> stacks_;  // Each after its parent.
};

struct UnusualSecond {
  Second* second = nullptr;
  model::StackId excess = model::kEmptyStack;
  double surprise = kLeastSurprise;
};

// The surprise is half of Poisson's deviance.
std::optional<UnusualSecond> find_excess(Second& second, const StackTotals& own,
                                         const StackTotals& around, size_t seconds_around) {
  UnusualSecond found;
  const double most_per_sample = std::log(seconds_around);
  for (const model::StackId stack : own.stacks()) {
    const double samples = own.of(stack);
    if (samples * most_per_sample <= found.surprise) continue;
    const double usual = around.of(stack) / seconds_around;
    if (samples <= usual) continue;
    const double surprise = samples * std::log(samples / usual) - samples + usual;
    if (surprise > found.surprise) found = {&second, stack, surprise};
  }
  return found.second ? std::optional(found) : std::nullopt;
}

// Marks the hour's most frequent excesses. A surprise is shared among the seconds that have the
// same one, so that a long or a regular job leaves room to keep a single spike.
void mark_excesses(std::span<UnusualSecond> of_hour) {
  std::map<model::StackId, size_t> counts;
  for (const UnusualSecond& each : of_hour) ++counts[each.excess];
  std::vector<model::StackId> frequent;
  frequent.reserve(counts.size());
  for (const auto& [stack, count] : counts) frequent.push_back(stack);
  std::ranges::stable_sort(frequent, std::greater{},
                           [&](model::StackId stack) { return counts[stack]; });
  frequent.resize(std::min(frequent.size(), kMostExcessesPerHour));
  for (UnusualSecond& each : of_hour) {
    each.surprise /= counts[each.excess];
    if (std::ranges::count(frequent, each.excess) > 0) each.second->excess = each.excess;
  }
}

std::vector<Second> split_into_seconds(const model::Measure& measure,
                                       std::span<const uint32_t> rows) {
  std::vector<Second> seconds;
  const auto second_of = [&](uint32_t row) { return measure.time_ns[row] / base::kNsPerSecond; };
  while (!rows.empty()) {
    const uint64_t second = second_of(rows.front());
    const size_t size = std::ranges::upper_bound(rows, second, {}, second_of) - rows.begin();
    seconds.push_back({.start_ns = second * base::kNsPerSecond, .rows = rows.first(size)});
    rows = rows.subspan(size);
  }
  return seconds;
}

}  // namespace

std::vector<Second> classify_seconds(const model::Profile& profile, const model::Measure& measure,
                                     std::span<const uint32_t> by_time, size_t most_kept_rows) {
  std::vector<Second> seconds = split_into_seconds(measure, by_time);
  StackTotals of_hour(profile, measure);
  StackTotals of_second = of_hour;
  StackTotals of_all = of_hour;
  of_all.count(seconds);
  std::vector<UnusualSecond> unusual;
  const auto hour_of = [](const Second& second) { return second.start_ns / kHourNs; };
  for (auto first = seconds.begin(); first != seconds.end();) {
    const auto end = std::ranges::upper_bound(first, seconds.end(), hour_of(*first), {}, hour_of);
    const std::span<Second> hour(first, end);
    const size_t earlier = unusual.size();
    of_hour.count(hour);
    for (Second& second : hour) {
      of_second.count({&second, 1});
      if (const auto found = find_excess(second, of_second, of_hour, hour.size())) {
        unusual.push_back(*found);
      } else if (const auto lasting = find_excess(second, of_second, of_all, seconds.size())) {
        // A job that fills most of its hour is no spike, and only needs sums of its own.
        unusual.push_back({&second, lasting->excess, 0});
      }
    }
    mark_excesses(std::span(unusual).subspan(earlier));
    first = end;
  }
  std::ranges::stable_sort(unusual, std::greater{}, &UnusualSecond::surprise);
  for (const UnusualSecond& each : unusual) {
    if (each.surprise == 0 || each.second->rows.size() > most_kept_rows) continue;
    most_kept_rows -= each.second->rows.size();
    each.second->is_kept = true;
  }
  return seconds;
}

}  // namespace flame::host::page
