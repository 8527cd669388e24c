#include "host/scores/import/run_scores.h"

#include <gmock/gmock.h>

#include "common/wire/packet.h"
#include "host/scores/model/metrics.h"

namespace flame::host::scores::importer {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

// CPUs 0-1 claim 1000 MHz and CPUs 2-3 claim 2000.
BenchRun big_little() {
  BenchRun run{.end = wire::BenchEnd()};
  run.header.mutable_board()->set_hostname("board");
  for (const uint32_t index : {0, 1}) {
    wire::ClusterFacts& cluster = *run.header.mutable_board()->mutable_facts()->add_clusters();
    cluster.add_cpus(2 * index);
    cluster.add_cpus(2 * index + 1);
    cluster.set_max_khz((index + 1) * 1'000'000);
  }
  return run;
}

void read_clock(wire::Conditions& moment, uint32_t cluster, double mhz) {
  wire::ClockReading& reading = *moment.add_clocks();
  reading.set_cluster(cluster);
  reading.set_mhz(mhz);
}

wire::ProbeResult& add_result(BenchRun& run, const std::vector<uint32_t>& cpus, double dmips) {
  wire::ProbeResult& result = run.results.emplace_back();
  result.set_probe("dhrystone");
  result.mutable_cpus()->Assign(cpus.begin(), cpus.end());
  wire::Measurement& measurement = *result.add_measurements();
  measurement.set_metric("dmips");
  measurement.set_value(dmips);
  return result;
}

TEST(RunScores, EachScoreHasTheClockOfItsOwnCoresAndTheFastestComesFirst) {
  BenchRun run = big_little();
  read_clock(*add_result(run, {0}, 10).mutable_before(), 0, 990);
  read_clock(*add_result(run, {2}, 30).mutable_before(), 1, 2010);
  add_result(run, {0, 1, 2, 3}, 80);

  const BoardScores board = scores_of_run(run, std::nullopt);
  EXPECT_THAT(board.warnings, IsEmpty());
  EXPECT_EQ(board.clock->mhz, 2010);
  ASSERT_EQ(board.scores.size(), 3);
  EXPECT_EQ(board.scores[0].value, 30);
  EXPECT_EQ(board.scores[0].clock->mhz, 2010);
  EXPECT_EQ(board.scores[1].clock->mhz, 990);
  EXPECT_EQ(board.scores[2].clock->mhz, 1500);
  EXPECT_EQ(board.scores[2].clock->source, ClockSource::kMeasured);
}

TEST(RunScores, AHostNameThatWasNeverSetIsNoName) {
  BenchRun run = big_little();
  EXPECT_EQ(scores_of_run(run, std::nullopt).name, "board");
  run.header.mutable_board()->set_hostname("(none)");
  EXPECT_EQ(scores_of_run(run, std::nullopt).name, "");
}

TEST(RunScores, AFalseClaimIsFlaggedAndNotUsed) {
  BenchRun run = big_little();
  read_clock(*add_result(run, {2}, 30).mutable_before(), 1, 1500);
  const BoardScores board = scores_of_run(run, std::nullopt);
  EXPECT_EQ(board.scores[0].clock->mhz, 1500);
  EXPECT_THAT(board.warnings, Contains(HasSubstr("ran at 1500 MHz, but cpufreq says 2000")));
  EXPECT_THAT(board.warnings, Contains(HasSubstr("was not measured, so its claim of 1000 MHz")));

  const BoardScores overridden = scores_of_run(run, 1800);
  EXPECT_EQ(overridden.scores[0].clock->mhz, 1800);
  EXPECT_EQ(overridden.clock->source, ClockSource::kUser);
}

// A result for each two readings.
void add_readings(BenchRun& run, const std::vector<uint32_t>& cpus,
                  const std::vector<double>& mhz) {
  for (size_t i = 0; i < mhz.size(); i += 2) {
    wire::ProbeResult& result = add_result(run, cpus, 30);
    read_clock(*result.mutable_before(), 1, mhz[i]);
    read_clock(*result.mutable_after(), 1, mhz[i + 1]);
  }
}

bool speaks_of(const BenchRun& run, const std::string& text) {
  return testing::Value(scores_of_run(run, std::nullopt).warnings, Contains(HasSubstr(text)));
}

TEST(RunScores, NeitherJitterNorAStrayReadingNorALowerClockOfAllCoresIsAFall) {
  for (const std::vector<double>& mhz :
       {std::vector<double>{2040, 2071, 2062, 2011, 1976, 1907, 1945, 1895, 1957, 1921},
        std::vector<double>{2000, 2000, 1850, 2000, 2000, 1800, 2000, 2000}}) {
    BenchRun run = big_little();
    add_readings(run, {2}, mhz);
    add_readings(run, {2, 3}, {1700, 1700, 1700, 1700, 1700, 1700});
    EXPECT_FALSE(speaks_of(run, "fell")) << mhz[0];
    EXPECT_FALSE(speaks_of(run, "uncertain")) << mhz[0];
  }
}

TEST(RunScores, HeatIsNotBlamedForTwoReadingsOrInAVirtualMachine) {
  BenchRun run = big_little();
  add_readings(run, {2}, {2000, 1600});
  EXPECT_TRUE(speaks_of(run, "read 2000 MHz before dhrystone and 1600 after it"));
  EXPECT_FALSE(speaks_of(run, "throttling"));
  add_readings(run, {2}, {1600, 1600, 1600, 1600});
  EXPECT_TRUE(speaks_of(run, "throttling"));
  run.header.mutable_board()->mutable_facts()->set_hypervisor("xen");
  EXPECT_TRUE(speaks_of(run, "other guests"));
  EXPECT_FALSE(speaks_of(run, "throttling"));
}

wire::ProgramRun& add_program(BenchRun& run, const std::string& output) {
  run.header.add_probes("./mine");
  wire::ProbeResult& result = run.results.emplace_back();
  result.set_probe("./mine");
  result.add_cpus(2);
  read_clock(*result.mutable_before(), 1, 1990);
  read_clock(*result.mutable_after(), 1, 2010);
  result.mutable_program()->set_output(output);
  return *result.mutable_program();
}

TEST(RunScores, AUsersStreamThatFitsInTheCacheIsNotOfRam) {
  BenchRun run = big_little();
  auto& cluster = *run.header.mutable_board()->mutable_facts()->mutable_clusters(1);
  cluster.add_caches()->set_size_bytes(4 << 20);
  for (const std::string elements : {"100000", "200000"})
    add_program(run, "STREAM version $Revision: 5.10 $\nArray size = " + elements +
                         " (elements)\nCopy: 2000.5 0.033 0.032 0.034\n");
  const BoardScores board = scores_of_run(run, std::nullopt);
  EXPECT_EQ(caveat_of(board.scores.front()), "cache, not RAM");
  EXPECT_EQ(caveat_of(board.scores.back()), "may be a cache");
}

TEST(RunScores, AProgramsScoreHasItsOwnBuildAndTheClockAroundIt) {
  BenchRun run = big_little();
  run.header.set_flags("-O2");
  add_program(run, "CoreMark 1.0 : 9000.0 / GCC13 -O3 / Heap / 4:PThreads\n").set_exit_code(10);
  const BoardScores board = scores_of_run(run, std::nullopt);
  const Score& score = board.scores.at(0);
  EXPECT_TRUE(score.valid());
  EXPECT_FALSE(score.own_probe);
  EXPECT_EQ(score.flags, "-O3");
  EXPECT_EQ(score.clock.value().mhz, 2000);
  EXPECT_EQ(score.threads, 1);
  EXPECT_THAT(score.notes, Contains("Its 4 threads shared 1 CPU."));
  EXPECT_THAT(board.probes, Contains("coremark"));
  EXPECT_THAT(board.warnings, Contains(HasSubstr("exited with status 10")));
}

TEST(RunScores, AProgramThatLeftItsCpuHasNoScoreAndNoFigureCountsAsNotAskedFor) {
  BenchRun run = big_little();
  wire::ProgramRun& program = add_program(run, "Dhrystones per Second: 1757000\n");
  program.set_elapsed_s(10);
  program.set_cpu_s(19);
  const BoardScores board = scores_of_run(run, std::nullopt);
  EXPECT_THAT(board.scores.at(0).invalid_reason, HasSubstr("more CPUs"));
  EXPECT_THAT(board.probes, IsEmpty());
}

TEST(RunScores, ThrottlingAndOtherWorkAreFlagged) {
  BenchRun run = big_little();
  add_readings(run, {2}, {2000, 2000, 2000, 1600, 1600, 1600});
  run.results.back().mutable_after()->add_temperatures()->set_millicelsius(85000);
  run.results.back().set_other_load(0.4);

  const BoardScores board = scores_of_run(run, std::nullopt);
  EXPECT_THAT(board.warnings,
              Contains(HasSubstr("2000 to 1600 MHz, starting around dhrystone, at up to 85")));
  EXPECT_THAT(board.warnings, Contains(HasSubstr("other work took up to 40%")));
  EXPECT_THAT(board.doubts, Contains(HasSubstr("the clock fell")));
  EXPECT_THAT(board.doubts, Contains(HasSubstr("other work")));
  EXPECT_TRUE(board.was_busy);
}

TEST(RunScores, AFailedCheckMakesTheResultInvalid) {
  BenchRun run = big_little();
  wire::Check& check = *add_result(run, {0}, 10).add_checks();
  check.set_name("G");
  check.set_value("4");
  check.set_expected("5");
  EXPECT_EQ(scores_of_run(run, std::nullopt).scores[0].invalid_reason, "check G gave 4, not 5");
}

TEST(RunScores, OneDisturbedRepeatDoesNotSetTheSpread) {
  BenchRun run = big_little();
  wire::Measurement& measurement = *add_result(run, {0}, 100).mutable_measurements(0);
  for (const double repeat : {101, 40, 100, 102, 99}) measurement.add_repeats(repeat);
  EXPECT_DOUBLE_EQ(scores_of_run(run, std::nullopt).scores[0].spread.value(), 0.02);
}

TEST(RunScores, AStallIsPartOfTheSpread) {
  BenchRun run = big_little();
  wire::Measurement& measurement = *add_result(run, {0}, 100).mutable_measurements(0);
  for (const double repeat : {0, 50, 100, 120, 130}) measurement.add_repeats(repeat);
  EXPECT_EQ(scores_of_run(run, std::nullopt).scores[0].spread, 0.7);
  for (int stalls = 0; stalls < 4; ++stalls) measurement.add_repeats(0);
  EXPECT_EQ(scores_of_run(run, std::nullopt).scores[0].spread, std::nullopt);
}

TEST(RunScores, AProbesOwnFlagsArePartOfItsBuild) {
  BenchRun run = big_little();
  run.header.set_flags("-O2");
  (*add_result(run, {0}, 10).mutable_parameters())["extra_flags"] = "-fno-inline";
  EXPECT_EQ(scores_of_run(run, std::nullopt).scores[0].flags, "-O2 -fno-inline");
}

TEST(RunScores, EachLinpackScoreHasItsOrderAndAResultItsOwnThreads) {
  BenchRun run = big_little();
  wire::ProbeResult& result = add_result(run, {0, 1}, 10);
  result.set_probe("linpack");
  result.set_threads(8);
  result.mutable_measurements(0)->set_metric("kflops");
  result.add_measurements()->set_metric("kflops_200");
  const BoardScores board = scores_of_run(run, std::nullopt);
  EXPECT_EQ(board.scores[0].parameters, (NamedValues{{"order", "100"}}));
  EXPECT_EQ(board.scores[1].parameters, (NamedValues{{"order", "200"}}));
  EXPECT_EQ(board.scores[0].threads, 8);
}

std::string file_of(const BenchRun& run) {
  wire::BenchRecord record;
  *record.mutable_header() = run.header;
  std::string packets = wire::bench_packet(record.SerializeAsString());
  for (const wire::ProbeResult& result : run.results) {
    *record.mutable_result() = result;
    packets += wire::bench_packet(record.SerializeAsString());
  }
  return packets;
}

TEST(BenchFile, ThatIsCutShortKeepsWhatFinished) {
  BenchRun run = big_little();
  add_result(run, {0}, 10);
  add_result(run, {2}, 30);
  std::string file = wire::preamble() + file_of(run);
  file.pop_back();

  const BoardScores board = scores_of_run(read_bench_runs(file, "a.bench").at(0), std::nullopt);
  EXPECT_EQ(board.scores.size(), 1);
  EXPECT_THAT(board.warnings, Contains(HasSubstr("broke off")));
}

TEST(BenchFile, ResultsWhoseHeaderIsDamagedGoToNoOtherBoard) {
  BenchRun run = big_little();
  add_result(run, {0}, 10);
  std::string second = file_of(run);
  second[20] ^= 1;

  const std::vector<BenchRun> runs =
      read_bench_runs(wire::preamble() + file_of(run) + second, "a.bench");
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].results.size(), 1);
  EXPECT_TRUE(runs[0].damaged);
}

}  // namespace
}  // namespace flame::host::scores::importer
