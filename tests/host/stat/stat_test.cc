// Made-up readings, since no test board multiplexes or has two types of core.
#include <gmock/gmock.h>

#include <sstream>

#include "host/stat/meanings.h"
#include "host/stat/metrics.h"
#include "host/stat/stat_views.h"
#include "tests/support/errors.h"

namespace flame::host::stat {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr uint64_t kSecond = 1'000'000'000;

struct Reading {
  uint32_t counter;
  uint64_t value;
  uint64_t enabled_ns = kSecond;
  uint64_t running_ns = kSecond;
  std::optional<uint32_t> cpu;
};

wire::CountingStart counters(const std::vector<std::string>& names) {
  wire::CountingStart start;
  for (const std::string& name : names) {
    wire::Counter& counter = *start.add_counters();
    counter.set_name(name);
    if (name != "task-clock") continue;
    counter.set_unit("msec");
    counter.set_scale(1e-6);
  }
  return start;
}

wire::CountingSnapshot snapshot(const std::vector<Reading>& readings, uint64_t seconds = 2) {
  wire::CountingSnapshot result;
  result.set_elapsed_ns(seconds * kSecond);
  for (const Reading& reading : readings) {
    wire::CounterReading& added = *result.add_readings();
    added.set_counter(reading.counter);
    added.set_value(reading.value);
    added.set_enabled_ns(reading.enabled_ns);
    added.set_running_ns(reading.running_ns);
    if (reading.cpu) added.set_cpu(*reading.cpu);
  }
  return result;
}

Tally tally(const std::vector<std::string>& names, const std::vector<Reading>& readings) {
  return tally_between(counters(names), {}, snapshot(readings));
}

struct Meant {
  std::string name;
  uint64_t value;
  wire::Meaning meaning = wire::MEANING_AS_NAMED;
};

Tally tally_of(const std::vector<Meant>& counts) {
  wire::CountingStart start;
  std::vector<Reading> readings;
  for (const Meant& count : counts) {
    readings.push_back({static_cast<uint32_t>(readings.size()), count.value});
    wire::Counter& counter = *start.add_counters();
    counter.set_name(count.name);
    counter.set_meaning(count.meaning);
  }
  return tally_between(start, {}, snapshot(readings));
}

std::string printed(decltype(write_stat_table) write, const Tally& counted) {
  std::ostringstream out;
  write(out, {"board", "gateway"},
        {counted, std::vector<wire::End>(counted.elapsed_s.values.size())});
  return out.str();
}

TEST(Tally, ScalesAMultiplexedCountAndMarksIt) {
  const Tally counted = tally({"cycles", "branches"}, {{0, 1000, kSecond, kSecond / 4}, {1, 70}});
  const std::string table = printed(write_stat_table, counted);
  EXPECT_THAT(table, ContainsRegex("4,000 +cycles +\\(scaled: counted 25.0%\\)\n +70 +branches\n"));
  EXPECT_THAT(
      printed(write_stat_json, counted),
      HasSubstr(
          R"("value":4000,"unit":null,"status":"scaled","reason":null,"counted_percent":25.0)"));
}

TEST(Tally, ScalesEachProcessorByItself) {
  const Count count = tally({"cycles"}, {{0, 900, 100, 50}, {0, 100, 100, 100}}).counts[0];
  EXPECT_EQ(count.series.mean(), 1900);
  EXPECT_EQ(count.counted_percent(), 75);
}

TEST(Tally, EstimatesAThreadThatNeverGotTheCounterFromTheOthers) {
  const Count count = tally({"cycles"}, {{0, 300, 300, 300}, {0, 0, 100, 0}}).counts[0];
  EXPECT_EQ(count.series.mean(), 400);
  EXPECT_TRUE(count.is_scaled());
}

TEST(Tally, ScalesAnIntervalByItsOwnShare) {
  const Tally interval = tally_between(counters({"cycles"}), snapshot({{0, 500, 100, 100}}, 1),
                                       snapshot({{0, 600, 200, 110}}, 3));
  EXPECT_EQ(interval.counts[0].series.mean(), 1000);
  EXPECT_EQ(interval.elapsed_s.mean(), 2);
}

TEST(Tally, NeverGivesZeroForWhatWasNotCounted) {
  wire::CountingStart start =
      counters({"cache-misses", "branch-misses", "cycles", "r11", "faults"});
  start.mutable_counters(0)->set_unsupported_reason("no such counter");
  const Tally counted =
      tally_between(start, {}, snapshot({{1, 0, kSecond, 0}, {2, 0}, {3, 0, 0, 0}, {4, 0}}));
  const std::string json = printed(write_stat_json, counted);
  EXPECT_THAT(json, HasSubstr(R"("cache-misses","value":null,"unit":null,"status":"unsupported")"));
  for (const std::string name : {"branch-misses", "cycles", "r11"}) {
    EXPECT_THAT(json, HasSubstr(name + R"(","value":null,"unit":null,"status":"not-counted")"));
  }
  EXPECT_THAT(json, HasSubstr(R"("faults","value":0,)"));
  const std::string table = printed(write_stat_table, counted);
  EXPECT_THAT(table,
              ContainsRegex("<not supported> +cache-misses\n +<not counted> +branch-misses"));
  EXPECT_THAT(table, HasSubstr("branch-misses: it never got a hardware counter"));
  EXPECT_THAT(table, HasSubstr("cycles: the counter opens but does not advance"));
  EXPECT_THAT(table, HasSubstr("r11: the target did not run"));
}

TEST(Tally, RefusesReadingsThatFitNoCounter) {
  EXPECT_THAT(test::error_of([] { tally({"cycles"}, {{1, 5}}); }), HasSubstr("do not fit"));
  EXPECT_THROW(tally_between(counters({"cycles"}), snapshot({{0, 1}}), snapshot({{0, 1}, {0, 1}})),
               base::Error);
}

TEST(Tally, AveragesTheRunsThatCounted) {
  Tally runs;
  for (const uint64_t value : {90, 110}) add_run(runs, tally({"cycles"}, {{0, value}}));
  EXPECT_THAT(printed(write_stat_table, runs), ContainsRegex("100 +cycles +\\(\\+- 10.00%\\)\n"));
  add_run(runs, tally({"cycles"}, {{0, 0, 0, 0}}));
  EXPECT_THAT(printed(write_stat_table, runs), ContainsRegex("100 +cycles .*in 2 of 3 runs"));
  EXPECT_THROW(add_run(runs, tally({"branches"}, {{0, 1}})), base::Error);
}

TEST(Metrics, AreWorkedOutFromTheScaledCounts) {
  const std::string table = printed(
      write_stat_table, tally({"task-clock", "cycles", "instructions", "branches", "branch-misses",
                               "cache-references", "cache-misses", "LLC-loads", "LLC-load-misses"},
                              {{0, kSecond},
                               {1, 600'000'000, kSecond, kSecond / 2},
                               {2, 1'800'000'000},
                               {3, 2'000'000},
                               {4, 50'000},
                               {5, 400},
                               {6, 100},
                               {7, 50},
                               {8, 5}}));
  for (const char* text : {"1,000.00 msec task-clock", "0.500 CPUs utilized", "1.200 GHz",
                           "1.500 insn per cycle", "2.000 M/sec", "2.500 % of branches",
                           "25.000 % of cache references", "10.000 % of LLC-loads"}) {
    EXPECT_THAT(table, HasSubstr(text));
  }
}

TEST(Metrics, NeverMixUserOnlyCountsWithWholeOnes) {
  const Tally counted = tally({"task-clock", "cycles:u", "instructions", "instructions:u"},
                              {{0, kSecond}, {1, 100}, {2, 900}, {3, 200}});
  EXPECT_EQ(metric_of(counted.counts[1], counted, false)->key, "per_cpu_second");
  EXPECT_EQ(metric_of(counted.counts[2], counted, false)->key, "per_cpu_second");
  EXPECT_EQ(metric_of(counted.counts[3], counted, false)->value, 2);
}

TEST(Metrics, FollowWhatAnEventCountsAndNotItsName) {
  const Tally th1520 = tally_of({{"cycles", 1000},
                                 {"cache-references", 400, wire::MEANING_L1I_ACCESSES},
                                 {"cache-misses", 100, wire::MEANING_L1I_MISSES},
                                 {"stalled-cycles-frontend", 70, wire::MEANING_JUMPS}});
  const std::string table = printed(write_stat_table, th1520);
  EXPECT_THAT(table, HasSubstr("25.000 % of L1 instruction cache accesses"));
  EXPECT_THAT(table, HasSubstr("stalled-cycles-frontend: on this board it counts indirect jumps"));
  EXPECT_THAT(table, Not(HasSubstr("% of cycles")));
  EXPECT_THAT(printed(write_stat_json, th1520),
              HasSubstr(R"({"name":"l1i_miss_percent","value":25.0},"meaning":"l1i-misses")"));
}

TEST(Metrics, AreWithheldWhereEitherMeaningIsUnknown) {
  const Tally counted = tally_of({{"cache-references", 400, wire::MEANING_UNKNOWN},
                                  {"cache-misses", 100},
                                  {"branches", 400},
                                  {"branch-misses", 100, static_cast<wire::Meaning>(9999)}});
  const std::string table = printed(write_stat_table, counted);
  EXPECT_THAT(table, Not(HasSubstr("% of")));
  EXPECT_THAT(table, HasSubstr("cache-references, branch-misses: what it counts with this core"));
}

TEST(Metrics, GiveMissesPerInstructionWhereAccessesWereNotCounted) {
  const Tally counted = tally_of({{"instructions", 4000},
                                  {"l1d-misses", 10, wire::MEANING_L1D_MISSES},
                                  {"l1d-accesses:u", 20, wire::MEANING_L1D_ACCESSES},
                                  {"branches", 200},
                                  {"branch-misses", 10, wire::MEANING_PREDICTABLE_BRANCH_MISSES}});
  const std::string table = printed(write_stat_table, counted);
  EXPECT_THAT(table, HasSubstr("2.500 per 1000 insn"));
  EXPECT_THAT(table, HasSubstr("5.000 % of branches"));
  EXPECT_THAT(table, Not(HasSubstr("l1d-misses:")));
}

TEST(Metrics, DoNotStackOverlappingStalls) {
  const Tally c910 = tally_of({{"cycles", 1000},
                               {"fetch-stalls", 700, wire::MEANING_FETCH_STALLS},
                               {"decode-stalls", 600, wire::MEANING_DECODE_STALLS}});
  EXPECT_EQ(metric_of(c910.counts[1], c910, false)->key, "overlapping_stall_percent");
  EXPECT_TRUE(stall_totals(c910).empty());
  EXPECT_THAT(printed(write_stat_table, c910),
              ContainsRegex("fetch-stalls, decode-stalls: .* do not add them"));
}

TEST(Metrics, AddUpOnlyStallsWhosePartsWereAllCounted) {
  const Tally a53 = tally_of({{"cycles", 1000},
                              {"load-stalls", 200, wire::MEANING_LOAD_STALLS},
                              {"store-stalls", 50, wire::MEANING_STORE_STALLS},
                              {"icache-stalls", 90, wire::MEANING_ICACHE_STALLS}});
  EXPECT_THAT(printed(write_stat_table, a53), HasSubstr("Cycles stalled: memory 25.0%\n"));
  EXPECT_THAT(printed(write_stat_json, a53),
              HasSubstr(R"("stall_totals":[{"name":"memory_stall_percent","value":25.0}])"));
}

TEST(Metrics, DivideOnlyOverTheCpusThatCountedBoth) {
  wire::CountingStart start = counters({"cycles", "load-stalls"});
  start.mutable_counters(1)->set_meaning(wire::MEANING_LOAD_STALLS);
  const Tally run = tally_between(start, {},
                                  snapshot({{.counter = 0, .value = 1000, .cpu = 0},
                                            {.counter = 0, .value = 9000, .cpu = 4},
                                            {1, 200, kSecond, kSecond / 2, 0}}));
  Tally runs;
  add_run(runs, run);
  add_run(runs, run);
  EXPECT_THAT(printed(write_stat_table, runs), HasSubstr("40.000 % of cycles on CPU 0"));
  EXPECT_THAT(printed(write_stat_json, runs), HasSubstr(R"("value":40.0,"cpus":[0])"));
}

TEST(Meanings, AreAllDescribed) {
  for (int number = wire::MEANING_UNKNOWN; number <= wire::Meaning_MAX; ++number) {
    EXPECT_NE(describe_meaning(static_cast<wire::Meaning>(number)), "") << number;
  }
}

TEST(Tally, GivesNoZeroMissesAmongAccessesThatStoodStill) {
  const Tally counted = tally_of({{"l1d-loads", 0, wire::MEANING_L1D_LOADS},
                                  {"l1d-load-misses", 0, wire::MEANING_L1D_LOAD_MISSES},
                                  {"l1i-accesses", 9, wire::MEANING_L1I_ACCESSES},
                                  {"l1i-misses", 0, wire::MEANING_L1I_MISSES}});
  EXPECT_THAT(printed(write_stat_table, counted),
              HasSubstr("l1d-loads, l1d-load-misses: the counter opens but does not advance"));
  EXPECT_EQ(counted.counts[3].series.mean(), 0);
}

TEST(Tally, DoesNotCallABusyCounterUnsupported) {
  wire::CountingStart start = counters({"cycles"});
  start.mutable_counters(0)->set_unsupported_reason("in use");
  start.mutable_counters(0)->set_is_busy(true);
  EXPECT_THAT(printed(write_stat_json, tally_between(start, {}, snapshot({}))),
              HasSubstr(R"("status":"not-counted","reason":"in use")"));
}

TEST(StatTable, KeepsABoardsNamesFromDrivingTheTerminal) {
  const Tally counted = tally({"\x1b[2Jname\xff"}, {{0, 0, 0, 0}});
  EXPECT_THAT(printed(write_stat_table, counted), Not(HasSubstr("\x1b")));
  EXPECT_THAT(printed(write_stat_json, counted), HasSubstr("\\u001b[2Jname\\ufffd"));
}

}  // namespace
}  // namespace flame::host::stat
