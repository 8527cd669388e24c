#include "host/profiling/import/gmon/estimate.h"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <cmath>
#include <map>
#include <numeric>
#include <string>

#include "common/base/error.h"

namespace flame::host::gmon {
namespace {

constexpr size_t kNone = SIZE_MAX;

class Estimator {
 public:
  Estimator(size_t functions, const std::vector<Calls>& calls, uint64_t grain)
      : grain_(grain), callees_(functions), cycle_of_(functions), entrances_(functions) {
    boost::adjacency_list<> graph(functions);
    for (const Calls& arc : calls) {
      callees_[arc.caller].push_back(arc.callee);
      boost::add_edge(arc.caller, arc.callee, graph);
    }
    boost::strong_components(graph, cycle_of_.data());
    for (const Calls& arc : calls) {
      if (cycle_of_[arc.caller] == cycle_of_[arc.callee]) continue;
      entrances_[cycle_of_[arc.callee]].push_back({arc});
    }
  }

  void trace(size_t leaf, uint64_t weight, const OnStack& on_stack) {
    std::vector<size_t> stack;
    std::vector<Piece> pieces{{leaf, 0, leaf, weight}};
    while (!pieces.empty()) {
      const Piece piece = pieces.back();
      pieces.pop_back();
      stack.resize(piece.depth);
      if (!stack.empty()) climb_cycle(stack, piece.entered_at);
      stack.push_back(piece.function);
      std::vector<Entrance>& entrances = entrances_[cycle_of_[piece.function]];
      if (entrances.empty()) {
        spend(stack.size());
        on_stack(stack, piece.weight);
      } else {
        share_out(piece.weight, entrances, stack.size(), pieces);
      }
    }
  }

 private:
  struct Entrance {
    Calls calls;
    double owed = 0;  // Carries what rounding withheld over to the next piece.
  };

  // Weight on its way to the root: `function` called `entered_at`, which led to the stack so far.
  struct Piece {
    size_t function;
    size_t depth;
    size_t entered_at;
    uint64_t weight;
  };

  void spend(uint64_t steps) {
    steps_ += steps;
    if (steps_ <= kMaxEstimateSteps) return;
    throw base::Error("its calls take over " + std::to_string(kMaxEstimateSteps) +
                      " steps to follow; read it with gprof");
  }

  // No piece is cut below the grain, since the paths through a graph are exponentially many.
  void share_out(uint64_t weight, std::vector<Entrance>& entrances, size_t depth,
                 std::vector<Piece>& pieces) const {
    double calls = 0;
    for (const Entrance& entrance : entrances) calls += entrance.calls.count;
    for (Entrance& entrance : entrances) entrance.owed += entrance.calls.count / calls * weight;
    while (weight > 0) {
      Entrance& next = *std::ranges::max_element(entrances, {}, &Entrance::owed);
      uint64_t part = std::max<uint64_t>(std::llround(std::max(next.owed, 0.0)), grain_);
      if (part + grain_ > weight) part = weight;
      pieces.push_back({next.calls.caller, depth, next.calls.callee, part});
      next.owed -= part;
      weight -= part;
    }
  }

  // Extends the stack to `entry`, which is in the cycle of its last function, by the shortest way.
  void climb_cycle(std::vector<size_t>& stack, size_t entry) {
    if (stack.back() == entry) return;
    std::map<size_t, size_t>& caller_of = ways_from_[entry];
    if (caller_of.empty()) {
      caller_of[entry] = kNone;
      std::vector<size_t> reached{entry};
      for (size_t next = 0; next < reached.size(); ++next) {
        const size_t caller = reached[next];
        for (const size_t callee : callees_[caller]) {
          if (cycle_of_[callee] != cycle_of_[entry]) continue;
          if (caller_of.try_emplace(callee, caller).second) reached.push_back(callee);
        }
      }
      spend(reached.size());
    }
    while (stack.back() != entry) stack.push_back(caller_of.at(stack.back()));
  }

  uint64_t grain_;
  uint64_t steps_ = 0;
  std::vector<std::vector<size_t>> callees_;
  std::vector<size_t> cycle_of_;  // A function outside every cycle has one of its own.
  std::vector<std::vector<Entrance>> entrances_;  // By cycle.
  std::map<size_t, std::map<size_t, size_t>> ways_from_;
};

}  // namespace

void estimate_stacks(const std::vector<uint64_t>& self_weights, const std::vector<Calls>& calls,
                     const OnStack& on_stack) {
  const uint64_t total = std::accumulate(self_weights.begin(), self_weights.end(), uint64_t{0});
  Estimator estimator(self_weights.size(), calls, total / kMaxEstimatedStacks + 1);
  for (size_t function = 0; function < self_weights.size(); ++function) {
    if (self_weights[function] > 0) estimator.trace(function, self_weights[function], on_stack);
  }
}

}  // namespace flame::host::gmon
