#include "host/profiling/views/call_graph.h"

#include <algorithm>
#include <limits>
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
  uint64_t self = 0;
  uint64_t total = 0;
  uint64_t counted_until = 0;  // As in function_costs.
  const CallNode* last_leaf = nullptr;
  uint64_t calls = 0;
};

// By caller and callee.
using ArcTallies = std::map<std::pair<FunctionId, FunctionId>, ArcTally>;

ArcTallies tally_arcs(const FunctionTable& table, const std::vector<CallNode>& tree) {
  ArcTallies arcs;
  struct Step {
    uint32_t depth;
    FunctionId function;
    ArcTally* entered_by;  // Null for [truncated].
  };
  std::vector<Step> path;
  for (const CallNode& node : tree) {
    while (!path.empty() && path.back().depth >= node.depth) path.pop_back();
    const Function& function = table.functions[node.function];
    if (function.kind == model::FunctionKind::kTruncated)
      path.push_back({node.depth, node.function, {}});
    if (!is_code(function.kind)) continue;

    ArcTally& arc = arcs[{path.empty() ? table.all : path.back().function, node.function}];
    path.push_back({node.depth, node.function, &arc});
    if (node.start >= arc.counted_until) {
      arc.total += node.total;
      arc.counted_until = node.start + node.total;
    }
    if (node.self == 0) continue;
    for (const Step& step : path) {
      if (step.function != node.function || step.entered_by->last_leaf == &node) continue;
      step.entered_by->self += node.self;
      step.entered_by->last_leaf = &node;
    }
  }
  return arcs;
}

// Among equal totals, callers come before their callees.
std::vector<FunctionId> by_total(const std::vector<CallGraph::Node>& nodes,
                                 const std::vector<CallNode>& tree) {
  std::vector<uint32_t> depth(nodes.size(), std::numeric_limits<uint32_t>::max());
  for (const CallNode& node : tree) {
    depth[node.function] = std::min(depth[node.function], node.depth);
  }
  std::vector<FunctionId> order;
  for (FunctionId id = 0; id < nodes.size(); ++id) {
    if (is_listed(nodes[id].cost)) order.push_back(id);
  }
  std::ranges::stable_sort(order, {}, [&](FunctionId id) { return depth[id]; });
  std::ranges::stable_sort(order, std::greater{},
                           [&](FunctionId id) { return nodes[id].cost.total; });
  return order;
}

}  // namespace

CallGraph::CallGraph(const model::Profile& profile, const model::Measure& measure) {
  const FunctionTable table(profile);
  const std::vector<CallNode> tree = build_call_tree(profile, measure, table);
  std::vector<FunctionCost> costs = function_costs(table, tree);
  const CallCounts counts = add_calls(profile, table, costs);
  for (FunctionCost& cost : costs) nodes.push_back({std::move(cost)});
  nodes[table.all].cost.function.name = kNoCaller;

  order = by_total(nodes, tree);
  for (size_t place = 0; place < order.size(); ++place) nodes[order[place]].index = place + 1;

  ArcTallies arcs = tally_arcs(table, tree);
  for (const auto& [ends, count] : counts) {
    if (nodes[ends.first].index > 0 && nodes[ends.second].index > 0) arcs[ends].calls = count;
  }
  for (const auto& [ends, tally] : arcs) {
    const auto [caller, callee] = ends;
    nodes[callee].callers.push_back({caller, tally.self, tally.total, tally.calls});
    nodes[caller].callees.push_back({callee, tally.self, tally.total, tally.calls});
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
