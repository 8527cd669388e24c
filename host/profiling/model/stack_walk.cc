#include "host/profiling/model/stack_walk.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <tuple>
#include <utility>

namespace flame::host::model {
namespace {

// For each stack, the place in a preorder that follows all its callees.
std::vector<uint32_t> subtree_ends(const std::vector<StackNode>& stacks) {
  std::vector<uint32_t> ends(stacks.size(), 1);  // At first, each subtree's size.
  for (size_t id = stacks.size() - 1; id > 0; --id) ends[stacks[id].parent] += ends[id];
  ends[kEmptyStack] = 1;
  for (size_t id = 1; id < stacks.size(); ++id) {
    uint32_t& next_free = ends[stacks[id].parent];
    const uint32_t size = std::exchange(ends[id], next_free + 1);
    next_free += size;
  }
  return ends;
}

}  // namespace

std::vector<WeightedStack> distinct_stacks(const Profile& profile, const Measure& measure,
                                           std::span<const uint32_t> group_of_thread) {
  std::vector<WeightedStack> stacks;
  boost::unordered_flat_map<uint64_t, uint32_t> places;
  for (size_t row = 0; row < measure.size(); ++row) {
    if (measure.weight[row] == 0) continue;
    const uint32_t group = group_of_thread.empty() ? 0 : group_of_thread[measure.thread[row]];
    const StackId stack = measure.stack[row];
    const auto [place, added] = places.try_emplace(uint64_t{group} << 32 | stack, stacks.size());
    if (added) stacks.push_back({group, stack});
    stacks[place->second].weight += measure.weight[row];
  }
  const std::vector<uint32_t> ends = subtree_ends(profile.stacks);
  std::ranges::sort(stacks, {}, [&](const WeightedStack& each) {
    return std::tuple(each.group, ends[each.stack], ~each.stack);
  });
  return stacks;
}

}  // namespace flame::host::model
