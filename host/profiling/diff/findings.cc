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
// Of two explanations that are both longer, neither is preferred.
constexpr size_t kMostFindingsWeighed = 2 * kMaxFindings;
// An explanation in which the rest changed its cost too counts as this many findings longer, times
// the logarithm of the total's change. A small one may well be the board's doing.
constexpr double kFindingsPerUnexplainedChange = 40;
// In percent. Less of a rest proves nothing, and more of a total is a caller of everything.
constexpr double kLeastTellingShare = 5;
// With fewer on a side, what is left is little more than the program's start.
constexpr double kFewestSamplesOfRest = 30;

struct SideWeights : Both<uint64_t> {
  void operator+=(const SideWeights& other) {
    for (const size_t side : {kBefore, kAfter}) (*this)[side] += other[side];
  }
};
using FunctionWeights = std::vector<Sums<SideWeights>>;

// A function's self or total, which may have changed.
struct Suspect {
  views::FunctionId id = 0;
  bool is_self = false;
  uint32_t depth = 0;
  Change change;
  bool is_of_rest = false;  // As in Finding.
  double score = 0;         // In the samples that no finding explains yet; always above 0.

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
      : diff_(diff),
        scales_(diff.shown),
        rest_{.sides = scales_.sides, .absolute = scales_.absolute},
        depths_(diff.functions.size()) {
    for (const DiffRow& row : rows_by_function(diff)) {
      bool has_changed = false;
      for (const bool is_self : {false, true}) {
        const Change change = is_self ? self_change(scales_, row) : total_change(scales_, row);
        if (!change.within_noise || (is_self && row.self == row.total)) continue;
        has_changed |= !*change.within_noise;
        // A larger change elsewhere can hide that of a share, but not that of an amount.
        const bool may_be_hidden = !scales_.absolute && change.before < 100 - kLeastTellingShare;
        if (!*change.within_noise || may_be_hidden)
          figures_.push_back({row.id, is_self, row.depth, change});
      }
      changed_ += has_changed ? 1 : 0;
      depths_[row.id] = row.depth;
    }
  }

  // Shares alone cannot tell whether some parts grew or the others shrank, so the shorter
  // explanation is taken.
  void find(Verdict& verdict) && {
    if (changed_ == 0) return;
    Explanation best = explain(0, scales_.absolute ? kMaxFindings : kMostFindingsWeighed);
    for (const double sign : {1, -1}) {
      if (scales_.absolute || best.length <= 1) break;
      Explanation other =
          explain(sign, std::min<size_t>(std::ceil(best.length), kMostFindingsWeighed));
      if (other.length < best.length) best = std::move(other);
    }
    std::vector<Finding>& findings = verdict.findings = std::move(best.findings);
    findings.resize(std::min(findings.size(), kMaxFindings));
    std::ranges::stable_sort(findings, {}, [](const Finding& one) {
      return std::pair(one.is_of_rest, -std::abs(one.change.change));
    });
    const size_t named = std::ranges::count(findings, false, &Finding::is_of_rest);
    verdict.others = changed_ - named;
  }

 private:
  struct Explanation {
    std::vector<Finding> findings;
    double length = 0;
  };

  // With a sign, it takes the changes of that sign first.
  Explanation explain(double sign, size_t most_findings) {
    left_.clear();
    for (const DiffRun& run : diff_.runs) left_.push_back({run.self});
    std::vector<Finding> findings;
    while (find_suspects(findings) && findings.size() < most_findings) {
      const Suspect culprit =
          innermost(strongest(sign != 0 ? sign : likely_sign(findings.empty())));
      const std::vector<SideWeights> own = samples_of(culprit);
      findings.push_back(locate(culprit, sum_by_function(diff_, own)));
      for (size_t run = 0; run < own.size(); ++run) {
        if (own[run] != Both<uint64_t>{}) left_[run] = {};
      }
    }
    const Change rest = change_of(diff_.shares, sums_[0].total);
    const bool explains_total =
        std::max(rest.before, rest.after) >= kLeastTellingShare && has_kept_its_cost(rest);
    const double length =
        static_cast<double>(findings.size()) +
        (explains_total ? 0 : kFindingsPerUnexplainedChange * std::abs(log_of_total_change()));
    return {std::move(findings), length};
  }

  // 0 unless it is known to have changed.
  double log_of_total_change() const {
    const std::optional<TotalCost>& total = diff_.verdict.total;
    if (scales_.absolute || !total || total->within_noise != false) return 0;
    const double ratio = total->amounts[kAfter] / total->amounts[kBefore];
    return std::isnormal(ratio) ? std::log(ratio) : 0;
  }

  // Its share moved by about as much as the total did, the other way.
  bool has_kept_its_cost(const Change& share) const {
    const double total = log_of_total_change();
    return share.before > 0 && share.after > 0 &&
           std::abs(std::log(share.after / share.before) + total) < std::abs(total) / 4;
  }

  const Noise& noise_of(const Suspect& suspect) const {
    const FunctionNoise& noise = scales_.noise[suspect.id];
    return suspect.is_self ? noise.self : noise.total;
  }

  double change_in(const SideWeights& weights) const { return change_of(rest_, weights).change; }

  // Those that the findings so far do not explain. Returns false if there is none.
  bool find_suspects(const std::vector<Finding>& findings) {
    sums_ = sum_by_function(diff_, left_);
    // A side's whole is not its weight where it has none.
    for (const size_t side : {kBefore, kAfter})
      rest_.sides[side].whole = std::max<uint64_t>(sums_[0].total[side], 1);
    const Both<double> wholes = as_doubles({rest_.sides[kBefore].whole, rest_.sides[kAfter].whole});
    const bool may_reveal =
        !scales_.absolute && !findings.empty() &&
        std::min(wholes[kBefore] / scales_.sides[kBefore].sample_weight,
                 wholes[kAfter] / scales_.sides[kAfter].sample_weight) >= kFewestSamplesOfRest;
    suspects_.clear();
    for (Suspect one : figures_) {
      const double score =
          score_of(scales_, noise_of(one).grain, as_doubles(one.in(sums_)), wholes);
      one.score = std::abs(score);
      one.is_of_rest = one.change.within_noise == true || one.sign() * score < 0;
      if (one.score <= noise_of(one).blame_limit || (one.is_of_rest && !may_reveal) ||
          std::ranges::count(findings, one.id, &Finding::function) > 0) {
        continue;
      }
      if (one.is_of_rest) one.change = change_of(rest_, one.in(sums_));
      suspects_.push_back(one);
    }
    return !suspects_.empty();
  }

  // That of the clearest change. Between two as clear, the total cost may tell. Otherwise it is the
  // smaller part, which changed by the larger factor.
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

  Suspect strongest(double sign) const {
    // Exact bytes have huge scores, and a heap's stacks end at the sites that matter.
    if (scales_.is_live_heap) {
      return std::ranges::max(suspects_, {}, [&](const Suspect& one) {
        return std::tuple(one.in(sums_) == sums_[one.id].self, std::abs(change_in(one.in(sums_))));
      });
    }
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
    Finding finding{culprit.id, culprit.is_self, culprit.change, culprit.is_of_rest};
    finding.has_kept_its_cost = !culprit.is_of_rest && has_kept_its_cost(culprit.change);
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
  Scales rest_;                   // Its wholes are the samples that no finding explains.
  std::vector<uint32_t> depths_;  // By function.
  std::vector<Suspect> figures_;
  std::vector<Suspect> suspects_;  // Those of them that have changed in the rest.
  size_t changed_ = 0;
  std::vector<SideWeights> left_;  // By run: the samples that no finding explains.
  FunctionWeights sums_;           // Of those.
};

}  // namespace

void find_changes(Diff& diff) {
  ChangeFinder(diff).find(diff.verdict);
}

}  // namespace flame::host::diff
