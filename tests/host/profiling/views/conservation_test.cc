// No view gains or loses weight. Each is set against sums taken straight from the samples.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "host/profiling/diff/diff.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/views/call_graph.h"
#include "host/profiling/views/groups.h"
#include "tests/host/profiling/views/sketch.h"
#include "tests/support/properties.h"

namespace flame::host::views {
namespace {

using Names = std::vector<std::string>;
using test::any_below;
using test::expect_property;

// Few names, so that stacks recurse and share their starts. Some are cut, empty or weightless.
model::Profile any_profile() {
  const Names pool{"a", "b", "c", "a_[i]", "k_[k]", "app+0x1"};
  Sketch sketch;
  for (uint32_t rows = 1 + any_below(20); rows > 0; --rows) {
    Names names(any_below(7));
    for (std::string& name : names) name = pool[any_below(pool.size())];
    if (!names.empty() && any_below(6) == 0) names[0] = "[truncated]";
    const uint64_t weight = uint64_t{any_below(100)} << (any_below(8) == 0 ? 30 : 0);
    sketch.add("t" + std::to_string(any_below(3)), names, rows == 1 ? weight + 1 : weight);
  }
  model::Profile profile = sketch.profile();
  for (model::Thread& thread : profile.threads) thread.pid = 1 + any_below(3);
  for (uint32_t& cpu : profile.measures[0].cpu) cpu = any_below(3);
  for (uint64_t& time_ns : profile.measures[0].time_ns) time_ns = any_below(50) * 1000;
  return profile;
}

// Outermost first, without [truncated].
Names names_of(const model::Profile& profile, model::StackId stack) {
  Names names;
  for (; stack != model::kEmptyStack; stack = profile.stacks[stack].parent) {
    const model::Frame& frame = profile.frames[profile.stacks[stack].frame];
    if (frame.kind != model::FunctionKind::kTruncated)
      names.insert(names.begin(), profile.strings[frame.function]);
  }
  return names;
}

uint64_t weight_where(const model::Profile& profile,
                      const std::function<bool(const Names&)>& holds) {
  const model::Measure& measure = profile.measures[0];
  uint64_t weight = 0;
  for (size_t row = 0; row < measure.size(); ++row) {
    if (holds(names_of(profile, measure.stack[row]))) weight += measure.weight[row];
  }
  return weight;
}

uint64_t total_of(const model::Profile& profile, const std::string& name) {
  return weight_where(profile, [&](const Names& all) { return std::ranges::count(all, name) > 0; });
}

uint64_t self_of(const model::Profile& profile, const std::string& name) {
  return weight_where(profile,
                      [&](const Names& all) { return !all.empty() && all.back() == name; });
}

model::Profile filtered(model::Profile profile, const model::FilterFlags& flags) {
  model::Filter(flags).apply(profile, "the profile");
  return profile;
}

uint64_t whole_of(const model::Profile& profile) {
  return model::total_weight(profile.measures[0]);
}

TEST(Conservation, EachFilterAndItsOppositeSplitTheWeight) {
  expect_property(200, [] {
    model::Profile profile = any_profile();
    profile.measures[0].kind =
        any_below(2) == 1 ? model::MeasureKind::kWall : model::MeasureKind::kEvent;
    const std::string moment = std::to_string(1 + any_below(60)) + "us";
    const std::pair<model::FilterFlags, model::FilterFlags> splits[] = {
        {{.pids = {"1"}}, {.processes = {"2,3"}}},
        {{.comms = {"t0"}}, {.threads = {"t1", "t2"}}},
        {{.tids = {"0,2,4,6,8,10,12,14,16,18"}}, {.threads = {"1,3,5,7,9,11,13,15,17,19"}}},
        {{.cpus = "1"}, {.cpus = "0,2"}},
        {{.time = "," + moment}, {.time = moment + ","}},
        {{.focus = "^[ak]$"}, {.ignore = "^[ak]$"}}};
    // Of what another filter has left, too.
    if (any_below(2) == 1) profile = filtered(profile, splits[any_below(std::size(splits))].second);
    for (const auto& [one, other] : splits) {
      RC_ASSERT(whole_of(filtered(profile, one)) + whole_of(filtered(profile, other)) ==
                whole_of(profile));
    }
  });
}

TEST(Conservation, EachBoxHoldsItsOwnWeightAndItsChildrenSideBySide) {
  expect_property(200, [] {
    const model::Profile profile = any_profile();
    const auto tree = build_call_tree(profile, profile.measures[0], FunctionTable(profile)).nodes;
    RC_ASSERT(tree[0].total == whole_of(profile));
    for (size_t i = 0; i < tree.size(); ++i) {
      uint64_t next = tree[i].start;
      for (size_t k = i + 1; k < tree.size() && tree[k].depth > tree[i].depth; ++k) {
        if (tree[k].depth > tree[i].depth + 1) continue;
        RC_ASSERT(tree[k].start == next);
        next += tree[k].total;
      }
      RC_ASSERT(next + tree[i].self == tree[i].start + tree[i].total);
    }
  });
}

TEST(Conservation, TheFlatProfileAndEachArcCountASampleOnce) {
  expect_property(200, [] {
    const model::Profile profile = any_profile();
    uint64_t listed = 0;
    for (const FunctionCost& cost : hottest_first(profile, profile.measures[0])) {
      RC_ASSERT(cost.self == self_of(profile, cost.function.name));
      RC_ASSERT(cost.total == total_of(profile, cost.function.name));
      listed += cost.self;
    }
    RC_ASSERT(listed + weight_where(profile, &Names::empty) == whole_of(profile));

    const CallGraph graph(profile, profile.measures[0]);
    for (const FunctionId id : graph.order) {
      const CallGraph::Node& node = graph.nodes[id];
      uint64_t from_callers = 0;
      uint64_t in_callees = 0;
      for (const Arc& arc : node.callers) from_callers += arc.total;
      for (const Arc& arc : node.callees) {
        const Names call{node.cost.function.name, graph.nodes[arc.other].cost.function.name};
        RC_ASSERT(arc.total == weight_where(profile, [&](const Names& all) {
                    return std::search(all.begin(), all.end(), call.begin(), call.end()) !=
                           all.end();
                  }));
        in_callees += arc.total;
      }
      if (node.cost.recursive) continue;
      RC_ASSERT(from_callers == node.cost.total);
      RC_ASSERT(in_callees + node.cost.self == node.cost.total);
    }
  });
}

TEST(Conservation, AnyGroupingSharesOutTheWhole) {
  expect_property(200, [] {
    const model::Profile profile = any_profile();
    std::vector<GroupKey> keys;
    for (uint32_t key = 0, chosen = 1 + any_below(63); chosen >> key != 0; ++key) {
      if ((chosen >> key & 1) != 0) keys.push_back(static_cast<GroupKey>(key));
    }
    uint64_t sum = 0;
    for (const Group& group : group_samples(profile, profile.measures[0], keys)) {
      RC_ASSERT(group.self <= group.total);
      RC_ASSERT(group.total <= whole_of(profile));
      sum += group.self;
    }
    RC_ASSERT(sum == whole_of(profile));
  });
}

TEST(Conservation, ADiffKeepsEachSidesWeightAndItsChangesCancel) {
  expect_property(200, [] {
    const diff::Both<model::Profile> sides{any_profile(), any_profile()};
    const diff::Diff diff = diff::compare_profiles({{{"old", &sides[0], sides[0].measures.data()},
                                                     {"new", &sides[1], sides[1].measures.data()}}},
                                                   false);
    diff::Both<uint64_t> sums{};
    diff::Change shares;
    for (const diff::DiffRow& row : diff::rows_by_stack(diff)) {
      for (const size_t side : {diff::kBefore, diff::kAfter}) sums[side] += row.self[side];
      shares.before += diff::change_of(diff.shares, row.self).before;
      shares.change += diff::change_of(diff.shares, row.self).change;
    }
    RC_ASSERT(std::abs(shares.before - 100) < 1e-9);
    RC_ASSERT(std::abs(shares.change) < 1e-9);
    for (const size_t side : {diff::kBefore, diff::kAfter}) {
      RC_ASSERT(sums[side] == whole_of(sides[side]));
      RC_ASSERT(diff.runs[0].total[side] == sums[side]);
      for (const diff::DiffRow& row : diff::rows_by_function(diff)) {
        const bool is_unnamed = row.function.kind == model::FunctionKind::kUnnamed;
        const std::string name = is_unnamed ? "app+0x1" : row.function.name;
        RC_ASSERT(row.self[side] == self_of(sides[side], name));
        RC_ASSERT(row.total[side] == total_of(sides[side], name));
      }
    }
  });
}

}  // namespace
}  // namespace flame::host::views
