#include "host/stat/metrics.h"

#include <algorithm>

#include "host/stat/meanings.h"

namespace flame::host::stat {
namespace {

constexpr double kMsPerSecond = 1e3;
constexpr double kMsPerNs = 1e-6;

struct Ratio {
  const char* numerator;
  const char* denominator;
  double factor;
  const char* key;
  const char* unit;
};

constexpr Ratio kRatios[] = {
    {"instructions", "cycles", 1, "ipc", "insn per cycle"},
    {"branch-misses", "branches", 100, "branch_miss_percent", "% of branches"},
    {"cache-misses", "cache-references", 100, "cache_miss_percent", "% of cache references"},
    {"stalled-cycles-frontend", "cycles", 100, "frontend_stall_percent", "% of cycles"},
    {"stalled-cycles-backend", "cycles", 100, "backend_stall_percent", "% of cycles"}};

struct StallTotal {
  const char* key;
  const char* label;
  std::vector<wire::Meaning> parts;
};

// ":u", ":k" or nothing.
std::string modes_of(const Count& count) {
  return count.name.substr(std::min(count.name.find(':'), count.name.size()));
}

// Only where the name can be taken at its word.
const Count* find_named(const Tally& tally, const std::string& name) {
  const auto found = std::ranges::find_if(tally.counts, [&](const Count& count) {
    return count.name == name && count.meaning == wire::MEANING_AS_NAMED && count.series.mean();
  });
  return found == tally.counts.end() ? nullptr : &*found;
}

const Count* find_meant(const Tally& tally, wire::Meaning meaning, const std::string& modes) {
  const auto found = std::ranges::find_if(tally.counts, [&](const Count& count) {
    return count.meaning == meaning && modes_of(count) == modes && count.series.mean();
  });
  return found == tally.counts.end() ? nullptr : &*found;
}

double mean_on(const Count& count, const std::vector<uint32_t>& cpus) {
  if (cpus.empty()) return count.series.mean().value_or(0);
  double sum = 0;
  for (const uint32_t cpu : cpus) sum += count.by_cpu.at(cpu);
  return sum / static_cast<double>(count.series.values.size());
}

// Over the CPUs that counted both, since one type of core may lack either event.
std::optional<DerivedFigure> divide(const Count& part, const Count* whole, double factor,
                                    const std::string& key, const std::string& unit) {
  if (whole == nullptr) return std::nullopt;
  std::vector<uint32_t> cpus;
  if (!part.by_cpu.empty() && !whole->by_cpu.empty()) {
    for (const auto& [cpu, events] : part.by_cpu) {
      if (whole->by_cpu.contains(cpu)) cpus.push_back(cpu);
    }
    if (cpus.empty()) return std::nullopt;
    if (cpus.size() == std::max(part.by_cpu.size(), whole->by_cpu.size())) cpus.clear();
  }
  const double divisor = mean_on(*whole, cpus);
  if (divisor == 0) return std::nullopt;
  return DerivedFigure{key, factor * mean_on(part, cpus) / divisor, unit, cpus};
}

// Only between counts of the same modes: all instructions over user cycles would mean nothing.
std::optional<DerivedFigure> ratio_by_name(const Count& count, const Tally& tally) {
  const std::string modes = modes_of(count);
  const std::string event = count.name.substr(0, count.name.size() - modes.size());
  for (const Ratio& ratio : kRatios) {
    if (event != ratio.numerator) continue;
    return divide(count, find_named(tally, ratio.denominator + modes), ratio.factor, ratio.key,
                  ratio.unit);
  }
  for (const auto& [misses, accesses] : {std::pair{"-load-misses", "-loads"},
                                         {"-store-misses", "-stores"},
                                         {"-prefetch-misses", "-prefetches"}}) {
    if (!event.ends_with(misses)) continue;
    const std::string partner = event.substr(0, event.rfind(misses)) + accesses;
    return divide(count, find_named(tally, partner + modes), 100, "miss_percent",
                  "% of " + partner);
  }
  return std::nullopt;
}

std::optional<DerivedFigure> ratio_by_meaning(const Count& count, const MeaningFacts& facts,
                                              const Tally& tally) {
  const std::string modes = modes_of(count);
  if (const MeaningFacts* whole = facts_of(facts.whole)) {
    if (auto share = divide(count, find_meant(tally, facts.whole, modes), 100, facts.key,
                            std::string("% of ") + whole->description)) {
      return share;
    }
  }
  // On Arm, this is perf's branch-misses.
  if (facts.meaning == wire::MEANING_PREDICTABLE_BRANCH_MISSES) {
    if (auto share = ratio_by_name(count, tally)) return share;
  }
  if (facts.basis == MeaningFacts::kCycles) {
    return divide(count, find_named(tally, "cycles" + modes), 100, facts.key, "% of cycles");
  }
  if (facts.basis == MeaningFacts::kTime) return std::nullopt;
  return divide(count, find_named(tally, "instructions" + modes), 1000, "per_1000_instructions",
                "per 1000 insn");
}

std::optional<DerivedFigure> ratio_of(const Count& count, const Tally& tally) {
  if (count.meaning == wire::MEANING_AS_NAMED) return ratio_by_name(count, tally);
  const MeaningFacts* facts = facts_of(count.meaning);
  return facts == nullptr ? std::nullopt : ratio_by_meaning(count, *facts, tally);
}

// The parts must cover the same CPUs.
std::optional<DerivedFigure> add_up(const StallTotal& total, const std::string& modes,
                                    const Tally& tally) {
  std::optional<DerivedFigure> sum;
  for (const wire::Meaning meaning : total.parts) {
    const Count* count = find_meant(tally, meaning, modes);
    const auto share = count == nullptr ? std::nullopt : ratio_of(*count, tally);
    if (!share || (sum && sum->cpus != share->cpus)) return std::nullopt;
    sum = DerivedFigure{total.key, (sum ? sum->value : 0) + share->value, total.label, share->cpus};
  }
  return sum;
}

}  // namespace

std::optional<DerivedFigure> metric_of(const Count& count, const Tally& tally,
                                       bool is_whole_system) {
  const std::optional<double> value = count.series.mean();
  const double elapsed_s = tally.elapsed_s.mean().value_or(0);
  if (!value || elapsed_s == 0) return std::nullopt;
  if (count.name == "task-clock" || count.name == "cpu-clock") {
    const double cpus = *value / kMsPerSecond / elapsed_s;
    return is_whole_system ? DerivedFigure{"cpus_counted", cpus, "CPUs, busy or idle"}
                           : DerivedFigure{"cpus_utilized", cpus, "CPUs utilized"};
  }
  if (auto ratio = ratio_of(count, tally)) return ratio;

  const Count* clock = find_named(tally, "task-clock");
  if (clock == nullptr) clock = find_named(tally, "cpu-clock");
  const double clock_ms = clock == nullptr ? 0 : clock->series.mean().value_or(0);
  if (clock_ms == 0 || !count.unit.empty()) return std::nullopt;
  // One mode's cycles over both modes' time is no clock rate.
  if (count.name == "cycles") {
    return DerivedFigure{"ghz", *value / clock_ms * kMsPerNs,
                         is_whole_system ? "GHz, idle time included" : "GHz"};
  }
  return DerivedFigure{"per_cpu_second", *value / clock_ms * kMsPerSecond, "/sec"};
}

std::vector<DerivedFigure> stall_totals(const Tally& tally) {
  const StallTotal totals[] = {
      {"frontend_stall_percent",
       "front end",
       {wire::MEANING_ICACHE_STALLS, wire::MEANING_ITLB_STALLS, wire::MEANING_PREDECODE_STALLS,
        wire::MEANING_OTHER_FRONTEND_STALLS}},
      {"dependency_stall_percent",
       "dependencies",
       {wire::MEANING_ADDRESS_STALLS, wire::MEANING_FP_STALLS,
        wire::MEANING_OTHER_INTERLOCK_STALLS}},
      {"memory_stall_percent", "memory", {wire::MEANING_LOAD_STALLS, wire::MEANING_STORE_STALLS}}};
  std::vector<DerivedFigure> figures;
  for (const StallTotal& total : totals) {
    std::optional<DerivedFigure> sum = add_up(total, "", tally);
    if (!sum) sum = add_up(total, ":u", tally);
    if (sum) figures.push_back(*sum);
  }
  return figures;
}

}  // namespace flame::host::stat
