#include "host/profiling/page/summed_rows.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <limits>
#include <numeric>
#include <tuple>
#include <utility>

#include "host/profiling/page/unusual_seconds.h"

namespace flame::host::page {
namespace {

constexpr uint64_t kShortestSliceNs = 100 * base::kNsPerMs;
constexpr uint64_t kFewSteps = 12;
constexpr size_t kAnyNumber = std::numeric_limits<size_t>::max();

// Round lengths, so that the heat map's cells do not cut through them.
uint64_t next_length_ns(uint64_t length_ns) {
  constexpr uint64_t kTenths[] = {2,   5,    10,   20,   50,     100,   300,
                                  600, 1200, 3000, 6000, 12'000, 18'000};
  const auto* next = std::ranges::upper_bound(kTenths, length_ns / kShortestSliceNs);
  return next == std::end(kTenths) ? 2 * length_ns : *next * kShortestSliceNs;
}

class RowSummer {
 public:
  RowSummer(const model::Profile& profile, const model::Measure& measure, size_t most_kept_rows)
      : measure_(measure), thread_count_(profile.threads.size()), by_time_(measure.size()) {
    std::iota(by_time_.begin(), by_time_.end(), 0);
    if (!std::ranges::is_sorted(measure.time_ns)) {
      std::ranges::stable_sort(by_time_, {}, [&](uint32_t row) { return measure.time_ns[row]; });
    }
    seconds_ = classify_seconds(profile, measure, by_time_, most_kept_rows);
    number_keys();
  }

  uint64_t first_ns() const { return measure_.time_ns[by_time_.front()]; }
  uint64_t last_ns() const { return measure_.time_ns[by_time_.back()]; }

  // The rows and their groups. False if they would be more than `most`.
  bool make_rows(SummedRows& summed, size_t most) {
    summed = {.step_ns = summed.step_ns};
    groups_.clear();
    std::vector<const Second*> by_pool;
    for (const Second& second : seconds_) {
      if (!second.is_kept) {
        by_pool.push_back(&second);
        continue;
      }
      for (const uint32_t row : second.rows) summed.rows.add(measure_.row_at(row));
      ++summed.kept_seconds;
    }
    summed.group.resize(summed.rows.size(), SummedRows::kNotSummed);
    const auto pool = [&](const Second* second) { return pool_of(*second, summed.step_ns); };
    std::ranges::stable_sort(by_pool, {}, pool);
    Tally tally(keys_.size());
    for (auto first = by_pool.begin(); first != by_pool.end();) {
      const auto end = std::ranges::upper_bound(first, by_pool.end(), pool(*first), {}, pool);
      for (const Second* second : std::span(first, end)) {
        for (const uint32_t row : second->rows) tally.add(key_of_row_[row], measure_.weight[row]);
      }
      const uint64_t time_ns = measure_.time_ns[(*first)->rows.front()];
      tally.drain([&](uint32_t key, uint64_t weight) {
        const auto [thread, cpu, stack] = keys_[key];
        const auto group = groups_.try_emplace({pool(*first), thread}, groups_.size() + 1).first;
        summed.rows.add({time_ns, thread, cpu, stack, weight});
        summed.group.push_back(group->second);
      });
      if (summed.rows.size() > most) return false;
      first = end;
    }
    return true;
  }

  // After the rows. False if they would be more than `most`.
  bool make_slices(SummedRows& summed, size_t most) const {
    summed.slices.clear();
    Tally tally(thread_count_);
    SummedRows::Slice open;
    Pool open_pool;
    const auto close = [&] {
      tally.drain([&](model::ThreadId thread, uint64_t weight) {
        summed.slices.push_back(
            {open.first_ns, open.last_ns, groups_.at({open_pool, thread}), weight});
      });
    };
    // A slice never reaches into a second that is kept, or that belongs to other groups.
    const uint64_t piece_ns = std::min<uint64_t>(summed.slice_ns, base::kNsPerSecond);
    for (const Second& second : seconds_) {
      const Pool pool = pool_of(second, summed.step_ns);
      if (second.is_kept || pool != open_pool) close();
      if (second.is_kept) continue;
      open_pool = pool;
      for (const uint32_t row : second.rows) {
        const uint64_t time_ns = measure_.time_ns[row];
        if (tally.empty() || time_ns > open.last_ns) {
          const uint64_t start_ns = time_ns - time_ns % piece_ns;
          if (time_ns / summed.slice_ns != open.first_ns / summed.slice_ns) close();
          if (tally.empty()) open.first_ns = std::max(start_ns, first_ns());
          open.last_ns = start_ns + std::min(piece_ns - 1, last_ns() - start_ns);
        }
        tally.add(measure_.thread[row], measure_.weight[row]);
      }
      if (summed.slices.size() > most) return false;
    }
    close();
    return true;
  }

 private:
  using Key = std::tuple<model::ThreadId, uint32_t, model::StackId>;  // The second is the CPU.
  using Pool = std::pair<uint64_t, int64_t>;  // A step, and its seconds' excess or -1.

  // Weights by id, at a cost that follows the ids that have any.
  class Tally {
   public:
    explicit Tally(size_t size) : weights_(size), has_(size) {}

    bool empty() const { return ids_.empty(); }

    void add(uint32_t id, uint64_t weight) {
      if (!has_[id]) ids_.push_back(id);
      has_[id] = true;
      weights_[id] += weight;
    }

    // In order of id, which compresses best.
    void drain(const auto& take) {
      std::ranges::sort(ids_);
      for (const uint32_t id : ids_) {
        take(id, std::exchange(weights_[id], 0));
        has_[id] = false;
      }
      ids_.clear();
    }

   private:
    std::vector<uint64_t> weights_;
    std::vector<bool> has_;
    std::vector<uint32_t> ids_;
  };

  static Pool pool_of(const Second& second, uint64_t step_ns) {
    return {second.start_ns / step_ns, second.excess ? int64_t{*second.excess} : -1};
  }

  // In the keys' own order, so that a thread's sums lie together.
  void number_keys() {
    boost::unordered_flat_map<Key, uint32_t> ids;
    key_of_row_.reserve(measure_.size());
    for (size_t row = 0; row < measure_.size(); ++row) {
      const Key key{measure_.thread[row], measure_.cpu[row], measure_.stack[row]};
      const auto [place, is_new] = ids.try_emplace(key, keys_.size());
      if (is_new) keys_.push_back(key);
      key_of_row_.push_back(place->second);
    }
    std::ranges::sort(keys_);
    std::vector<uint32_t> ranks(keys_.size());
    for (uint32_t rank = 0; rank < keys_.size(); ++rank) ranks[ids[keys_[rank]]] = rank;
    for (uint32_t& key : key_of_row_) key = ranks[key];
  }

  const model::Measure& measure_;
  size_t thread_count_;
  std::vector<uint32_t> by_time_;
  std::vector<Second> seconds_;
  std::vector<Key> keys_;
  std::vector<uint32_t> key_of_row_;
  boost::unordered_flat_map<std::pair<Pool, model::ThreadId>, uint32_t> groups_;
};

}  // namespace

std::optional<SummedRows> sum_rows(const model::Profile& profile, const model::Measure& measure,
                                   size_t most_rows) {
  if (measure.size() <= most_rows || measure.has_duration()) return std::nullopt;
  RowSummer summer(profile, measure, most_rows / 4);
  const uint64_t length_ns = summer.last_ns() - summer.first_ns();
  if (length_ns < base::kNsPerSecond) return std::nullopt;

  SummedRows summed{.step_ns = base::kNsPerSecond};
  // Very long steps say little about time, and are worth avoiding even with a larger page.
  const auto most_in_steps = [&] {
    if (summed.step_ns > length_ns / 2) return kAnyNumber;
    return summed.step_ns >= length_ns / kFewSteps ? 2 * most_rows : most_rows;
  };
  while (!summer.make_rows(summed, most_in_steps())) {
    summed.step_ns = next_length_ns(summed.step_ns);
  }
  if (summed.rows.size() > std::max(most_rows, measure.size() / 4 * 3)) return std::nullopt;

  // A slice costs the page far less than a row.
  const size_t most_slices = most_rows + most_rows / 2;
  summed.slice_ns = kShortestSliceNs;
  while (!summer.make_slices(summed, summed.slice_ns < summed.step_ns ? most_slices : kAnyNumber)) {
    summed.slice_ns = next_length_ns(summed.slice_ns);
  }
  return summed;
}

}  // namespace flame::host::page
