#include "agent/record/off_cpu/cpu_history.h"

#include <algorithm>
#include <functional>

#include "common/base/nanoseconds.h"

namespace flame::agent::off_cpu {
namespace {

// From one thread's last record to the next one's first, on a slow board.
constexpr uint64_t kLongestSwitchNs = 50 * base::kNsPerUs;
constexpr size_t kMostSteps = 50'000;
// Even after those, so that a hog is named however many threads are waiting.
constexpr size_t kFreeSteps = 16;
constexpr size_t kMostShares = 6;
// A smaller part of the largest share explains nothing.
constexpr uint64_t kSmallestShareIsOneIn = 100;

template <typename Shares>
std::vector<CpuHistory::Share> largest_of(const Shares& shares) {
  std::vector<CpuHistory::Share> largest;
  largest.reserve(shares.size());
  for (const auto& [tid, share] : shares) largest.push_back(share);
  std::ranges::sort(largest, std::greater{}, &CpuHistory::Share::duration_ns);
  while (largest.size() > kMostShares ||
         (!largest.empty() &&
          largest.back().duration_ns < largest.front().duration_ns / kSmallestShareIsOneIn)) {
    largest.pop_back();
  }
  return largest;
}

}  // namespace

std::deque<CpuHistory::Turn>& CpuHistory::turns_of(uint32_t cpu) {
  std::deque<Turn>& turns = turns_[cpu];
  if (turns.empty()) turns.emplace_back();
  return turns;
}

void CpuHistory::begin_turn(uint32_t cpu, uint64_t time_ns, std::optional<Task> task) {
  std::deque<Turn>& turns = turns_of(cpu);
  const Task next = task && task->tid != kNobodyKnown.tid ? *task : kNobodyKnown;
  Turn& last = turns.back();
  if (last.task == next) return;
  if (last.task == kNobodyKnown && time_ns < last.since_ns + kLongestSwitchNs) {
    last.task = next;
    return;
  }
  turns.push_back({std::max(time_ns, last.since_ns), next});
  if (turns.size() > kMostTurns) turns.pop_front();
}

void CpuHistory::name_turn(uint32_t cpu, Task task) {
  Turn& last = turns_of(cpu).back();
  if (last.task == kNobodyKnown && task.tid != kNobodyKnown.tid) last.task = task;
}

void CpuHistory::forget(uint64_t time_ns) {
  for (auto& [cpu, turns] : turns_) turns.assign(1, {time_ns});
}

void CpuHistory::allow_more_work() {
  steps_taken_ = 0;
}

void CpuHistory::add_shares(uint32_t tid, Stay stay, uint64_t end_ns, bool stops_at_pause,
                            Shares& shares) {
  const std::deque<Turn>& turns = turns_of(stay.cpu);
  auto turn = std::ranges::lower_bound(turns, end_ns, {}, &Turn::since_ns);
  for (size_t steps = 0; turn != turns.begin() && end_ns > stay.since_ns; ++steps) {
    if (steps >= kFreeSteps && ++steps_taken_ > kMostSteps) return;
    --turn;
    const uint64_t from_ns = std::max(turn->since_ns, stay.since_ns);
    const bool is_known = turn->task != kNobodyKnown;
    const bool is_pause = is_known ? turn->task.tid == 0 : end_ns - from_ns >= kLongestSwitchNs;
    if (stops_at_pause && is_pause) return;
    if (is_known && turn->task.tid != tid) {
      Share& share = shares[turn->task.tid];
      share = {turn->task, share.duration_ns + end_ns - from_ns};
    }
    end_ns = from_ns;
  }
}

std::vector<CpuHistory::Share> CpuHistory::ran_during(uint32_t tid, std::span<const Stay> stays,
                                                      uint64_t end_ns) {
  Shares shares;
  for (auto stay = stays.rbegin(); stay != stays.rend(); end_ns = stay++->since_ns) {
    add_shares(tid, *stay, end_ns, /*stops_at_pause=*/false, shares);
  }
  return largest_of(shares);
}

std::vector<CpuHistory::Share> CpuHistory::ran_up_to(uint32_t tid, Stay stay, uint64_t end_ns) {
  Shares shares;
  add_shares(tid, stay, end_ns, /*stops_at_pause=*/true, shares);
  return largest_of(shares);
}

}  // namespace flame::agent::off_cpu
