#include "agent/perf/event_list.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "agent/board/facts.h"
#include "agent/os/system.h"
#include "agent/perf/events/board_cores.h"
#include "agent/perf/events/event_tables.h"
#include "agent/perf/events/thead_driver.h"
#include "agent/perf/events/tracefs.h"
#include "agent/perf/refusals.h"
#include "common/arch/arch.h"
#include "common/base/error.h"
#include "common/options/event_aliases.h"

namespace flame::agent::perf {
namespace {

using Listed = wire::ListedEvent;

constexpr uint64_t kCountingNs = 3 * base::kNsPerMs;
// With a period of what was counted, this is time for a dozen samples.
constexpr uint64_t kSamplingNs = 12 * kCountingNs;
// A smaller count may be all the trial's own start, which does not come again.
constexpr uint64_t kSteadyCount = 20'000;

struct Verdict {
  Listed::Support support = Listed::SUPPORT_UNTESTED;
  std::string note;
};

int rank(Listed::Support support) {
  return support == Listed::SUPPORT_SAMPLES ? Listed::SUPPORT_OPENS + 1 : support;
}

Listed::Kind kind_of(const events::EventSpec& generic) {
  if (generic.type == PERF_TYPE_HARDWARE) return Listed::KIND_HARDWARE;
  return generic.type == PERF_TYPE_HW_CACHE ? Listed::KIND_CACHE : Listed::KIND_SOFTWARE;
}

class Lister {
 public:
  Lister(const std::string& pattern, const Clusters& clusters, PerfKernel& kernel)
      : glob_(pattern.find_first_of("*?") == std::string::npos ? "*" + pattern + "*" : pattern),
        has_pattern_(!pattern.empty()),
        clusters_(clusters),
        kernel_(kernel) {}

  wire::EventList list(const events::EventDirs& directories) {
    check_permission();
    const events::BoardCores cores(directories);
    for (const events::EventSpec& spec : events::generic_events()) add_generic(spec, cores);
    for (const events::EventSpec& spec : cores.events()) {
      Listed* listed = add(spec.name, Listed::KIND_CORE);
      if (listed == nullptr) continue;
      listed->set_meaning(spec.meaning);
      test(spec, *listed);
    }
    for (const events::Pmu& pmu : events::Pmu::all(directories)) add_events_of(pmu);
    try {
      add_tracepoints(events::Tracepoints(directories));
    } catch (const base::Error& error) {
      list_.add_notes(error.what());
    }
    return std::move(list_);
  }

 private:
  void check_permission() {
    const uint32_t cpu = clusters_.front().front();
    const events::EventSpec clock = events::parse_event("cpu-clock");
    if (kernel_.try_open(attr_for(clock), kThisThread, cpu) == 0) return;
    user_only_ = true;
    const int code = kernel_.try_open(attr_for(clock), kThisThread, cpu);
    is_refused_ = code != 0;
    list_.add_notes(is_refused_
                        ? "nothing was tested: " + explain_refusal(code, kThisThread, kernel_)
                        : "tested in user mode only: " + paranoid_advice(1, kernel_));
  }

  // Null unless the pattern asks for it.
  Listed* add(const std::string& name, Listed::Kind kind) {
    constexpr std::string_view kKindNames[] = {"hardware", "cache", "core",
                                               "software", "pmu",   "tracepoint"};
    const auto* entry = std::ranges::find(options::kEventAliases, name, &options::EventAlias::name);
    const std::string alias(entry == std::end(options::kEventAliases) ? "" : entry->alias);
    const bool is_asked = os::matches_glob(glob_, name) ||
                          (!alias.empty() && os::matches_glob(glob_, alias)) ||
                          glob_ == "*" + std::string(kKindNames[kind]) + "*";
    if (!is_asked) return nullptr;
    Listed* listed = list_.add_events();
    listed->set_name(name);
    listed->set_alias(alias);
    listed->set_kind(kind);
    return listed;
  }

  void add_generic(const events::EventSpec& spec, const events::BoardCores& cores) {
    Listed* listed = add(spec.name, kind_of(spec));
    if (listed == nullptr) return;
    if (events::thead_driver().mishandles(spec.type, spec.config)) {
      listed->set_support(Listed::SUPPORT_UNSAFE);
      listed->set_note(cores.explain_unsafe(spec));
      return;
    }
    test(spec, *listed);
    if (listed->support() != Listed::SUPPORT_NONE) listed->set_meaning(cores.meaning_of(spec));
  }

  void add_events_of(const events::Pmu& pmu) {
    for (const std::string& event : pmu.event_names()) {
      Listed* listed = add(pmu.name() + "/" + event + "/", Listed::KIND_PMU);
      try {
        if (listed != nullptr) test(pmu.event(event), *listed);
      } catch (const base::Error& error) {
        listed->set_note(error.what());
      }
    }
  }

  void add_tracepoints(const events::Tracepoints& tracepoints) {
    for (const std::string& category : tracepoints.categories()) {
      const std::string prefix = category + ":";
      uint32_t count = 0;
      for (const std::string& name : tracepoints.names_in(category)) {
        count += !has_pattern_ || add(prefix + name, Listed::KIND_TRACEPOINT) != nullptr;
      }
      if (count == 0) continue;
      wire::TracepointCategory& entry = *list_.add_categories();
      entry.set_name(category);
      entry.set_tracepoints(count);
    }
  }

  // The best that any cluster does, and where it does that.
  void test(const events::EventSpec& spec, Listed& listed) {
    if (is_refused_) return;
    Verdict best;
    std::vector<uint32_t> best_cpus;
    size_t all_cpus = 0;
    for (std::vector<uint32_t> cpus : clusters_) {
      all_cpus += cpus.size();
      std::erase_if(cpus, [&](uint32_t cpu) { return !spec.opens_on(cpu); });
      if (cpus.empty()) continue;
      const Verdict verdict = spec.is_uncore ? test_uncore(spec, cpus[0]) : test_on(spec, cpus[0]);
      if (best_cpus.empty() || rank(verdict.support) > rank(best.support)) {
        best = verdict;
        best_cpus.clear();
      }
      if (verdict.support == best.support)
        best_cpus.insert(best_cpus.end(), cpus.begin(), cpus.end());
    }
    listed.set_support(best.support);
    listed.set_note(best.note);
    if (best_cpus.size() == all_cpus) return;
    std::sort(best_cpus.begin(), best_cpus.end());
    for (const uint32_t cpu : best_cpus) listed.add_cpus(cpu);
  }

  Verdict test_uncore(const events::EventSpec& spec, uint32_t cpu) {
    const int code = kernel_.try_open(attr_for(spec), kEveryThread, cpu);
    if (code == 0) return {Listed::SUPPORT_COUNTS, "for the whole system only"};
    return {user_only_ ? Listed::SUPPORT_UNTESTED : Listed::SUPPORT_NONE, std::strerror(code)};
  }

  Verdict test_on(const events::EventSpec& spec, uint32_t cpu) {
    perf_event_attr attr = attr_for(spec);
    const std::optional<Trial> counted = kernel_.run_trial(attr, cpu, kCountingNs);
    if (!counted) return {Listed::SUPPORT_UNTESTED, "the agent may not run on its CPU"};
    if (counted->error == ENOENT || counted->error == ENODEV) return {Listed::SUPPORT_NONE};
    if (counted->error == kCounterInUse) {
      return {Listed::SUPPORT_UNTESTED,
              "another recording or program is using its counter; list again when that has ended"};
    }
    if (counted->error != 0) return {Listed::SUPPORT_NONE, std::strerror(counted->error)};
    if (!counted->was_scheduled) return {Listed::SUPPORT_NONE, "opens, but never gets a counter"};
    if (counted->count == 0 && spec.counts_any_code()) {
      return {Listed::SUPPORT_NONE, "opens, but stays at zero"};
    }

    attr.sample_period = spec.is_discrete() ? 1 : std::max(counted->count, kSteadyCount);
    if (kernel_.try_open(attr, kThisThread, cpu) != 0) {
      return {Listed::SUPPORT_COUNTS, "refuses to sample"};
    }
    if (arch::kNative.counter_overflow_may_panic && spec.type != PERF_TYPE_SOFTWARE &&
        !spec.counts_any_code()) {
      return {Listed::SUPPORT_OPENS, "not tried, as it can crash some RISC-V kernels"};
    }
    const Trial sampled = kernel_.run_trial(attr, cpu, kSamplingNs).value_or(Trial{});
    if (sampled.samples > 0) return {Listed::SUPPORT_SAMPLES};
    if (sampled.count / 3 < attr.sample_period) {
      return {Listed::SUPPORT_OPENS, "too rare in the test to give a sample"};
    }
    return {Listed::SUPPORT_COUNTS, "opens for sampling, but never delivers a sample"};
  }

  perf_event_attr attr_for(const events::EventSpec& spec) const {
    perf_event_attr attr{.size = sizeof attr};
    attr.exclude_kernel = user_only_;
    spec.apply_to(attr);
    return attr;
  }

  std::string glob_;
  bool has_pattern_;
  const Clusters& clusters_;
  PerfKernel& kernel_;
  bool user_only_ = false;
  bool is_refused_ = false;
  wire::EventList list_;
};

}  // namespace

wire::EventList list_events(const std::string& pattern, const Clusters& clusters,
                            PerfKernel& kernel, const events::EventDirs& directories) {
  return Lister(pattern, clusters, kernel).list(directories);
}

wire::EventList list_events(const wire::ListEvents& request) {
  const wire::BoardFacts facts = board::read_board_facts();
  Clusters clusters;
  for (const wire::ClusterFacts& cluster : facts.clusters()) {
    clusters.emplace_back(cluster.cpus().begin(), cluster.cpus().end());
  }
  PerfKernel kernel;
  return list_events(request.pattern(), clusters, kernel, {});
}

}  // namespace flame::agent::perf
