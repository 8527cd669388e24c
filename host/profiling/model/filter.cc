#include "host/profiling/model/filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "host/profiling/model/board_tracks.h"
#include "host/profiling/model/filter_conditions.h"
#include "host/profiling/model/heap_history.h"
#include "host/profiling/model/known_fields.h"
#include "host/profiling/model/triggers.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::model {
namespace {

bool matches_any(const Profile& profile, const Filter::RowTest& test) {
  for (const Measure& measure : profile.measures) {
    for (size_t row = 0; row < measure.size(); ++row) {
      if (test(measure, row)) return true;
    }
  }
  return false;
}

// Returns the account: "25.0% of the samples (50 of 200)".
std::string keep_passing(Measure& measure, uint64_t before,
                         const std::vector<Filter::RowTest>& tests,
                         const std::vector<Filter::Condition>& conditions) {
  std::vector<bool> passes(measure.size());
  for (size_t row = 0; row < passes.size(); ++row) {
    passes[row] = std::ranges::all_of(tests, [&](const auto& test) { return test(measure, row); });
  }
  keep_rows(measure, passes);
  for (const Filter::Condition& condition : conditions) condition.clip(measure);

  const uint64_t after = total_weight(measure);
  const double share = after == 0 ? 0 : static_cast<double>(after) / static_cast<double>(before);
  return fmt::format("{:.1f}% of the {} ({} of {})", 100 * share, measure.unit.name(),
                     support::grouped(after), support::grouped(before));
}

// A wait passes if a row of the off-cpu measure that was all of it would.
void keep_passing(Scheduling& scheduling, const std::vector<Filter::RowTest>& tests,
                  const std::vector<Filter::Condition>& conditions) {
  Measure probe = make_measure(MeasureKind::kOffCpu);
  probe.add({});
  const auto passes = [&](const Wait& wait) {
    probe.time_ns[0] = wait.start_ns;
    probe.thread[0] = wait.thread;
    probe.cpu[0] = wait.cpu;
    probe.stack[0] = wait.stack;
    probe.weight[0] = std::max<uint64_t>(wait.duration_ns / base::kNsPerUs, 1);
    return std::ranges::all_of(tests, [&](const auto& test) { return test(probe, 0); });
  };
  for (const Wait& wait : std::exchange(scheduling.waits, {})) {
    (passes(wait) ? scheduling.waits : scheduling.filtered_out).push_back(wait);
  }
  const bool totals_hold = std::ranges::all_of(conditions, &Filter::Condition::keeps_whole_threads);
  std::erase_if(scheduling.run_queue_times, [&](const RunQueueTime& total) {
    return !totals_hold || !passes({.thread = total.thread});
  });
}

// A span is kept whole, like a wait. It has no stack or CPU.
void keep_passing(std::vector<Span>& spans, const std::vector<Filter::RowTest>& tests,
                  const std::vector<Filter::Condition>& conditions) {
  Measure probe = make_measure(MeasureKind::kWall);
  probe.add({});
  for (size_t i = 0; i < tests.size(); ++i) {
    if (!conditions[i].keeps_whole_threads && !conditions[i].is_of_time) continue;
    std::erase_if(spans, [&](const Span& span) {
      probe.time_ns[0] = span.start_ns;
      probe.thread[0] = span.thread;
      probe.weight[0] = std::max<uint64_t>(span.duration_ns / base::kNsPerUs, 1);
      return !tests[i](probe, 0);
    });
  }
}

void narrow_range(HeapHistory& history, const Filter::Condition& condition) {
  std::vector<MissingSamples> range{{history.from_ns, history.to_ns}};
  condition.clip_gaps(range);
  history.from_ns = range.empty() ? history.to_ns : range.front().from_ns;
  history.to_ns = range.empty() ? history.to_ns : range.front().to_ns;
}

std::shared_ptr<const Triggers> triggers_in_range(
    Triggers triggers, const std::vector<Filter::Condition>& conditions) {
  std::erase_if(triggers.fired, [&](const Trigger& trigger) {
    std::vector<MissingSamples> moment{{trigger.time_ns, trigger.time_ns}};
    for (const Filter::Condition& condition : conditions) condition.clip_gaps(moment);
    return moment.empty();
  });
  return triggers.fired.empty() ? nullptr : std::make_shared<Triggers>(std::move(triggers));
}

// Null after --span or --cpu, since a change does not say where its blocks were allocated.
std::shared_ptr<const HeapHistory> passing_part(HeapHistory history,
                                                const std::vector<Filter::RowTest>& tests,
                                                const std::vector<Filter::Condition>& conditions) {
  Measure probe = make_measure(MeasureKind::kHeap);
  probe.add({});
  for (size_t i = 0; i < tests.size(); ++i) {
    const Filter::Condition& condition = conditions[i];
    if (condition.is_of_time) {
      narrow_range(history, condition);
      continue;
    }
    if (condition.needs_recording && !condition.keeps_whole_threads) return nullptr;
    const auto passes = [&](ThreadId thread, StackId stack) {
      probe.thread[0] = thread;
      probe.stack[0] = stack;
      return tests[i](probe, 0);
    };
    std::vector<bool> has_kept(history.processes.size());
    std::vector<bool> has_lost(history.processes.size());
    std::erase_if(history.changes, [&](const HeapChange& change) {
      const bool is_kept = passes(change.thread, change.stack);
      (is_kept ? has_kept : has_lost)[change.process] = true;
      return !is_kept;
    });
    for (size_t index = 0; index < history.processes.size(); ++index) {
      HeapProcess& process = history.processes[index];
      process.lasted &=
          has_kept[index] || (condition.keeps_whole_threads && passes(process.thread, kEmptyStack));
      history.is_partial |= process.lasted && has_lost[index];
    }
  }
  return std::make_shared<const HeapHistory>(std::move(history));
}

TimeRange part_in_time(const TimeRange& time, const Filter::Condition& condition) {
  std::vector<MissingSamples> range{{time.from_ns, time.to_ns - 1}};
  condition.clip_gaps(range);
  return range.empty() ? TimeRange{0, 0} : TimeRange{range[0].from_ns, range[0].to_ns + 1};
}

// Null if no reading is left.
std::shared_ptr<const BoardTracks> part_in_time(BoardTracks board,
                                                const Filter::Condition& condition) {
  std::vector<MissingSamples> range{{0, UINT64_MAX}};
  condition.clip_gaps(range);
  if (range.empty()) return nullptr;
  clip_tracks(board, range.front().from_ns, range.front().to_ns);
  return board.time_ns.empty() ? nullptr : std::make_shared<const BoardTracks>(std::move(board));
}

}  // namespace

Filter::Filter(const FilterFlags& flags) : conditions_(parse_conditions(flags)) {}

void Filter::apply(Profile& profile, const std::string& source) const {
  if (conditions_.empty()) return;
  std::vector<RowTest> tests;
  std::vector<std::string> texts;
  std::vector<Warning> unmatched;
  for (const Condition& condition : conditions_) {
    if (condition.needs_recording && is_folded_text(profile)) {
      throw base::Error(fmt::format(
          "{} needs a recording: {} is folded text, which has no times, CPUs, processes or ids; "
          "--focus, --ignore and --comm (the first frame) work on it",
          condition.text, source));
    }
    tests.push_back(condition.test_for(profile));
    texts.push_back(condition.text);
    if (!matches_any(profile, tests.back())) {
      unmatched.push_back(
          {std::string(kUnmatchedCode),
           support::valid_utf8(fmt::format("{} leaves no sample of {}; {}", condition.text, source,
                                           condition.choices(profile)))});
    }
  }

  std::vector<uint64_t> totals;
  totals.reserve(profile.measures.size());
  for (const Measure& measure : profile.measures) totals.push_back(total_weight(measure));
  for (const Condition& condition : conditions_) condition.narrow(profile);
  std::vector<std::string> accounts;
  for (Measure& measure : profile.measures) {
    accounts.push_back(keep_passing(measure, totals[accounts.size()], tests, conditions_) +
                       (profile.measures.size() > 1 ? " of " + measure.name : ""));
  }
  if (profile.triggers) profile.triggers = triggers_in_range(*profile.triggers, conditions_);
  keep_passing(profile.scheduling, tests, conditions_);
  keep_passing(profile.spans, tests, conditions_);
  if (profile.heap) profile.heap = passing_part(*profile.heap, tests, conditions_);
  for (const Condition& condition : conditions_) {
    condition.clip_gaps(profile.gaps);
    profile.kept_time = part_in_time(profile.kept_time, condition);
    if (condition.is_of_time && profile.tracks)
      profile.tracks = part_in_time(*profile.tracks, condition);
  }
  const std::string account =
      fmt::format("filtered by {}: kept {}", fmt::join(texts, " "), fmt::join(accounts, ", "));
  unmatched.insert(unmatched.begin(), {std::string(kFilteredCode), support::valid_utf8(account)});
  profile.warnings.insert(profile.warnings.begin(), unmatched.begin(), unmatched.end());
}

}  // namespace flame::host::model
