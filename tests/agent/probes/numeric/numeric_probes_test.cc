#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <map>

#include "agent/bench/pinned_run.h"
#include "agent/probes/numeric/nbench_random.h"
#include "agent/probes/numeric/timing.h"
#include "agent/probes/registry.h"

namespace flame::agent::probes::numeric {
namespace {

struct Case {
  const char* name;
  KernelPtr (*make)();
};

constexpr Case kCases[] = {
    {"whetstone_short", [] { return make_whetstone(WhetstoneLoop::kShort); }},
    {"whetstone_full", [] { return make_whetstone(WhetstoneLoop::kFull); }},
    {"linpack_100", [] { return make_linpack(100, 201); }},
    {"linpack_200", [] { return make_linpack(200, 200); }},
    {"numeric_sort", make_numeric_sort},
    {"string_sort", make_string_sort},
    {"bitfield", make_bitfield},
    {"fp_emulation", make_fp_emulation},
    {"fourier", make_fourier},
    {"assignment", make_assignment},
    {"idea", make_idea},
    {"huffman", make_huffman},
    {"neural_net", make_neural_net},
    {"lu_decomposition", make_lu_decomposition},
};

void run_once(Kernel& kernel) {
  kernel.prepare();
  kernel.run([] {});
}

bool is_valid(const Kernel& kernel) {
  return std::ranges::all_of(kernel.verify(), &Finding::holds);
}

class EachKernel : public testing::TestWithParam<Case> {};

TEST_P(EachKernel, PassesItsChecksRunAfterRun) {
  const KernelPtr kernel = GetParam().make();
  for (int round = 0; round < 2; ++round) {
    run_once(*kernel);
    for (const Finding& finding : kernel->verify()) {
      EXPECT_NEAR(finding.value, finding.expected, finding.tolerance) << finding.name;
    }
  }
}

TEST_P(EachKernel, FailsIfTheWorkIsSkipped) {
  const KernelPtr kernel = GetParam().make();
  run_once(*kernel);
  kernel->prepare();
  EXPECT_FALSE(is_valid(*kernel));
}

TEST_P(EachKernel, FailsIfTheResultIsSpoiled) {
  const KernelPtr kernel = GetParam().make();
  run_once(*kernel);
  for (std::byte& byte : kernel->output().first(8)) byte ^= std::byte{0x40};
  EXPECT_FALSE(is_valid(*kernel));
}

INSTANTIATE_TEST_SUITE_P(Numeric, EachKernel, testing::ValuesIn(kCases),
                         [](const auto& test) { return test.param.name; });

TEST(Whetstone, NoCheckPassesWithoutItsModule) {
  const KernelPtr kernel = make_whetstone(WhetstoneLoop::kShort);
  kernel->prepare();
  EXPECT_TRUE(std::ranges::none_of(kernel->verify(), &Finding::holds));
}

TEST(Linpack, SolvesToAllOnesAndCountsItsOperations) {
  const KernelPtr kernel = make_linpack(100, 201);
  kernel->prepare();
  EXPECT_NEAR(kernel->run([] {}), 686.667, 0.001);
  const auto* x = reinterpret_cast<const double*>(kernel->output().data());
  for (int i = 0; i < 100; ++i) EXPECT_NEAR(x[i], 1, 1e-11);
  // 1.7, or 1.9 with fused multiply-add.
  EXPECT_NEAR(kernel->verify().front().value, 1.8, 0.3);
}

TEST(NbenchRandom, GivesTheKnownSequence) {
  NbenchRandom random;
  for (const int expected : {-515045, 392519, -200022}) EXPECT_EQ(random.next(), expected);
}

wire::ProbeResult run_quickly(const Probe& probe) {
  const uint32_t cpu = sched_getcpu();
  wire::BoardFacts board;
  board.add_clusters()->add_cpus(cpu);
  const std::atomic<bool> stop = false;
  return std::async(std::launch::async,
                    [&] { return bench::run_pinned(probe, {cpu}, board, {.quick = true}, stop); })
      .get();
}

TEST(NumericProbes, ReportCheckedScoresWithRepeats) {
  std::map<std::string, double> scores;
  wire::StartBench request;
  for (const char* name : {"whetstone", "linpack", "nbench"}) request.add_probes(name);
  for (const Probe& probe : choose_probes(request)) {
    const wire::ProbeResult result = run_quickly(probe);
    EXPECT_EQ(result.error(), "");
    EXPECT_GE(result.checks_size(), 2);
    for (const wire::Check& check : result.checks()) EXPECT_TRUE(check.passed()) << check.name();
    for (const wire::Measurement& measurement : result.measurements()) {
      EXPECT_GE(measurement.repeats_size(), 3);
      scores[measurement.metric()] = measurement.value();
    }
  }
  EXPECT_EQ(scores.size(), 16);
  for (const char* metric : {"mwips", "kflops", "kflops_200", "memory_index", "integer_index"}) {
    EXPECT_GT(scores[metric], 0) << metric;
  }
  EXPECT_NEAR(scores["float_index"],
              std::cbrt(scores["fourier"] / 1565.5 * scores["neural_net"] / 1.4799 *
                        scores["lu_decomposition"] / 26.732),
              1e-6);
}

class WrongAtFirst : public Kernel {
 public:
  void prepare() override {}
  double run(const Poll& /*poll*/) override { return 1; }
  Findings verify() const override { return {{"error", verified_++ == 0 ? NAN : 0.0, 0, 1}}; }
  std::span<std::byte> output() override { return {}; }

 private:
  mutable int verified_ = 0;
};

TEST(NumericProbes, OneWrongRepeatFailsTheCheck) {
  const wire::ProbeResult result = run_quickly(
      {"faulty", flame::probes::Placement::kEachCluster, [](ProbeRun& run) {
         time_kernel(run, {"rate", "1/s"}, "", [] { return std::make_unique<WrongAtFirst>(); });
       }});
  ASSERT_EQ(result.checks_size(), 1);
  EXPECT_FALSE(result.checks(0).passed());
  EXPECT_EQ(result.checks(0).value(), "nan");
}

}  // namespace
}  // namespace flame::agent::probes::numeric
