#include "host/profiling/diff/diff.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "host/profiling/diff/findings.h"
#include "host/profiling/diff/function_sums.h"
#include "host/profiling/diff/live_heap.h"
#include "host/profiling/diff/matching.h"
#include "host/profiling/diff/noise.h"
#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/total_cost.h"
#include "host/profiling/model/merged_tree.h"
#include "host/profiling/model/stack_walk.h"

namespace flame::host::diff {
namespace {

// For walk_stacks, whose groups are the first boxes of the threads, or 0 for those without one.
class UnionBuilder {
 public:
  UnionBuilder(const Matching& matching, bool ends_at_call_sites)
      : matching_(matching), ends_at_call_sites_(ends_at_call_sites) {}

  void add_side(size_t side, const model::Profile& profile, const model::Measure& measure) {
    side_ = side;
    profile_ = &profile;
    is_bare_ = model::has_bare_stacks(profile);
    std::vector<views::FunctionId> boxes(profile.threads.size());
    for (model::ThreadId id = 0; id < boxes.size() && !is_bare_; ++id) boxes[id] = root_box(id);
    model::walk_stacks(profile, model::distinct_stacks(profile, measure, boxes), *this);
    node_of_row_[side].reserve(measure.size());
    for (size_t row = 0; row < measure.size(); ++row) {
      // A row of no weight may have no node, and then counts for nothing at the root.
      node_of_row_[side].push_back(
          node_of_stack_[{boxes[measure.thread[row]], measure.stack[row]}]);
    }
    node_of_stack_.clear();
  }

  void begin(views::FunctionId box) { path_ = {under_root(box)}; }

  void enter(model::FrameId id) {
    if (is_bare_ && path_.size() == 1) return path_.push_back(under_root(root_box(id)));
    if (ends_at_call_sites_ && profile_->frames[id].wait_mechanism)
      return path_.push_back(path_.back());
    const MatchedFrame frame = matching_.of_frame[side_][id];
    const auto [caller, in_piece] = path_.back();
    const bool is_same =
        tree_.labels()[caller] == frame.function && continues_caller(matching_, frame, in_piece);
    path_.push_back({is_same ? caller : tree_.child(caller, frame.function), frame.piece});
  }

  void leave(model::FrameId /*id*/) { path_.pop_back(); }

  void add(const model::WeightedStack& stack) {
    tree_.end_run_at(path_.back().node);
    self_[path_.back().node][side_] += stack.weight;
    node_of_stack_[{stack.group, stack.stack}] = path_.back().node;
  }

  // Returns the run in which each row of each side ends.
  Both<std::vector<uint32_t>> finish(Diff& diff) && {
    const auto order = [&](views::FunctionId id) {
      const DiffFunction& function = matching_.functions[id];
      return std::tie(function.name, function.kind, function.kernel, function.program);
    };
    const std::vector<model::StackRun> runs =
        tree_.runs([&](uint32_t a, uint32_t b) { return order(a) < order(b); });
    diff.runs.reserve(runs.size());
    boost::unordered_flat_map<uint32_t, uint32_t> run_of_node;
    for (const model::StackRun& run : runs) {
      const auto own = self_.find(run.last);
      const Both<uint64_t> self = own == self_.end() ? Both<uint64_t>{} : own->second;
      if (own != self_.end()) run_of_node[run.last] = diff.runs.size();
      diff.runs.push_back({{self, self, tree_.labels()[run.last]}, run});
    }
    for (size_t i = runs.size() - 1; i > 0; --i) {
      for (const size_t side : {kBefore, kAfter}) {
        diff.runs[runs[i].parent].total[side] += diff.runs[i].total[side];
      }
    }
    diff.function_of_node = std::move(tree_).labels();
    for (std::vector<uint32_t>& nodes : node_of_row_) {
      for (uint32_t& node : nodes) node = run_of_node[node];
    }
    return std::move(node_of_row_);
  }

 private:
  struct Step {
    uint32_t node = 0;
    bool in_piece = false;
  };

  views::FunctionId root_box(uint32_t root) const {
    const auto box = matching_.of_root[side_].find(root);
    return box == matching_.of_root[side_].end() ? 0 : box->second;
  }

  Step under_root(views::FunctionId box) { return {box == 0 ? 0 : tree_.child(0, box)}; }

  const Matching& matching_;
  bool ends_at_call_sites_;
  const model::Profile* profile_ = nullptr;
  model::MergedTree tree_{0};
  boost::unordered_flat_map<uint32_t, Both<uint64_t>> self_;  // By node.
  boost::unordered_flat_map<std::pair<uint32_t, model::StackId>, uint32_t> node_of_stack_;
  Both<std::vector<uint32_t>> node_of_row_;
  size_t side_ = kBefore;
  bool is_bare_ = false;
  std::vector<Step> path_;
};

void sort_by_change(std::vector<DiffRow>& rows, const Scales& scales) {
  // In steps of a billionth of the whole, so that rounding does not decide between equals.
  const uint64_t whole = std::max<uint64_t>(scales.sides[kBefore].whole, 1);
  const double step = change_of(scales, {whole, 0}).before / 1e9;
  const auto size = [&](const Both<uint64_t>& weights) {
    return -std::round(std::abs(change_of(scales, weights).change) / step);
  };
  std::ranges::sort(rows, {}, [&](const DiffRow& row) {
    const double self = size(row.self);
    const double largest = std::min(self, size(row.total));
    // In a heap, the site that leaks would otherwise come after all of its callers.
    return std::tuple(scales.is_live_heap ? self : largest, largest, self, row.run,
                      std::string_view(row.function.name), row.function.kernel, row.id);
  });
}

// By plain change, every caller of the culprit would rank with it, and so would a helper that the
// fast spans call too. This is Poisson's deviance, which also weighs by how many times a function
// grew. Of equals, the outermost comes first, where the slow spans part from the rest. If the rest
// have no stack to show that, it is the innermost that does more than wait.
void sort_by_surprise(std::vector<DiffRow>& rows, const Diff& diff) {
  const Scales& scales = diff.shown;
  const bool shares_callers = std::ranges::any_of(rows, [](const DiffRow& row) {
    return row.total[kBefore] > row.self[kBefore] && row.total[kAfter] > 0;
  });
  const model::Profile& slow = *diff.inputs[kAfter].profile;
  std::set<std::string_view> waiting;
  for (const model::Frame& frame : slow.frames) {
    if (frame.wait_mechanism) waiting.insert(slow.strings[frame.function]);
  }
  const auto place = [&](const DiffRow& row) -> int64_t {
    const bool only_waits = row.function.kernel || waiting.contains(row.function.name);
    return shares_callers || only_waits ? int64_t{row.depth} : -int64_t{row.depth};
  };
  const Scale& rest = scales.sides[kBefore];
  const double sample_weight = diff.runs[0].total[kBefore] > 0 ? rest.sample_weight : 0;
  const double half_a_sample = rest.value_per_weight * std::max(sample_weight, 1.) / 2;
  std::ranges::sort(rows, {}, [&](const DiffRow& row) {
    const Change total = change_of(scales, row.total);
    const double usual = std::max(total.before, half_a_sample);
    const double surprise = total.after > usual
                                ? total.after * std::log(total.after / usual) - total.after + usual
                                : std::min(total.change, 0.);
    return std::tuple(-surprise, place(row), std::string_view(row.function.name));
  });
}

void judge(Diff& diff, Both<std::vector<uint32_t>> run_of_row) {
  if (const auto sampling = sampling_of(diff, std::move(run_of_row), diff.warnings)) {
    const Sensitivity sensitivity = judge_noise(diff, *sampling, diff.shown);
    diff.verdict.shown_in_any = sensitivity.in_any;
    diff.verdict.shown_if_new = sensitivity.if_new;
    if (!diff.shown.absolute) {
      diff.shares = diff.shown;
    } else if (!diff.shown.is_live_heap) {
      judge_noise(diff, *sampling, diff.shares);
    }
  }
  find_total_cost(diff);
  find_changes(diff);
}

}  // namespace

Diff compare_profiles(const Both<DiffInput>& inputs, bool absolute) {
  Diff diff;
  diff.inputs = inputs;
  diff.shares = share_scales(inputs, diff.warnings);
  absolute |= inputs[kBefore].spans > 0 || are_live_heaps(inputs);
  diff.shown = absolute ? absolute_scales(inputs, diff.shares, diff.warnings) : diff.shares;

  for (const size_t side : {kBefore, kAfter}) {
    if (diff.shown.is_live_heap) warn_of_growth_until_exit(inputs[side], diff.warnings);
    const DiffInput other = each_repeat(inputs[1 - side]).front();
    if (inputs[side].measure->has_duration() && inputs[side].profile->scheduling.has_wakeups &&
        !other.profile->scheduling.waits.empty() && !other.profile->scheduling.has_wakeups) {
      diff.warnings.push_back(other.name +
                              " has no wake-ups, so its [sleeping] includes what the other side "
                              "has as [runnable]; compare their sum");
    }
  }

  // Both sides of a comparison of spans have the same names, even if one has no samples to show it.
  std::vector<std::string> unsaid;
  static_cast<Matching&>(diff) =
      match_names(inputs, diff.shown.is_per_span ? unsaid : diff.warnings);
  UnionBuilder builder(diff, know_call_sites(inputs));
  for (const size_t side : {kBefore, kAfter}) {
    builder.add_side(side, *inputs[side].profile, *inputs[side].measure);
  }
  Both<std::vector<uint32_t>> run_of_row = std::move(builder).finish(diff);
  if (std::ranges::any_of(diff.function_of_node, [&](views::FunctionId id) {
        return diff.functions[id].kind == model::FunctionKind::kUnnamed;
      })) {
    diff.warnings.emplace_back(
        "addresses with no symbol move between builds, so they are merged per module, as "
        "\"MODULE (no symbols)\"");
  }
  judge(diff, std::move(run_of_row));
  return diff;
}

std::vector<DiffRow> rows_by_function(const Diff& diff) {
  std::vector<DiffRow> rows;
  rows.reserve(diff.functions.size());
  for (views::FunctionId id = 0; id < diff.functions.size(); ++id)
    rows.push_back({{.id = id, .is_part = false}, diff.functions[id]});
  visit_outermost(diff, [&](uint32_t run, views::FunctionId id, uint32_t depth) {
    if (rows[id].depth == 0) rows[id].depth = depth;
    for (const size_t side : {kBefore, kAfter}) rows[id].total[side] += diff.runs[run].total[side];
  });
  for (const DiffRun& run : diff.runs) {
    for (const size_t side : {kBefore, kAfter}) rows[run.id].self[side] += run.self[side];
  }
  std::erase_if(rows, [](const DiffRow& row) {
    return row.total == Both<uint64_t>{} || !views::is_code(row.function.kind);
  });
  diff.shown.is_per_span ? sort_by_surprise(rows, diff) : sort_by_change(rows, diff.shown);
  return rows;
}

std::vector<DiffRow> rows_by_stack(const Diff& diff) {
  std::vector<DiffRow> rows;
  for (uint32_t i = 0; i < diff.runs.size(); ++i) {
    const DiffRun& run = diff.runs[i];
    if (run.self == Both<uint64_t>{}) continue;
    rows.push_back({run, diff.functions[run.id], i});
  }
  sort_by_change(rows, diff.shown);
  return rows;
}

std::string stack_name(const Diff& diff, const DiffRow& row) {
  std::vector<const DiffRun*> path;
  for (uint32_t run = row.run; run != 0; run = diff.runs[run].parent)
    path.push_back(&diff.runs[run]);
  std::string name = path.empty() ? "[no stack]" : "";
  for (; !path.empty(); path.pop_back()) {
    for (uint32_t node = path.back()->first; node <= path.back()->last; ++node) {
      const DiffFunction& function = diff.functions[diff.function_of_node[node]];
      name.append(name.empty() ? "" : ";")
          .append(function.kind == model::FunctionKind::kThread ? function.shown_name()
                                                                : function.name);
      if (function.kernel) name += "_[k]";
    }
  }
  return name;
}

std::vector<DiffRow> grown_above(const Diff& diff, double limit) {
  std::vector<DiffRow> rows = rows_by_function(diff);
  const auto growth = [&](const DiffRow& row) {
    return total_change(limited_scales(diff), row).change;
  };
  // Growth of exactly the limit passes, however the subtraction rounds.
  std::erase_if(rows, [&](const DiffRow& row) { return growth(row) <= limit + 1e-9; });
  if (!diff.shown.is_live_heap) std::ranges::stable_sort(rows, std::greater{}, growth);
  return rows;
}

}  // namespace flame::host::diff
