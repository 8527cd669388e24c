#include "host/profiling/diff/total_cost.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/sampling.h"
#include "host/profiling/diff/statistics.h"
#include "host/profiling/diff/worth.h"
#include "host/profiling/model/board_tracks.h"
#include "host/profiling/model/recorded_time.h"
#include "host/profiling/model/span_filter.h"

namespace flame::host::diff {
namespace {

constexpr double kMostLostShare = 0.01;
constexpr double kBusyShare = 0.9;
constexpr double kKernelErrorNs = 10e6;  // /proc counts in steps of this length.
constexpr double kWaitErrorNs = 1e6;

constexpr std::string_view kRecordWhole =
    "record a fixed amount of work on each side, with connect BOARD -- COMMAND and no -d";

struct Obstacle {
  std::string why;
  std::string remedy;
};

// One run's, in the total's unit.
struct Cost {
  double amount = 0;
  std::optional<double> variance;
};

const model::Warning* find_warning(const DiffInput& input, std::string_view code) {
  const std::vector<model::Warning>& warnings = input.profile->warnings;
  const auto found = std::ranges::find(warnings, code, &model::Warning::code);
  return found == warnings.end() ? nullptr : &*found;
}

// perf.data names a target only if perf started it, and gmon.out is written as a program exits.
model::Extent extent_of(const DiffInput& input) {
  const model::Origin& origin = input.profile->origin;
  const bool is_whole = origin.format == model::SourceFormat::kGmon ||
                        (origin.format == model::SourceFormat::kPerfData &&
                         !origin.target.empty() && !find_warning(input, "perf-data-unfinished"));
  return is_whole ? model::Extent::kWholeCommand : origin.extent;
}

bool measures_cpu_time(const model::Measure& measure) {
  const std::optional<Worth> worth = worth_of(measure);
  return worth && worth->unit.is_time() &&
         (model::samples_a_clock(measure) || model::samples_cpu_time_evenly(measure) ||
          measure.stacks_estimated);
}

double ns_per_weight(const model::Measure& measure) {
  return worth_of(measure).value_or(Worth{}).in_time_unit(support::Unit::kNanoseconds).per_weight;
}

// The scheduler's account needs no samples, so it has neither their noise nor their losses.
bool has_kernel_account(const DiffInput& input) {
  const model::Profile& profile = *input.profile;
  const std::optional<model::CpuTime>& time = profile.origin.cpu_time;
  if (!time || input.measure != profile.measures.data() || !measures_cpu_time(*input.measure) ||
      find_warning(input, model::kFilteredCode)) {
    return false;
  }
  const auto checked_ns = static_cast<double>(time->sampled_ns);
  // It ends early for a process that has gone, and leaves out children that were never reaped.
  return checked_ns >= 0.98 * model::total_weight(*input.measure) * ns_per_weight(*input.measure) &&
         checked_ns <= 1.5 * time->kernel_ns + 5 * kKernelErrorNs;
}

bool lacks_samples(const DiffInput& input) {
  const model::Profile& profile = *input.profile;
  const bool is_damaged = std::ranges::count(profile.gaps, model::MissingSamples::Cause::kDamage,
                                             &model::MissingSamples::cause) > 0;
  const auto has = [&](std::string_view code) { return find_warning(input, code) != nullptr; };
  if (input.measure->unit == support::Unit::kBytes)
    return is_damaged || has("alloc-totals-low") || has("alloc-partial");
  return is_damaged || profile.lost > kMostLostShare * input.measure->size() || has("throttled") ||
         has("perf-data-throttled") || has("cpu-time-missing") || has("uncounted-loss");
}

// A thread that never rests, or CPUs that never do. More cost then means less work, not more time.
bool has_no_spare_time(const DiffInput& input) {
  const model::Profile& profile = *input.profile;
  const model::Measure& sampled = profile.measures.front();
  const double share_per_weight = ns_per_weight(sampled) / model::recorded_ns(profile);
  std::map<uint32_t, double> of_thread;
  std::map<uint32_t, double> of_cpu;
  double all = 0;
  for (size_t row = 0; row < sampled.size(); ++row) {
    const double share = sampled.weight[row] * share_per_weight;
    if ((of_thread[profile.threads[sampled.thread[row]].tid] += share) >= kBusyShare) return true;
    of_cpu[sampled.cpu[row]] += share;
    all += share;
  }
  std::map<uint32_t, double> loads = of_cpu;
  for (size_t i = 0; profile.tracks && i < profile.tracks->tracks.size(); ++i) {
    const model::Track& track = profile.tracks->tracks[i];
    if (track.kind != model::TrackKind::kCpuLoad || track.cpus.size() != 1) continue;
    if (const std::optional<model::TrackRange> range = model::range_of(track))
      loads[track.cpus[0]] = std::max(loads[track.cpus[0]], range->mean / 100);
  }
  double load = 0;
  for (const auto& [cpu, share] : of_cpu) load += loads[cpu] * share / all;
  return load >= kBusyShare;
}

std::string name_of_cost(const model::Measure& measure) {
  if (measures_cpu_time(measure)) return "CPU time";
  if (measure.kind == model::MeasureKind::kWall) return "thread time";
  if (measure.kind == model::MeasureKind::kOffCpu) return "waiting time";
  if (measure.kind == model::MeasureKind::kAlloc) return "allocation";
  if (measure.unit == support::Unit::kBytes) return "size";
  return has_rate(measure) ? "count of " + measure.name : "weight";
}

class TotalFinder {
 public:
  explicit TotalFinder(const Diff& diff) : diff_(diff) {
    for (const size_t side : {kBefore, kAfter}) {
      sides_[side] = each_repeat(diff.inputs[side]);
      all_.insert(all_.end(), sides_[side].begin(), sides_[side].end());
    }
    if (diff.inputs[kBefore].filters) filters_ = *diff.inputs[kBefore].filters;
    total_.what = name_of_cost(*all_.back().measure);
  }

  std::optional<Obstacle> find_obstacle() {
    if (auto obstacle = choose_unit()) return obstacle;
    if (diff_.shown.is_live_heap) return check_losses();
    if (!filters_.time.empty() || !filters_.slower_than.empty()) {
      return Obstacle{"--time and --slower-than keep an unknown part of the work",
                      "leave them out"};
    }
    if (auto obstacle = filters_.span.empty() ? check_extents() : std::nullopt) return obstacle;
    uses_kernel_account_ = std::ranges::all_of(all_, has_kernel_account);
    if (auto obstacle = check_losses()) return obstacle;
    const auto is_user_only = [](const DiffInput& run) {
      return find_warning(run, "user-only") != nullptr;
    };
    if (const DiffInput* odd = find_run(is_user_only);
        odd && !std::ranges::all_of(all_, is_user_only)) {
      return Obstacle{odd->name + " lacks the time in the kernel, unlike the rest",
                      "record both sides as the same user"};
    }
    return total_.is_per_second ? check_windows() : std::nullopt;
  }

  TotalCost total() && {
    Both<double> variances{};  // Of a single run, as far as measuring it goes.
    bool is_judged = true;
    double squares = 0;
    for (const size_t side : {kBefore, kAfter}) {
      std::vector<Cost> costs;
      for (const DiffInput& run : sides_[side]) costs.push_back(cost_of(run, side));
      for (const Cost& cost : costs) {
        total_.amounts[side] += cost.amount / costs.size();
        variances[side] += cost.variance.value_or(0) / costs.size();
        is_judged &= cost.variance.has_value();
      }
      for (const Cost& cost : costs) squares += std::pow(cost.amount - total_.amounts[side], 2);
    }
    const auto [before, after] = total_.amounts;
    total_.percent = before > 0 ? 100 * (after - before) / before : (after > 0 ? HUGE_VAL : 0);
    const Both<double> parts{1. / sides_[kBefore].size(), 1. / sides_[kAfter].size()};
    Variance variance(variances[kBefore] * parts[kBefore] + variances[kAfter] * parts[kAfter]);
    if (const double freedom = all_.size() - 2; freedom > 0)
      variance.raise_to(squares / freedom * (parts[kBefore] + parts[kAfter]), freedom);
    if (is_judged) {
      total_.noise = variance.limit(kTotalAlarms);
      total_.within_noise = std::abs(after - before) <= *total_.noise;
    }
    if (total_.is_per_second) total_.what += " per second";
    if (is_per_span()) total_.what += " per span";
    return std::move(total_);
  }

 private:
  bool is_per_span() const { return !filters_.span.empty() && !diff_.shown.is_live_heap; }

  template <typename Test>
  const DiffInput* find_run(const Test& test) const {
    const auto found = std::ranges::find_if(all_, test);
    return found == all_.end() ? nullptr : &*found;
  }

  std::optional<Obstacle> choose_unit() {
    Both<Worth> worths;
    const DiffInput* raw = find_run([](const DiffInput& run) { return !worth_of(*run.measure); });
    if (raw != nullptr && !diff_.shown.absolute) {
      return Obstacle{raw->name + " does not say what a sample costs",
                      "give recordings, or add --absolute if both sides cover the same work at the "
                      "same rate"};
    }
    for (const size_t side : {kBefore, kAfter}) {
      const model::Measure& measure = *diff_.inputs[side].measure;
      worths[side] = (raw != nullptr ? std::nullopt : worth_of(measure))
                         .value_or(Worth{1, measure.unit})
                         .in_time_unit(support::Unit::kNanoseconds);
      per_weight_[side] = worths[side].per_weight;
    }
    total_.unit = worths[kBefore].unit;
    if (raw != nullptr) total_.what = "weight";
    if (worths[kAfter].unit == total_.unit) return std::nullopt;
    return Obstacle{"the sides measure different things", "record the same event on both"};
  }

  std::optional<Obstacle> check_extents() {
    const auto having = [&](model::Extent extent) {
      return find_run([&](const DiffInput& run) { return extent_of(run) == extent; });
    };
    const DiffInput* unknown = having(model::Extent::kUnknown);
    const DiffInput* window = having(model::Extent::kWindow);
    const DiffInput* whole = having(model::Extent::kWholeCommand);
    if (window != nullptr && whole != nullptr) {
      return Obstacle{fmt::format("{} holds a whole command, but {} only a stretch of time",
                                  whole->name, window->name),
                      std::string(kRecordWhole)};
    }
    if (unknown != nullptr && (window != nullptr || !diff_.shown.absolute)) {
      return Obstacle{unknown->name + " does not say how much work it covers",
                      window != nullptr ? std::string(kRecordWhole)
                                        : "add --absolute if both sides cover the same work"};
    }
    const DiffInput* failed = find_run(
        [](const DiffInput& run) { return find_warning(run, "command-failed") != nullptr; });
    if (failed != nullptr && !diff_.shown.absolute) {
      return Obstacle{"the command failed in " + failed->name + ", and may not have done its work",
                      "record it again, or add --absolute if it did"};
    }
    total_.is_per_second = window != nullptr;
    return std::nullopt;
  }

  std::optional<Obstacle> check_losses() const {
    const bool needs_samples = !uses_kernel_account_ || total_.is_per_second;
    const DiffInput* run = needs_samples ? find_run(lacks_samples) : nullptr;
    if (run == nullptr) return std::nullopt;
    return Obstacle{run->name + " lacks some of its samples",
                    "see its warnings, and record it again"};
  }

  // Within a fixed time, the cost shows only in how much of that time the program needs.
  std::optional<Obstacle> check_windows() {
    const std::string remedy = std::string(kRecordWhole) + ", or compare spans with --span";
    if (all_.front().measure->has_duration())
      return Obstacle{"a thread's time in a recording of fixed length is fixed too", remedy};
    const auto shows_spare_time = [](const DiffInput& run) {
      return measures_cpu_time(run.profile->measures.front()) &&
             model::recorded_ns(*run.profile) > 0;
    };
    if (!std::ranges::all_of(all_, shows_spare_time) || !filters_.focus.empty() ||
        !filters_.ignore.empty() || !filters_.cpus.empty()) {
      return Obstacle{"these samples do not show whether the program kept up with its work",
                      remedy};
    }
    total_.is_least = std::ranges::any_of(sides_[kAfter], has_no_spare_time);
    if (!total_.is_least || std::ranges::none_of(sides_[kBefore], has_no_spare_time))
      return std::nullopt;
    return Obstacle{"the program or its CPUs were busy throughout, so slower code only did less",
                    remedy};
  }

  // A clock's samples count a thread's unbroken running to within one, however long it lasts. So
  // only the first sample of each stretch is a matter of chance.
  std::optional<double> variance_of_weight(const DiffInput& run, size_t side) const {
    const model::Measure& measure = *run.measure;
    if (measure.has_duration() && filters_.focus.empty() && filters_.ignore.empty())
      return std::pow(kWaitErrorNs / per_weight_[side], 2);
    const std::optional<std::vector<double>> weights = sample_weights(run);
    const double typical = diff_.shown.sides[side].sample_weight;
    if (typical == 0) return std::nullopt;
    if (!weights || !worth_of(measure)) return typical * model::total_weight(measure);
    const model::SourceFormat format = run.profile->origin.format;
    const bool is_timed =
        model::samples_cpu_time_evenly(measure) &&
        (format == model::SourceFormat::kOwn || format == model::SourceFormat::kPerfData);
    std::vector<double> last_ns(run.profile->threads.size(), -HUGE_VAL);
    double variance = 0;
    for (size_t row = 0; row < measure.size(); ++row) {
      const auto time_ns = static_cast<double>(measure.time_ns[row]);
      const double gap_ns = time_ns - std::exchange(last_ns[measure.thread[row]], time_ns);
      if (!is_timed || gap_ns * measure.frequency_hz > 1.5 * base::kNsPerSecond)
        variance += measure.weight[row] * (*weights)[row];
    }
    return variance;
  }

  Cost cost_of(const DiffInput& run, size_t side) const {
    const std::optional<model::CpuTime>& time = run.profile->origin.cpu_time;
    double divisor = total_.is_per_second ? base::to_seconds(model::recorded_ns(*run.profile)) : 1;
    if (is_per_span()) {
      divisor = 0;
      for (const model::Span& span : model::SpanChoice{filters_.span}.spans_in(*run.profile))
        divisor += span.count;
    }
    if (uses_kernel_account_ && time)
      return {time->kernel_ns / divisor, std::pow(kKernelErrorNs / divisor, 2)};
    const double factor = per_weight_[side] / divisor;
    Cost cost{factor * model::total_weight(*run.measure), variance_of_weight(run, side)};
    if (cost.variance) *cost.variance *= factor * factor;
    return cost;
  }

  const Diff& diff_;
  Both<std::vector<DiffInput>> sides_;
  std::vector<DiffInput> all_;
  model::FilterFlags filters_;
  Both<double> per_weight_{};
  bool uses_kernel_account_ = false;
  TotalCost total_;
};

}  // namespace

void find_total_cost(Diff& diff) {
  // Slow spans cost more by definition.
  if (diff.shown.is_per_span) return;
  TotalFinder finder(diff);
  if (std::optional<Obstacle> obstacle = finder.find_obstacle()) {
    diff.verdict.why_no_total = std::move(obstacle->why);
    diff.verdict.remedy = std::move(obstacle->remedy);
  } else {
    diff.verdict.total = std::move(finder).total();
  }
}

}  // namespace flame::host::diff
