#pragma once

#include <vector>

#include "host/profiling/diff/diff.h"

namespace flame::host::diff {

// Calls visit(run, function, depth) for each box that has no caller of its own function, so that
// recursion counts once.
template <typename Visit>
void visit_outermost(const Diff& diff, const Visit& visit) {
  std::vector<views::FunctionId> path;
  std::vector<uint32_t> times_on_path(diff.functions.size());
  for (uint32_t index = 0; index < diff.runs.size(); ++index) {
    const DiffRun& run = diff.runs[index];
    for (; path.size() > run.depth; path.pop_back()) --times_on_path[path.back()];
    for (uint32_t node = run.first; node <= run.last; ++node) {
      const views::FunctionId id = path.emplace_back(diff.function_of_node[node]);
      if (++times_on_path[id] == 1) visit(index, id, static_cast<uint32_t>(path.size()));
    }
  }
}

template <typename Amount>
struct Sums {
  Amount self{};
  Amount total{};
};

// By function, from each run's own amount. The first function's total is the whole.
template <typename Amount>
std::vector<Sums<Amount>> sum_by_function(const Diff& diff, std::vector<Amount> of_run) {
  std::vector<Sums<Amount>> sums(diff.functions.size());
  for (size_t i = 0; i < of_run.size(); ++i) sums[diff.runs[i].id].self += of_run[i];
  for (size_t i = of_run.size() - 1; i > 0; --i) of_run[diff.runs[i].parent] += of_run[i];
  visit_outermost(diff, [&](uint32_t run, views::FunctionId id, uint32_t /*depth*/) {
    sums[id].total += of_run[run];
  });
  return sums;
}

}  // namespace flame::host::diff
