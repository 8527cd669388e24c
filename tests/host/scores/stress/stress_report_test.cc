// Made-up boards, since no test board gets hot.

#include "host/scores/stress/stress_report.h"

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "host/scores/stress/verdict.h"
#include "tests/support/files.h"

namespace flame::host::scores::stress {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

wire::StressStart made_up_start(int seconds, const std::string& name = "soc") {
  wire::StressStart start;
  start.mutable_board()->set_hostname(name);
  wire::ClusterFacts& cluster = *start.mutable_board()->mutable_facts()->add_clusters();
  for (const int cpu : {0, 1, 2, 3}) cluster.add_cpus(cpu);
  cluster.set_max_khz(1'800'000);
  start.set_duration_ms(seconds * 1000);
  start.set_limit_millicelsius(95'000);
  start.add_loads()->set_name(name);
  return start;
}

// It warms by a degree a second from 60, and cpufreq always claims 1800 MHz.
StressRun run_at(const std::vector<double>& clocks_mhz, const wire::StressStart& start) {
  StressRun run(start, "board");
  uint64_t work = 0;
  for (int second = 1; const double mhz : clocks_mhz) {
    wire::StressReading reading;
    reading.set_elapsed_ms(second * 1000);
    reading.add_work_done(work += std::isnan(mhz) ? 0 : std::lround(mhz));
    wire::ClockReading& clock = *reading.mutable_conditions()->add_clocks();
    clock.set_mhz(mhz);
    clock.set_cpufreq_khz(1'800'000);
    wire::Temperature& temperature = *reading.mutable_conditions()->add_temperatures();
    temperature.set_sensor(start.board().hostname());
    temperature.set_millicelsius(std::min(60 + second++, 90) * 1000);
    run.add(reading);
  }
  run.finish({}, false);
  return run;
}

StressRun run_at(const std::vector<double>& clocks_mhz) {
  return run_at(clocks_mhz, made_up_start(std::ssize(clocks_mhz)));
}

std::string written(void (*write)(std::ostream&, const StressRun&), const StressRun& run) {
  std::ostringstream out;
  write(out, run);
  return out.str();
}

TEST(StressVerdict, AStrayLowReadingIsNotThrottling) {
  const StressRun run = run_at({1800, 1795, 900, 1800, 1790, 1800, 1800, 1200, 1800, 1800});
  EXPECT_THAT(stress_verdict(run),
              ElementsAre("Ran for 10 s with no wrong result.", "CPUs 0-3 held 1800 MHz.",
                          "The hottest sensor, soc, peaked at 70.0 °C."));
  EXPECT_THAT(stress_warnings(run), IsEmpty());
}

TEST(StressVerdict, SaysFromWhatToWhatWhenAndHowHotAndThatCpufreqMissedIt) {
  const StressRun run = run_at({1800, 1800, 1800, 1500, 1500, 1200, 600, 1200, 1200, 1200});
  EXPECT_THAT(stress_verdict(run),
              Contains("CPUs 0-3 throttled from 1800 to 1200 MHz, starting after 4 s at 64.0 °C."));
  EXPECT_THAT(stress_warnings(run), ElementsAre(HasSubstr("cpufreq claimed in 7 of 10")));
  const auto json = nlohmann::json::parse(written(write_stress_json, run));
  EXPECT_EQ(json["clusters"][0]["throttling"]["to_mhz"], 1200);
  EXPECT_EQ(json["loads"][0]["per_s"][3], 1500);
  EXPECT_THAT(written(write_stress_html, run), HasSubstr("throttling starts"));
  EXPECT_THAT(written(write_stress_csv, run), HasSubstr("\n4,1500,1800,64,1500\n"));
  EXPECT_EQ(stress_live_line(run),
            "10 s of 10 s, 70.0 °C, 1200 MHz (cpufreq 1800), soc 1200 rounds/s");
}

TEST(StressVerdict, AClockThatSwingsIsThrottling) {
  EXPECT_THAT(stress_verdict(run_at({1800, 1800, 1400, 1800, 1400, 1800, 1400, 1800})),
              Contains(HasSubstr("from 1800 to 1400 MHz, starting after 3 s")));
}

TEST(StressVerdict, AClockThatWandersIsNotThrottlingUnlessItFallsFar) {
  std::vector<double> clocks_mhz{3810, 3868, 3851, 3756, 3691, 3561, 3632, 3540, 3655, 3587};
  EXPECT_THAT(stress_verdict(run_at(clocks_mhz)), Contains(HasSubstr("held")));
  clocks_mhz.insert(clocks_mhz.end(), {3010, 2950, 3080});
  EXPECT_THAT(stress_verdict(run_at(clocks_mhz)), Contains(HasSubstr("throttled from 3851")));
}

TEST(StressVerdict, AGovernorsSmallSwingsAreNotJitter) {
  EXPECT_THAT(stress_verdict(run_at({1800, 1801, 1680, 1799, 1681, 1800, 1679, 1802, 1680})),
              Contains(HasSubstr("throttled from 1800")));
}

TEST(StressVerdict, ALoadThatVerifiedNothingIsNotPassed) {
  wire::StressStart start = made_up_start(2, "cpu");
  start.add_loads()->set_name("memory");
  StressRun run = run_at({1800, 1800}, start);
  for (const Ending ending : {Ending::kFinished, Ending::kInterrupted}) {
    run.ending = ending;
    EXPECT_THAT(stress_verdict(run).at(0), HasSubstr("but the memory load verified nothing"));
    EXPECT_THAT(written(write_stress_text, run), Not(HasSubstr("no wrong result")));
  }
}

TEST(StressReport, TheFileHasEachReadingAtOnceAlsoWhenAColumnComesLate) {
  const test::TempDir directory;
  ReadingsFile file(directory / "run.csv");
  std::vector<double> clocks_mhz;
  for (const double mhz : {0, 0, 1800, 1700, 0}) {
    clocks_mhz.push_back(mhz);
    const StressRun run = run_at(clocks_mhz);
    file.update(run);
    EXPECT_EQ(test::read_file(directory / "run.csv"), written(write_stress_csv, run));
  }
}

TEST(StressVerdict, AClockThatWasLowFromTheStartIsNotPassedAsHeld) {
  EXPECT_THAT(stress_verdict(run_at(std::vector<double>(8, 1000))),
              Contains(HasSubstr("well below cpufreq's maximum of 1800 MHz")));
}

TEST(StressVerdict, NeitherAShortRunNorAnEmulatorIsJudged) {
  EXPECT_THAT(stress_verdict(run_at({1800, 900, 900})), Contains(HasSubstr("too short")));
  StressRun run = run_at({1800, 1800, 900, 900, 900, 900});
  run.board.emulator = "QEMU";
  EXPECT_THAT(stress_verdict(run), Contains(HasSubstr("emulator's speed")));
  EXPECT_THAT(written(write_stress_html, run), HasSubstr("<mark>emulator</mark>"));
  EXPECT_TRUE(
      nlohmann::json::parse(written(write_stress_json, run))["clusters"][0]["throttled"].is_null());
}

TEST(StressVerdict, OnlyTheUsersOwnStopIsAnInterruption) {
  StressRun run = run_at({1800});
  wire::StressEnd end;
  end.set_reason(wire::StressEnd::REASON_STOPPED);
  run.finish(end, true);
  EXPECT_EQ(run.ending, Ending::kInterrupted);
  run.finish(end, false);
  EXPECT_EQ(run.ending, Ending::kBrokeOff);
}

TEST(StressReport, NamesFromTheBoardStayText) {
  const StressRun run = run_at({1800, 1800}, made_up_start(2, "=<img src=x>\x1b[2J\xff"));
  EXPECT_THAT(written(write_stress_html, run), Not(HasSubstr("<img")));
  EXPECT_THAT(written(write_stress_text, run), Not(HasSubstr("\x1b")));
  EXPECT_THAT(written(write_stress_csv, run), HasSubstr("\"'=<img"));
  EXPECT_TRUE(nlohmann::json::accept(written(write_stress_json, run)));
}

TEST(StressReport, AClockThatWasNotMeasuredIsAGap) {
  const auto json = nlohmann::json::parse(written(write_stress_json, run_at({1800, 0, NAN, 1700})));
  EXPECT_EQ(json["clusters"][0]["measured_mhz"].dump(), "[1800.0,null,null,1700.0]");
}

TEST(StressReport, ARunWithNoReadingStillHasAPage) {
  StressRun run(made_up_start(60), "board");
  run.ending_text = "the link closed";
  EXPECT_THAT(written(write_stress_html, run), HasSubstr("Aborted after 0 s: the link closed."));
}

TEST(StressReport, ThePageOfALongRunIsSmallAndStillShowsAMomentsDip) {
  std::vector<double> clocks_mhz(8 * 3600, 1800);
  const std::string steady = written(write_stress_html, run_at(clocks_mhz));
  EXPECT_LT(steady.size(), 80'000U);
  const std::string clock_has_range = R"(<title>CPUs 0-3</title><path class="range" d="M)";
  EXPECT_THAT(steady, Not(HasSubstr(clock_has_range)));
  clocks_mhz[9000] = 600;
  EXPECT_THAT(written(write_stress_html, run_at(clocks_mhz)), HasSubstr(clock_has_range));
}

}  // namespace
}  // namespace flame::host::scores::stress
