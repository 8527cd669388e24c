#include <cmath>

#include "agent/probes/measurements.h"
#include "agent/probes/numeric/timing.h"

namespace flame::agent::probes {
namespace {

using numeric::time_kernel;

// The score is the lower of those at two leading dimensions, which meet the caches differently.
void measure_linpack(ProbeRun& run, const char* metric, const char* check_prefix, int order) {
  wire::Measurement& lower = *run.result().add_measurements();
  for (const int leading_dimension : {201, 200}) {
    const wire::Measurement measurement =
        time_kernel(run, {metric, "KFLOPS", 1, 1.6}, check_prefix,
                    [&] { return numeric::make_linpack(order, leading_dimension); });
    if (lower.repeats().empty() || measurement.value() < lower.value()) lower = measurement;
  }
}

enum Group : uint8_t { kMemory, kInteger, kFloat };
constexpr const char* kIndexNames[] = {"memory_index", "integer_index", "float_index"};

struct NbenchKernel {
  const char* metric;
  numeric::KernelPtr (*make)();
  Group group;
  double k6_per_s;  // On the AMD K6/233 whose indices are 1.
};

constexpr NbenchKernel kNbenchKernels[] = {
    {"numeric_sort", numeric::make_numeric_sort, kInteger, 118.73},
    {"string_sort", numeric::make_string_sort, kMemory, 14.459},
    {"bitfield", numeric::make_bitfield, kMemory, 27910000},
    {"fp_emulation", numeric::make_fp_emulation, kInteger, 9.0314},
    {"fourier", numeric::make_fourier, kFloat, 1565.5},
    {"assignment", numeric::make_assignment, kMemory, 1.0132},
    {"idea", numeric::make_idea, kInteger, 220.21},
    {"huffman", numeric::make_huffman, kInteger, 112.93},
    {"neural_net", numeric::make_neural_net, kFloat, 1.4799},
    {"lu_decomposition", numeric::make_lu_decomposition, kFloat, 26.732},
};

// A geometric mean over a group's kernels, whose measurements lead the result in the table's order.
void add_index(wire::ProbeResult& result, Group group) {
  wire::Measurement& index = add_measurement(result, kIndexNames[group], "index", 0);
  const auto mean = [&](const auto& rate_of) {
    double product = 1;
    int count = 0;
    for (int i = 0; i < std::ssize(kNbenchKernels); ++i) {
      if (kNbenchKernels[i].group != group) continue;
      product *= rate_of(result.measurements(i)) / kNbenchKernels[i].k6_per_s;
      ++count;
      if (result.measurements(i).unsteady()) index.set_unsteady(true);
    }
    return std::pow(product, 1.0 / count);
  };
  index.set_value(mean([](const wire::Measurement& kernel) { return kernel.value(); }));
  for (int i = 0; i < result.measurements(0).repeats_size(); ++i) {
    index.add_repeats(mean([i](const wire::Measurement& kernel) { return kernel.repeats(i); }));
  }
}

}  // namespace

// LOOP is fixed and whole runs are repeated, since a large LOOP makes the values subnormal.
template <>
void run_probe<flame::probes::probe_index("whetstone")>(ProbeRun& run) {
  using enum numeric::WhetstoneLoop;
  set_parameter(run, "precision", "double");
  set_parameter(run, "loops", run.quick() ? "10" : "1000");
  *run.result().add_measurements() = time_kernel(run, {"mwips", "MWIPS", 1, 3}, "", [&] {
    return numeric::make_whetstone(run.quick() ? kShort : kFull);
  });
}

template <>
void run_probe<flame::probes::probe_index("linpack")>(ProbeRun& run) {
  set_parameter(run, "precision", "double");
  set_parameter(run, "loops", "unrolled");
  measure_linpack(run, "kflops", "order_100_", 100);
  measure_linpack(run, "kflops_200", "order_200_", 200);
}

template <>
void run_probe<flame::probes::probe_index("nbench")>(ProbeRun& run) {
  set_parameter(run, "baseline", "AMD K6/233");
  run.result().add_notes(
      "the indices are approximate: the kernels do nbench's kinds and amounts of work, with other "
      "code");
  for (const NbenchKernel& kernel : kNbenchKernels) {
    *run.result().add_measurements() = time_kernel(run, {kernel.metric, "iterations/s", 1, 4.2},
                                                   std::string(kernel.metric) + '_', kernel.make);
  }
  for (const Group group : {kMemory, kInteger, kFloat}) add_index(run.result(), group);
}

}  // namespace flame::agent::probes
