#include "agent/probes/numeric/timing.h"

#include <algorithm>
#include <cstdio>

#include "agent/os/system.h"
#include "common/probes/repeats.h"

namespace flame::agent::probes::numeric {
namespace {

constexpr int kFullRepeats = 7;
constexpr int kQuickRepeats = 3;
constexpr double kQuickRunS = 0.15;
constexpr double kSteadySpread = 0.02;

// Units of work a second, over at least one run.
double time_repeat(Kernel& kernel, double seconds, const Poll& poll) {
  const uint64_t end_ns =
      os::now_ns(CLOCK_MONOTONIC) + static_cast<uint64_t>(seconds * base::kNsPerSecond);
  double units = 0;
  uint64_t timed_ns = 0;
  for (uint64_t finish_ns = 0; finish_ns < end_ns;) {
    poll();
    kernel.prepare();
    const uint64_t start_ns = os::now_ns(CLOCK_MONOTONIC);
    units += kernel.run(poll);
    finish_ns = os::now_ns(CLOCK_MONOTONIC);
    timed_ns += finish_ns - start_ns;
  }
  return units * base::kNsPerSecond / static_cast<double>(std::max<uint64_t>(timed_ns, 1));
}

// Not through ProbeRun::check, which knows only equality. The first failure stands.
void record(wire::ProbeResult& result, const std::string& name, const Finding& finding) {
  wire::Check* check = nullptr;
  for (wire::Check& earlier : *result.mutable_checks()) {
    if (earlier.name() == name) check = &earlier;
  }
  if (check != nullptr && !check->passed()) return;
  if (check == nullptr) check = result.add_checks();
  char text[64];
  check->set_name(name);
  std::snprintf(text, sizeof text, "%.13g", finding.value);
  check->set_value(text);
  if (finding.tolerance == 0) {
    std::snprintf(text, sizeof text, "%.13g", finding.expected);
  } else if (finding.expected == 0) {
    std::snprintf(text, sizeof text, "at most %g", finding.tolerance);
  } else {
    std::snprintf(text, sizeof text, "%.13g within %.1g", finding.expected, finding.tolerance);
  }
  check->set_expected(text);
  check->set_passed(finding.holds());
}

}  // namespace

wire::Measurement time_kernel(ProbeRun& run, const ProbeRun::Rate& rate,
                              const std::string& check_prefix,
                              const std::function<KernelPtr()>& make) {
  const int repeats = run.quick() ? kQuickRepeats : kFullRepeats;
  const double repeat_s = (run.quick() ? kQuickRunS : rate.full_run_s) / repeats;
  const Poll poll = [&] { run.throw_if_interrupted(); };
  std::vector<KernelPtr> kernels(run.cpus().size());
  std::vector<double> rates(kernels.size());
  run.on_each_cpu([&](size_t thread) { kernels[thread] = make(); });

  wire::Measurement measurement;
  measurement.set_metric(rate.metric);
  measurement.set_unit(rate.unit);
  for (int repeat = 0; repeat < repeats; ++repeat) {
    run.on_each_cpu(
        [&](size_t thread) { rates[thread] = time_repeat(*kernels[thread], repeat_s, poll); });
    double total = 0;
    for (size_t thread = 0; thread < kernels.size(); ++thread) {
      total += rates[thread];
      for (const Finding& finding : kernels[thread]->verify()) {
        record(run.result(), check_prefix + finding.name, finding);
      }
    }
    measurement.add_repeats(rate.units_per_iteration * total);
  }
  measurement.set_value(flame::probes::quantile(measurement, 0.5));
  measurement.set_unsteady(flame::probes::spread_of(measurement) > kSteadySpread);
  return measurement;
}

}  // namespace flame::agent::probes::numeric
