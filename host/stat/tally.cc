#include "host/stat/tally.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "common/base/error.h"
#include "common/base/nanoseconds.h"
#include "host/stat/meanings.h"

namespace flame::host::stat {
namespace {

constexpr const char* kStandsStill = "the counter opens but does not advance while code runs";

double growth(uint64_t before, uint64_t after) {
  return static_cast<double>(after - std::min(before, after));
}

// A counter's readings, added up over threads and CPUs.
struct Sum {
  double scaled = 0;
  double covered_ns = 0;  // The enabled time that `scaled` stands for.
  double enabled_ns = 0;
  double running_ns = 0;
  bool has_ever_moved = false;
  std::map<uint32_t, double> scaled_by_cpu;

  // Each place is scaled by itself, since a fast core's rate says little of a slow one's.
  void add(const wire::CounterReading& before, const wire::CounterReading& after) {
    const double running = growth(before.running_ns(), after.running_ns());
    const double enabled = std::max(running, growth(before.enabled_ns(), after.enabled_ns()));
    enabled_ns += enabled;
    running_ns += running;
    has_ever_moved |= after.value() != 0;
    const double events =
        running == 0 ? 0 : growth(before.value(), after.value()) * (enabled / running);
    if (after.has_cpu()) scaled_by_cpu[after.cpu()] += events;
    if (running == 0) return;
    scaled += events;
    covered_ns += enabled;
  }
};

bool any_code_causes(const Count& count) {
  switch (count.meaning) {
    case wire::MEANING_AS_NAMED:
    case wire::MEANING_UNKNOWN:
      return count.name == "cycles" || count.name == "instructions" || count.name == "branches";
    case wire::MEANING_CONDITIONAL_BRANCHES:
    case wire::MEANING_PREDICTABLE_BRANCHES:
    case wire::MEANING_RETIRED_BRANCHES:
    case wire::MEANING_L1I_ACCESSES:
    case wire::MEANING_L1D_ACCESSES:
    case wire::MEANING_L1D_LOADS:
      return true;
    default:
      return false;
  }
}

std::string why_not_counted(const Count& count, const Sum& sum) {
  if (sum.enabled_ns == 0) return "the target did not run";
  if (sum.running_ns == 0) return "it never got a hardware counter; name fewer events with -e";
  // Some RISC-V firmware lets a counter open and never starts it.
  if (!sum.has_ever_moved && any_code_causes(count)) {
    return kStandsStill;
  }
  return "";
}

Count count_of(const wire::Counter& counter, const Sum& sum) {
  Count count{.name = counter.name(),
              .unit = counter.unit(),
              .reason = counter.unsupported_reason(),
              .is_supported = counter.unsupported_reason().empty() || counter.is_busy(),
              .enabled_ns = sum.enabled_ns,
              .running_ns = sum.running_ns,
              .meaning = checked_meaning(counter.meaning())};
  if (count.reason.empty()) count.reason = why_not_counted(count, sum);
  if (!count.reason.empty()) return count;
  const double uncovered_factor = sum.enabled_ns / sum.covered_ns;
  const double scale = counter.unit().empty() ? 1 : counter.scale();
  count.series.values = {std::round(sum.scaled * uncovered_factor) * scale};
  for (const auto& [cpu, events] : sum.scaled_by_cpu) {
    count.by_cpu[cpu] = events * uncovered_factor * scale;
  }
  return count;
}

// No misses among accesses that were not counted is no result.
void discard_false_zeros(std::vector<Count>& counts) {
  std::set<wire::Meaning> still;
  for (const Count& count : counts) {
    if (count.reason == kStandsStill && facts_of(count.meaning)) still.insert(count.meaning);
  }
  for (Count& count : counts) {
    const MeaningFacts* facts = facts_of(count.meaning);
    if (facts == nullptr || !still.contains(facts->whole) || count.series.mean() != 0) continue;
    count.series.values.clear();
    count.reason = kStandsStill;
  }
}

void append(RunStatistics& series, const RunStatistics& more) {
  series.values.insert(series.values.end(), more.values.begin(), more.values.end());
}

}  // namespace

std::optional<double> RunStatistics::mean() const {
  if (values.empty()) return std::nullopt;
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

std::optional<double> RunStatistics::standard_deviation() const {
  if (values.size() < 2) return std::nullopt;
  const double centre = mean().value_or(0);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

std::optional<double> RunStatistics::spread_percent() const {
  const std::optional<double> deviation = standard_deviation();
  if (!deviation || *deviation == 0) return deviation;
  return 100 * *deviation / std::sqrt(static_cast<double>(values.size())) / mean().value_or(0);
}

std::optional<double> Count::counted_percent() const {
  if (enabled_ns == 0) return std::nullopt;
  return 100 * (running_ns / enabled_ns);
}

Tally tally_between(const wire::CountingStart& start, const wire::CountingSnapshot& before,
                    const wire::CountingSnapshot& after) {
  const bool from_start = before.readings().empty();
  std::vector<Sum> sums(start.counters_size());
  for (int i = 0; i < after.readings_size(); ++i) {
    const wire::CounterReading& reading = after.readings(i);
    if (reading.counter() >= sums.size() ||
        (!from_start && before.readings_size() != after.readings_size())) {
      throw base::Error("the board sent readings that do not fit its counters");
    }
    sums[reading.counter()].add(from_start ? wire::CounterReading() : before.readings(i), reading);
  }

  Tally tally;
  for (int i = 0; i < start.counters_size(); ++i) {
    tally.counts.push_back(count_of(start.counters(i), sums[i]));
  }
  discard_false_zeros(tally.counts);
  tally.elapsed_s.values = {growth(before.elapsed_ns(), after.elapsed_ns()) / base::kNsPerSecond};
  if (after.has_cpu_times() && before.elapsed_ns() == 0) {
    tally.user_s.values = {base::to_seconds(after.cpu_times().user_ns())};
    tally.system_s.values = {base::to_seconds(after.cpu_times().system_ns())};
  }
  return tally;
}

void add_run(Tally& runs, const Tally& run) {
  if (runs.elapsed_s.values.empty()) {
    runs = run;
    return;
  }
  if (!std::ranges::equal(runs.counts, run.counts, {}, &Count::name, &Count::name)) {
    throw base::Error("the board's counters changed between runs");
  }
  for (size_t i = 0; i < run.counts.size(); ++i) {
    Count& count = runs.counts[i];
    append(count.series, run.counts[i].series);
    count.enabled_ns += run.counts[i].enabled_ns;
    count.running_ns += run.counts[i].running_ns;
    for (const auto& [cpu, events] : run.counts[i].by_cpu) count.by_cpu[cpu] += events;
    if (count.series.values.empty()) continue;
    count.reason.clear();
    count.is_supported = true;
  }
  append(runs.elapsed_s, run.elapsed_s);
  append(runs.user_s, run.user_s);
  append(runs.system_s, run.system_s);
}

}  // namespace flame::host::stat
