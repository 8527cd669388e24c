#include "host/profiling/views/warning_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/strings.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/model/known_binaries.h"
#include "host/profiling/model/stack_walk.h"
#include "host/profiling/views/toolchain_code.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::views {
namespace {

constexpr size_t kMostWarningsShown = 3;
constexpr size_t kLikeBinariesNamed = 3;
constexpr double kLeastShareShown = 0.01;

// What a warning affects, and so how it ranks.
enum class Extent : uint8_t {
  kLoss,         // Data is missing. It always comes first.
  kOutcome,      // The user did not get what they asked for.
  kWhole,        // Every sample, unless the warning has a share of its own.
  kLittle,       // It is shown if there is room.
  kTruncated,    // The truncated stacks.
  kKernel,       // The stacks with kernel frames.
  kUnnamedCode,  // Those with unnamed frames of its binary.
};

// The measures that a warning is about.
enum class Subject : uint8_t { kAny, kCpu, kStacksOfThreads, kWaits, kMemory };

struct WarningRule {
  std::string_view codes;  // Between spaces. A final "-" stands for any ending.
  Extent extent = Extent::kWhole;
  Subject subject = Subject::kAny;
};

// The first that fits applies. A code that none knows affects everything.
constexpr WarningRule kWarningRules[] = {
    {" lost- damaged processes-unknown analysis-damaged ends-early failed no-room outage-overflow "
     "uncounted-loss mappings-lost perf-data-unfinished privileged-exec cpu-hotplug spans-lost "
     "spans-dropped span-calls-lost lead-up-cut save-skipped ",
     Extent::kLoss},
    {" throttled perf-data-throttled ", Extent::kLoss, Subject::kCpu},
    {" waits-unknown ", Extent::kLoss, Subject::kWaits},
    {" heap-samples-lost heap-frees-lost heap-damaged heap-records-refused alloc-totals-low ",
     Extent::kLoss, Subject::kMemory},
    {" filter-unmatched command-failed build-mismatch unwinders-compared behind heap-daemon ",
     Extent::kOutcome},
    {" no-samples ", Extent::kOutcome, Subject::kCpu},
    {" truncated stack-copy- stack-too-deep stacks-lost code-missing code-has-no-file "
     "unwind-failed "
     "impossible-caller switching-stacks no-vector-length no-unwind-tables no-user-stack no-stacks "
     "unsupported-architecture ",
     Extent::kTruncated},
    {" symbols-missing ", Extent::kUnnamedCode},
    {" no-kernel-symbols kernel-callers-missing ", Extent::kKernel},
    {" no-kernel-stacks ", Extent::kWhole, Subject::kStacksOfThreads},
    {" small-ring cpu-offline jit-named-late span-probes-everyone ", Extent::kLittle},
    {" cpu-time-excess idle-interrupt-time ", Extent::kLittle, Subject::kCpu},
    {" cpu-time-missing interrupt-time coarse-timer event- uneven-samples ", Extent::kWhole,
     Subject::kCpu},
    {" waits-thinned ", Extent::kLittle, Subject::kWaits},
    {" waits- no-switch-stacks no-wakeups ", Extent::kWhole, Subject::kWaits},
    {" alloc-probes-everyone alloc-slowed-others ", Extent::kLittle, Subject::kMemory},
    {" alloc- heap- ", Extent::kWhole, Subject::kMemory}};

WarningRule rule_for(std::string_view code) {
  for (const WarningRule& rule : kWarningRules) {
    for (const std::string_view word : base::split(rule.codes, " ")) {
      if (word.ends_with('-') ? code.starts_with(word) : code == word) return rule;
    }
  }
  return {};
}

bool is_about(Subject subject, const model::Measure& measure) {
  const model::MeasureInfo& info = model::info_of(measure.kind);
  const bool is_memory = info.unit == support::Unit::kBytes;
  if (subject == Subject::kCpu)
    return measure.kind == model::MeasureKind::kEvent || info.has_running_time;
  if (subject == Subject::kStacksOfThreads) return !is_memory;
  if (subject == Subject::kWaits) return info.has_duration;
  return subject == Subject::kAny || is_memory;
}

// How much of a measure each kind of flaw affects. For walk_stacks.
class FlawCounter {
 public:
  FlawCounter(const model::Profile& profile, const model::Measure& measure)
      : profile_(profile), anywhere_(profile.modules.size()), running_(profile.modules.size()) {
    model::walk_stacks(profile, model::distinct_stacks(profile, measure), *this);
    truncated_ = whole_ == 0 ? 0 : 1 - model::complete_share(profile, measure);
  }

  void begin(uint32_t /*group*/) {}

  void enter(model::FrameId id) {
    const model::Frame& frame = profile_.frames[id];
    if (model::WeightWhileEntered* flaw = flaw_of(frame)) flaw->enter(whole_);
    const bool takes_self = !frame.kernel && !frame.wait_mechanism;
    innermost_.push_back(takes_self ? &frame : innermost_.back());
  }

  void leave(model::FrameId id) {
    if (model::WeightWhileEntered* flaw = flaw_of(profile_.frames[id])) flaw->leave(whole_);
    innermost_.pop_back();
  }

  void add(const model::WeightedStack& stack) {
    whole_ += stack.weight;
    const model::Frame* frame = innermost_.back();
    if (frame != nullptr && is_unnamed(*frame)) running_[frame->module] += stack.weight;
  }

  double truncated() const { return truncated_; }
  double in_kernel() const { return share_of(kernel_.weight()); }

  // Every thread starts in the C or C++ library, where an unnamed caller hides nothing.
  double unnamed_in(model::ModuleId module) const {
    return share_of(model::is_toolchain_library(profile_.modules[module].path)
                        ? running_[module]
                        : anywhere_[module].weight());
  }

 private:
  static bool is_unnamed(const model::Frame& frame) {
    return frame.kind == model::FunctionKind::kUnnamed && frame.module != model::kNoModule;
  }

  model::WeightWhileEntered* flaw_of(const model::Frame& frame) {
    if (frame.kernel) return &kernel_;
    return is_unnamed(frame) ? &anywhere_[frame.module] : nullptr;
  }

  double share_of(uint64_t weight) const {
    return weight == 0 ? 0 : static_cast<double>(weight) / static_cast<double>(whole_);
  }

  const model::Profile& profile_;
  std::vector<model::WeightWhileEntered> anywhere_;  // Both by module.
  std::vector<uint64_t> running_;
  model::WeightWhileEntered kernel_;
  std::vector<const model::Frame*> innermost_{nullptr};
  uint64_t whole_ = 0;
  double truncated_ = 0;
};

// By the warnings' binaries. The empty path has the worst of the binaries that none of them names.
std::map<std::string_view, double> unnamed_shares(const model::Profile& profile,
                                                  const std::vector<model::Warning>& warnings,
                                                  const FlawCounter& flaws) {
  std::map<std::string_view, double> shares{{"", 0}};
  for (const model::Warning& warning : warnings) shares.try_emplace(warning.binary, 0);
  for (model::ModuleId id = 0; id < profile.modules.size(); ++id) {
    const std::string_view path = profile.modules[id].path;
    if (path == "[vdso]") continue;
    double& share = shares[shares.contains(path) ? path : ""];
    share = std::max(share, flaws.unnamed_in(id));
  }
  return shares;
}

// For each warning, the share of the measure that it affects. Those that must lead have over 1.
std::vector<double> weigh_warnings(const model::Profile& profile,
                                   const std::vector<model::Warning>& warnings,
                                   const model::Measure& measure) {
  const FlawCounter flaws(profile, measure);
  const std::map<std::string_view, double> unnamed = unnamed_shares(profile, warnings, flaws);
  const auto weigh = [&](const model::Warning& warning) -> double {
    const WarningRule rule = rule_for(warning.code);
    if (!is_about(rule.subject, measure)) return 0;
    switch (rule.extent) {
      case Extent::kLoss:
        return 3;
      case Extent::kOutcome:
        return 2;
      case Extent::kLittle:
        return kLeastShareShown;
      case Extent::kTruncated:
        return flaws.truncated();
      case Extent::kKernel:
        return flaws.in_kernel();
      case Extent::kUnnamedCode:
        return unnamed.at(warning.binary);
      case Extent::kWhole:
        break;
    }
    return warning.share.value_or(1);
  };
  std::vector<double> weights(warnings.size());
  std::ranges::transform(warnings, weights.begin(), weigh);
  return weights;
}

std::string kind_of(const model::Warning& warning) {
  const Extent extent = rule_for(warning.code).extent;
  if (extent == Extent::kLoss) return "lost-";
  return extent == Extent::kTruncated ? "truncated" : warning.code;
}

// `members` are of one kind, the worst first. Those whose text it takes are removed.
model::Warning merged(std::vector<const model::Warning*>& members) {
  // One that only counts further binaries has no remedy.
  std::stable_partition(members.begin(), members.end(),
                        [](const auto* each) { return !each->binary.empty(); });
  model::Warning result = *members.front();
  members.erase(members.begin());
  if (rule_for(result.code).extent == Extent::kLoss) {
    // Each cause of loss has a remedy of its own.
    std::set<std::string_view> told;
    std::erase_if(members, [&, first = result.code](const model::Warning* other) {
      if (other->code == first || !told.insert(other->code).second) return false;
      result.code += "+" + other->code;
      result.text += ". Also, " + other->text;
      return true;
    });
  }
  if (members.empty()) return result;
  std::vector<std::string> names;
  size_t more = members.size();
  for (const model::Warning* other : members) {
    if (other->binary.empty() || names.size() == kLikeBinariesNamed) break;
    // A container has a C library of its own.
    const std::string name(support::file_name_of(other->binary));
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    --more;
  }
  result.text += names.empty() ? fmt::format(" (and {} more of this kind)", support::grouped(more))
                               : fmt::format(". Likewise {}{}", support::joined(names),
                                             more > 0 ? " and others" : "");
  return result;
}

}  // namespace

ChosenWarnings choose_warnings(const model::Profile& profile,
                               const std::vector<model::Warning>& warnings,
                               std::span<const model::Measure* const> measures) {
  if (warnings.empty()) return {};
  std::vector<double> weights(warnings.size());
  for (const model::Measure* measure : measures) {
    std::ranges::transform(weights, weigh_warnings(profile, warnings, *measure), weights.begin(),
                           [](double one, double other) { return std::max(one, other); });
  }
  std::vector<size_t> ranking;
  for (size_t i = 0; i < warnings.size(); ++i) {
    if (weights[i] >= kLeastShareShown && warnings[i].code != model::kFilteredCode)
      ranking.push_back(i);
  }
  std::ranges::stable_sort(ranking, std::greater{}, [&](size_t i) {
    return std::pair(weights[i], warnings[i].share.value_or(0));
  });

  std::vector<std::string> kinds;
  std::vector<std::vector<const model::Warning*>> members(kMostWarningsShown);
  std::set<const model::Warning*> told;
  for (const size_t i : ranking) {
    const std::string kind = kind_of(warnings[i]);
    const size_t place = std::ranges::find(kinds, kind) - kinds.begin();
    if (place == kMostWarningsShown) continue;
    if (place == kinds.size()) kinds.push_back(kind);
    members[place].push_back(&warnings[i]);
    told.insert(&warnings[i]);
  }
  ChosenWarnings chosen;
  for (size_t place = 0; place < kinds.size(); ++place) {
    chosen.shown.push_back(merged(members[place]));
    for (const model::Warning* untold : members[place]) told.erase(untold);
  }
  for (const model::Warning& warning : warnings) {
    if (!told.contains(&warning) && warning.code != model::kFilteredCode)
      chosen.others.push_back(warning);
  }
  return chosen;
}

ChosenWarnings choose_warnings(const model::Profile& profile,
                               const std::vector<model::Warning>& warnings,
                               const model::Measure& measure) {
  const model::Measure* const measures[] = {&measure};
  return choose_warnings(profile, warnings, measures);
}

bool explains_truncation(const model::Warning& warning) {
  return rule_for(warning.code).extent == Extent::kTruncated;
}

std::string more_warnings_text(size_t shown, size_t others) {
  return fmt::format("{} {} warning{}", support::grouped(others), shown == 0 ? "minor" : "more",
                     others == 1 ? "" : "s");
}

}  // namespace flame::host::views
