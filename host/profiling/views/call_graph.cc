#include "host/profiling/views/call_graph.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>

#include "common/base/error.h"
#include "host/profiling/model/shown_name.h"
#include "host/render/labels.h"
#include "host/support/text.h"

namespace flame::host::views {
namespace {

constexpr size_t kNamesOffered = 5;
constexpr size_t kOfferedNameColumns = 60;

struct ArcTally {
  model::WeightWhileEntered self;  // Of the callee's self weight.
  model::WeightWhileEntered total;
  uint64_t calls = 0;
};

// By caller and callee.
using ArcTallies = std::map<std::pair<FunctionId, FunctionId>, ArcTally>;

// For walk_stacks.
class ArcCounter {
 public:
  ArcCounter(const model::Profile& profile, const FunctionTable& table, ArcTallies& arcs)
      : frames_(profile.frames), table_(table), arcs_(arcs), self_so_far_(table.functions.size()) {}

  void begin(uint32_t /*group*/) {}

  void enter(model::FrameId frame) {
    const FunctionId id = table_.of_frame[frame];
    const Function& function = table_.functions[id];
    Step step{id, frames_[frame].wait_mechanism ? path_.back().takes_self : id};
    if (is_code(function.kind)) {
      const std::pair ends{path_.back().function, id};
      ArcTally*& arc = index_[ends];
      if (arc == nullptr) arc = &arcs_[ends];
      arc->self.enter(self_so_far_[id]);
      arc->total.enter(so_far_);
      step.entered_by = arc;
    }
    path_.push_back(step);
  }

  void leave(model::FrameId /*frame*/) {
    if (const Step& step = path_.back(); step.entered_by != nullptr) {
      step.entered_by->self.leave(self_so_far_[step.function]);
      step.entered_by->total.leave(so_far_);
    }
    path_.pop_back();
  }

  void add(const model::WeightedStack& stack) {
    so_far_ += stack.weight;
    self_so_far_[path_.back().takes_self] += stack.weight;
  }

 private:
  struct Step {
    FunctionId function;
    FunctionId takes_self;
    ArcTally* entered_by = nullptr;  // Null for [truncated].
  };

  const std::vector<model::Frame>& frames_;
  const FunctionTable& table_;
  ArcTallies& arcs_;
  boost::unordered_flat_map<std::pair<FunctionId, FunctionId>, ArcTally*> index_;  // For speed.
  std::vector<Step> path_{{table_.all, table_.all}};
  std::vector<uint64_t> self_so_far_;
  uint64_t so_far_ = 0;
};

// Among equal totals, callers come before their callees.
std::vector<FunctionId> by_total(const std::vector<CallGraph::Node>& nodes) {
  std::vector<FunctionId> order;
  for (FunctionId id = 0; id < nodes.size(); ++id) {
    if (is_listed(nodes[id].cost)) order.push_back(id);
  }
  std::ranges::stable_sort(order, {}, [&](FunctionId id) { return nodes[id].cost.least_depth; });
  std::ranges::stable_sort(order, std::greater{},
                           [&](FunctionId id) { return nodes[id].cost.total; });
  return order;
}

}  // namespace

CallGraph::CallGraph(const model::Profile& profile, const model::Measure& measure) {
  const FunctionTable table(profile);
  const std::vector<model::WeightedStack> stacks = model::distinct_stacks(profile, measure);
  std::vector<FunctionCost> costs = function_costs(profile, table, stacks);
  const CallCounts counts = add_calls(profile, table, costs);
  for (FunctionCost& cost : costs) nodes.push_back({std::move(cost)});
  nodes[table.all].cost.function.name = kNoCaller;

  order = by_total(nodes);
  for (size_t place = 0; place < order.size(); ++place) nodes[order[place]].index = place + 1;

  ArcTallies arcs;
  ArcCounter counter(profile, table, arcs);
  model::walk_stacks(profile, stacks, counter);
  for (const auto& [ends, count] : counts) {
    if (nodes[ends.first].index > 0 && nodes[ends.second].index > 0) arcs[ends].calls = count;
  }
  for (const auto& [ends, tally] : arcs) {
    const auto [caller, callee] = ends;
    nodes[callee].callers.push_back(
        {caller, tally.self.weight(), tally.total.weight(), tally.calls});
    nodes[caller].callees.push_back(
        {callee, tally.self.weight(), tally.total.weight(), tally.calls});
  }
  for (Node& node : nodes) {
    std::ranges::stable_sort(node.callers, std::greater{}, &Arc::total);
    std::ranges::stable_sort(node.callees, std::greater{}, &Arc::total);
  }
}

std::vector<FunctionId> CallGraph::named(const std::string& name) const {
  if (name.empty()) return order;
  std::vector<FunctionId> found;
  std::vector<std::string> near;
  for (const FunctionId id : order) {
    const std::string& candidate = nodes[id].cost.function.name;
    const auto is_named = [&](const std::string& whole) {
      return std::ranges::count(render::name_forms(whole), name) > 0;
    };
    if (std::ranges::any_of(model::names_within(candidate), is_named)) found.push_back(id);
    if (near.size() < kNamesOffered && candidate.find(name) != std::string::npos) {
      near.push_back(render::fit_label(candidate, kOfferedNameColumns));
    }
  }
  if (!found.empty()) return found;
  throw base::Error(
      "no sampled function is named '" + name + "'; " +
      (near.empty() ? "flamehost report lists them" : "the nearest are " + support::joined(near)));
}

}  // namespace flame::host::views
