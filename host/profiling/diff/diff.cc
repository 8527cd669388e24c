#include "host/profiling/diff/diff.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <unordered_map>

#include "host/profiling/diff/matching.h"

namespace flame::host::diff {
namespace {

class UnionBuilder {
 public:
  explicit UnionBuilder(const Matching& matching) : matching_(matching) {}

  void add_side(size_t side, const model::Profile& profile, const model::Measure& measure) {
    std::map<std::pair<model::ThreadId, model::StackId>, uint64_t> weights;
    for (size_t i = 0; i < measure.size(); ++i) {
      if (measure.weight[i] == 0) continue;
      weights[{measure.thread[i], measure.stack[i]}] += measure.weight[i];
    }
    for (const auto& [key, weight] : weights) {
      const uint32_t node = node_of(side, profile, key.first, key.second);
      nodes_[node].self[side] += weight;
      nodes_[node].total[side] += weight;
    }
  }

  std::vector<DiffNode> finish() && {
    std::vector<std::vector<uint32_t>> children(nodes_.size());
    for (uint32_t i = nodes_.size() - 1; i > 0; --i) {
      children[nodes_[i].parent].push_back(i);
      for (const size_t side : {kBefore, kAfter}) {
        nodes_[nodes_[i].parent].total[side] += nodes_[i].total[side];
      }
    }
    std::vector<DiffNode> ordered;
    for (std::vector<uint32_t> waiting{0}; !waiting.empty();) {
      const uint32_t node = waiting.back();
      waiting.pop_back();
      std::ranges::sort(children[node], std::greater{}, [&](uint32_t i) {
        const DiffFunction& function = matching_.functions[nodes_[i].function];
        return std::tie(function.name, function.kind, function.kernel);
      });
      for (const uint32_t callee : children[node]) {
        nodes_[callee].parent = ordered.size();
        waiting.push_back(callee);
      }
      ordered.push_back(nodes_[node]);
    }
    return ordered;
  }

 private:
  uint32_t node_of(size_t side, const model::Profile& profile, model::ThreadId thread,
                   model::StackId leaf) {
    path_.clear();
    uint32_t root = thread;
    for (model::StackId stack = leaf; stack != model::kEmptyStack;
         stack = profile.stacks[stack].parent) {
      path_.push_back(matching_.of_frame[side][profile.stacks[stack].frame]);
      if (model::has_bare_stacks(profile)) root = profile.stacks[stack].frame;
    }
    if (model::has_bare_stacks(profile)) {
      if (path_.empty()) return 0;
      path_.pop_back();
    }
    const auto first = matching_.of_root[side].find(root);
    uint32_t node = first == matching_.of_root[side].end() ? 0 : child(0, first->second);
    bool in_piece = false;
    for (auto frame = path_.rbegin(); frame != path_.rend(); ++frame) {
      // A function's entry into its own split-off piece is no call in the source, and how many
      // unnamed frames lie in a row depends on the build.
      const bool continues =
          (frame->piece && !in_piece) ||
          matching_.functions[frame->function].kind == model::FunctionKind::kUnnamed;
      if (!continues || nodes_[node].function != frame->function) {
        node = child(node, frame->function);
      }
      in_piece = frame->piece;
    }
    return node;
  }

  uint32_t child(uint32_t parent, views::FunctionId function) {
    const auto [entry, added] = ids_.try_emplace(uint64_t{parent} << 32 | function, nodes_.size());
    if (added) nodes_.push_back({{}, function, parent, nodes_[parent].depth + 1});
    return entry->second;
  }

  const Matching& matching_;
  std::vector<DiffNode> nodes_{DiffNode{}};
  std::unordered_map<uint64_t, uint32_t> ids_;
  std::vector<MatchedFrame> path_;
};

void sort_by_change(std::vector<DiffRow>& rows, const Scales& scales) {
  // In steps of a billionth of the whole, so that rounding does not decide between equals.
  const double step = change_of(scales, {scales.sides[kBefore].whole, 0}).before / 1e9;
  const auto size = [&](const Both<uint64_t>& weights) {
    return -std::round(std::abs(change_of(scales, weights).change) / step);
  };
  std::ranges::sort(rows, {}, [&](const DiffRow& row) {
    const double self = size(row.self);
    return std::tuple(std::min(self, size(row.total)), self, std::string_view(row.function.name),
                      row.function.kernel);
  });
}

std::string stack_name(const Diff& diff, uint32_t leaf) {
  std::vector<const DiffFunction*> path;
  for (uint32_t node = leaf; node != 0; node = diff.nodes[node].parent) {
    path.push_back(&diff.functions[diff.nodes[node].function]);
  }
  std::string name = path.empty() ? "[no stack]" : "";
  for (auto step = path.rbegin(); step != path.rend(); ++step) {
    name.append(name.empty() ? "" : ";").append((*step)->name);
    if ((*step)->kernel) name += "_[k]";
  }
  return name;
}

}  // namespace

Diff compare_profiles(const Both<DiffInput>& inputs, bool absolute) {
  Diff diff{.inputs = inputs};
  diff.shares = share_scales(inputs, diff.warnings);
  diff.shown = absolute ? absolute_scales(inputs, diff.shares, diff.warnings) : diff.shares;

  Matching matching = match_names(inputs, diff.warnings);
  UnionBuilder builder(matching);
  for (const size_t side : {kBefore, kAfter}) {
    builder.add_side(side, *inputs[side].profile, *inputs[side].measure);
  }
  diff.nodes = std::move(builder).finish();
  diff.functions = std::move(matching.functions);
  if (std::ranges::any_of(diff.nodes, [&](const DiffNode& node) {
        return diff.functions[node.function].kind == model::FunctionKind::kUnnamed;
      })) {
    diff.warnings.emplace_back(
        "addresses with no symbol move between builds, so they are merged per module, as "
        "\"MODULE (no symbols)\"");
  }
  return diff;
}

std::vector<DiffRow> rows_by_function(const Diff& diff) {
  std::vector<DiffRow> rows;
  rows.reserve(diff.functions.size());
  for (const DiffFunction& function : diff.functions) rows.push_back({{}, function});

  std::vector<views::FunctionId> path;
  std::vector<uint32_t> times_on_path(rows.size());
  for (const DiffNode& node : diff.nodes) {
    for (; path.size() > node.depth; path.pop_back()) --times_on_path[path.back()];
    path.push_back(node.function);
    const bool outermost = ++times_on_path[node.function] == 1;
    for (const size_t side : {kBefore, kAfter}) {
      rows[node.function].self[side] += node.self[side];
      if (outermost) rows[node.function].total[side] += node.total[side];
    }
  }
  std::erase_if(rows, [](const DiffRow& row) {
    return row.total == Both<uint64_t>{} || !views::is_code(row.function.kind);
  });
  sort_by_change(rows, diff.shown);
  return rows;
}

std::vector<DiffRow> rows_by_stack(const Diff& diff) {
  std::vector<DiffRow> rows;
  for (uint32_t i = 0; i < diff.nodes.size(); ++i) {
    const DiffNode& node = diff.nodes[i];
    if (node.self == Both<uint64_t>{}) continue;
    rows.push_back({node, diff.functions[node.function]});
    rows.back().function.name = stack_name(diff, i);
  }
  sort_by_change(rows, diff.shown);
  return rows;
}

std::vector<DiffRow> grown_above(const Diff& diff, double points) {
  std::vector<DiffRow> rows = rows_by_function(diff);
  const auto growth = [&](const DiffRow& row) { return change_of(diff.shares, row.total).change; };
  // Growth of exactly the limit passes, however the subtraction rounds.
  std::erase_if(rows, [&](const DiffRow& row) { return growth(row) <= points + 1e-9; });
  std::ranges::stable_sort(rows, std::greater{}, growth);
  return rows;
}

}  // namespace flame::host::diff
