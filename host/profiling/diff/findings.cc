#include "host/profiling/diff/findings.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "host/profiling/diff/function_sums.h"
#include "host/profiling/diff/noise.h"
#include "host/profiling/diff/programs.h"
#include "host/profiling/diff/statistics.h"
#include "host/profiling/views/toolchain_code.h"

namespace flame::host::diff {
namespace {

// Of a change: enough of it to say that it lies there.
constexpr double kMostOfIt = 0.75;
// Of a score: too close to tell which of two figures changed.
constexpr double kNearlyAsStrong = 0.93;
constexpr int kMaxDescents = 8;

struct SideWeights : Both<uint64_t> {
  void operator+=(const SideWeights& other) {
    for (const size_t side : {kBefore, kAfter}) (*this)[side] += other[side];
  }
};
using FunctionWeights = std::vector<Sums<SideWeights>>;

// A figure that changed beyond noise.
struct Suspect {
  views::FunctionId id = 0;
  bool is_self = false;
  uint32_t depth = 0;
  Change change;
  double score = 0;  // In the samples that no finding explains yet; always above 0.

  double sign() const { return change.change > 0 ? 1 : -1; }
  const SideWeights& in(const FunctionWeights& sums) const {
    return is_self ? sums[id].self : sums[id].total;
  }
};

// Rather than a library's, the kernel's or a thread's state.
bool is_programs_own(const DiffFunction& function) {
  if (function.is_own) return *function.is_own;
  return function.kind == model::FunctionKind::kCode && !function.kernel &&
         (function.module.empty() || is_executable(function.module)) &&
         !function.name.starts_with('[') && !views::is_c_or_cpp_library_name(function.name) &&
         !views::is_rust_library_name(function.name);
}

// When one function changes, so do its callers' totals, and every other share moves the other way.
// So this takes the clearest change, sets its samples aside, and looks again at the rest.
class ChangeFinder {
 public:
  explicit ChangeFinder(const Diff& diff)
      : diff_(diff), scales_(diff.shown), depths_(diff.functions.size()) {
    for (const DiffRow& row : rows_by_function(diff)) {
      const size_t known = suspects_.size();
      for (const bool is_self : {false, true}) {
        const Change change = is_self ? self_change(scales_, row) : total_change(scales_, row);
        if (change.within_noise.value_or(true) || (is_self && row.self == row.total)) continue;
        suspects_.push_back({row.id, is_self, row.depth, change});
      }
      changed_ += suspects_.size() > known ? 1 : 0;
      depths_[row.id] = row.depth;
    }
    left_.reserve(diff.runs.size());
    for (const DiffRun& run : diff.runs) left_.push_back({run.self});
  }

  void find(Verdict& verdict) && {
    std::vector<Finding>& findings = verdict.findings;
    while (findings.size() < kMaxFindings && score_suspects()) {
      const Suspect culprit = innermost(strongest(findings.empty()));
      const std::vector<SideWeights> own = samples_of(culprit);
      findings.push_back(locate(culprit, sum_by_function(diff_, own)));
      for (size_t run = 0; run < own.size(); ++run) {
        if (own[run] != Both<uint64_t>{}) left_[run] = {};
      }
      std::erase_if(suspects_, [&](const Suspect& one) { return one.id == culprit.id; });
    }
    std::ranges::stable_sort(findings, std::greater{},
                             [](const Finding& one) { return std::abs(one.change.change); });
    verdict.others = changed_ - findings.size();
  }

 private:
  const Noise& noise_of(const Suspect& suspect) const {
    const FunctionNoise& noise = scales_.noise[suspect.id];
    return suspect.is_self ? noise.self : noise.total;
  }

  double change_in(const SideWeights& weights) const { return change_of(scales_, weights).change; }

  // Drops those that the findings so far explain. Returns false if none is left.
  bool score_suspects() {
    if (suspects_.empty()) return false;
    sums_ = sum_by_function(diff_, left_);
    // A side's whole is not its weight where it has none.
    Both<double> wholes = as_doubles(sums_[0].total);
    for (double& whole : wholes) whole = std::max(whole, 1.);
    for (Suspect& one : suspects_) {
      one.score =
          one.sign() * score_of(scales_, noise_of(one).grain, as_doubles(one.in(sums_)), wholes);
    }
    std::erase_if(suspects_,
                  [&](const Suspect& one) { return one.score <= noise_of(one).blame_limit; });
    return !suspects_.empty();
  }

  // Shares alone cannot tell whether one part grew or the rest shrank. The total cost may.
  // Otherwise it is the smaller part, which changed by the larger factor.
  double likely_sign(bool is_first) const {
    const double best = std::ranges::max(suspects_, {}, &Suspect::score).score;
    const std::optional<TotalCost>& total = diff_.verdict.total;
    const auto rank = [&](const Suspect& one) {
      const bool explains_total = is_first && total && total->within_noise == false &&
                                  one.sign() * total->percent >= std::abs(one.change.change) / 2;
      return std::tuple(one.score >= kNearlyAsStrong * best, explains_total && !scales_.absolute,
                        -(one.change.before + one.change.after), one.sign());
    };
    return std::ranges::max(suspects_, {}, rank).sign();
  }

  Suspect strongest(bool is_first) const {
    // Exact bytes have huge scores, and a heap's stacks end at the sites that matter.
    if (scales_.is_live_heap) {
      return std::ranges::max(suspects_, {}, [&](const Suspect& one) {
        return std::tuple(one.in(sums_) == sums_[one.id].self, std::abs(change_in(one.in(sums_))));
      });
    }
    const double sign = likely_sign(is_first);
    return std::ranges::max(suspects_, {}, [&](const Suspect& one) {
      return std::tuple(one.sign() == sign, one.score, !one.is_self, -int64_t{one.depth});
    });
  }

  // By run: those of `left_` that count towards the figure.
  std::vector<SideWeights> samples_of(const Suspect& suspect) const {
    std::vector<bool> is_within(left_.size());
    std::vector<SideWeights> own(left_.size());
    for (size_t i = 0; i < left_.size(); ++i) {
      const DiffRun& run = diff_.runs[i];
      const auto first = diff_.function_of_node.begin() + run.first;
      is_within[i] = suspect.is_self ? run.id == suspect.id
                                     : is_within[run.parent] ||
                                           std::count(first, first + run.size(), suspect.id) > 0;
      if (is_within[i]) own[i] = left_[i];
    }
    return own;
  }

  // A callee, or the function's own code, that changed by more than the rest of it did. Or else
  // the deepest that has nearly all of its change.
  const Suspect* find_inner(const Suspect& outer) const {
    const FunctionWeights within = sum_by_function(diff_, samples_of(outer));
    const Suspect* best = nullptr;
    std::tuple<double, uint32_t> best_rank{};
    for (const Suspect& one : suspects_) {
      const bool is_below = one.id == outer.id ? one.is_self : one.depth > outer.depth;
      if (!is_below || one.sign() != outer.sign() || !is_programs_own(diff_.functions[one.id]))
        continue;
      Both<double> counts = as_doubles(one.in(within));
      Both<double> wholes = as_doubles(within[0].total);
      for (const size_t side : {kBefore, kAfter}) {
        const double sample_weight = scales_.sides[side].sample_weight * noise_of(one).grain;
        counts[side] /= sample_weight;
        wholes[side] /= sample_weight;
      }
      const double score = one.sign() * count_score(counts, wholes, /*are_shares=*/true);
      const bool stands_out = score > noise_of(one).blame_limit;
      const bool has_it_all = one.id != outer.id && one.score >= kNearlyAsStrong * outer.score &&
                              has_most_of(one.in(within), within);
      const std::tuple rank(stands_out ? score : 0, stands_out ? ~one.depth : one.depth);
      if ((stands_out || has_it_all) && (best == nullptr || rank > best_rank)) {
        best = &one;
        best_rank = rank;
      }
    }
    return best;
  }

  // What is new, or gone, is named where it begins.
  Suspect innermost(Suspect suspect) const {
    for (int step = 0; step < kMaxDescents && !suspect.is_self && !scales_.is_live_heap &&
                       suspect.change.status == Status::kChanged;
         ++step) {
      const Suspect* inner = find_inner(suspect);
      if (inner == nullptr) break;
      suspect = *inner;
    }
    return suspect;
  }

  bool has_most_of(const SideWeights& part, const FunctionWeights& within) const {
    const double all = change_in(within[0].total);
    return all != 0 && change_in(part) / all >= kMostOfIt;
  }

  // A library's function says little without its caller, and so does one that many threads share.
  Finding locate(const Suspect& culprit, const FunctionWeights& within) const {
    Finding finding{culprit.id, culprit.is_self, culprit.change};
    const bool needs_caller = !is_programs_own(diff_.functions[culprit.id]);
    const std::vector<bool> is_caller = callers_of(culprit.id);
    const auto threads =
        std::ranges::count(diff_.functions, model::FunctionKind::kThread, &DiffFunction::kind);
    views::FunctionId thread = 0;
    for (views::FunctionId id = 1; id < within.size(); ++id) {
      if (id == culprit.id || !has_most_of(within[id].total, within)) continue;
      const DiffFunction& function = diff_.functions[id];
      if (function.kind == model::FunctionKind::kThread) {
        if (needs_caller ? threads > 1 : within[id].total != within[0].total) thread = id;
      } else if (is_caller[id]) {
        if (needs_caller && is_programs_own(function) && depths_[id] > depths_[finding.caller])
          finding.caller = id;
      } else if (has_most_of(within[id].self, within)) {
        finding.leaf = id;
      }
    }
    if (finding.caller == 0) finding.caller = thread;
    return finding;
  }

  std::vector<bool> callers_of(views::FunctionId callee) const {
    std::vector<bool> is_caller(diff_.functions.size());
    std::vector<bool> leads_there(diff_.runs.size());
    for (size_t i = diff_.runs.size() - 1; i > 0; --i) {
      const DiffRun& run = diff_.runs[i];
      for (uint32_t node = run.last; node >= run.first; --node) {
        const views::FunctionId id = diff_.function_of_node[node];
        if (leads_there[i]) is_caller[id] = true;
        if (id == callee) leads_there[i] = true;
      }
      if (leads_there[i]) leads_there[run.parent] = true;
    }
    return is_caller;
  }

  const Diff& diff_;
  const Scales& scales_;
  std::vector<uint32_t> depths_;  // By function.
  std::vector<Suspect> suspects_;
  size_t changed_ = 0;
  std::vector<SideWeights> left_;  // By run: the samples that no finding explains.
  FunctionWeights sums_;           // Of those.
};

}  // namespace

void find_changes(Diff& diff) {
  ChangeFinder(diff).find(diff.verdict);
}

}  // namespace flame::host::diff
