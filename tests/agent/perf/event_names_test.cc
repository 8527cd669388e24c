// Names and lists of events, on a made-up board with two kinds of core.

#include "agent/perf/events/event_names.h"

#include <gtest/gtest.h>

#include "agent/perf/event_list.h"
#include "common/base/error.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::agent::perf {
namespace {

using Listed = wire::ListedEvent;
using Cpus = std::vector<uint32_t>;

constexpr uint32_t kLittle = 8;
constexpr uint32_t kBig = 9;

class EventNames : public testing::Test, public PerfKernel {
 protected:
  void SetUp() override {
    const std::pair<const char*, const char*> files[] = {
        {"pmus/a53/type", "8"},
        {"pmus/a53/cpus", "0-1"},
        {"pmus/a53/format/event", "config:0-7,32-35"},
        {"pmus/a53/format/long", "config1:0"},
        {"pmus/a53/events/l1d_cache", "event=0x04"},
        {"pmus/a53/events/any", "event=?,long"},
        {"pmus/a76/type", "9"},
        {"pmus/a76/cpus", "2-3"},
        {"pmus/a76/format/event", "config:0-15"},
        {"pmus/a76/events/l1d_cache", "event=0x04"},
        {"pmus/ddr/type", "10"},
        {"pmus/ddr/cpumask", "0"},
        {"pmus/ddr/events/reads", "config=0x20"},
        {"pmus/ddr/events/reads.scale", "0.5"},
        {"pmus/ddr/events/reads.unit", "MiB"},
        {"debug/events/enable", "0"},
        {"debug/events/sched/enable", "0"},
        {"debug/events/sched/sched_switch/id", "301"},
        {"debug/events/sched/sched_wakeup/id", "302"},
        {"debug/events/irq/softirq_entry/id", "40"},
        {"tracing/.keep", ""}};
    for (const auto& [path, text] : files) test::write_file(dir / path, text + std::string("\n"));
  }

  // Cycles sample on the little cores, and are silent on the big ones, as are all their events.
  int try_open(const perf_event_attr& attr, pid_t, uint32_t) override {
    if (attr.type == PERF_TYPE_HW_CACHE) return ENOENT;
    const bool is_instructions = attr.type == PERF_TYPE_HARDWARE && attr.config == 1;
    return is_instructions && attr.sample_period != 0 ? EOPNOTSUPP : 0;
  }
  std::optional<Trial> run_trial(const perf_event_attr& attr, uint32_t cpu,
                                 uint64_t cpu_ns) override {
    if (const int code = try_open(attr, kThisThread, cpu)) return Trial{.error = code};
    if (attr.type == PERF_TYPE_HARDWARE && attr.config == PERF_COUNT_HW_BUS_CYCLES) return Trial{};
    return Trial{.was_scheduled = true, .count = cpu_ns, .samples = attr.sample_period && cpu < 2};
  }

  events::EventSpec one(const char* text) const {
    const std::vector<events::EventSpec> specs = events::parse_events(text, directories);
    EXPECT_EQ(specs.size(), 1U) << text;
    return specs.at(0);
  }
  void expect_refusal(const char* text, const char* words) const {
    const std::string error =
        test::error_of<base::Error>([&] { events::parse_events(text, directories); });
    EXPECT_NE(error.find(words), std::string::npos) << text << ": " << error;
  }
  wire::EventList list(const char* pattern) {
    return list_events(pattern, {{0, 1}, {2, 3}}, *this, directories);
  }

  test::TempDir dir;
  events::EventDirs directories{dir / "pmus", {dir / "tracing", dir / "debug"}, false};
};

TEST_F(EventNames, GenericNamesHaveTheKernelsCodes) {
  EXPECT_EQ(one("L1-dcache-load-misses").type, PERF_TYPE_HW_CACHE);
  EXPECT_EQ(one("L1-dcache-load-misses").config, 0x10000U);
  EXPECT_EQ(one("llc-stores").config, 0x102U);
  EXPECT_EQ(one("cs:k").full_name(), "context-switches:k");
  EXPECT_EQ(one("cycles:upp").precise, 2U);
  EXPECT_EQ(one("faults/period=10/u").period, 10U);
  EXPECT_EQ(one("r1a8").config, 0x1a8U);
}

TEST_F(EventNames, APmusFieldsGoToTheBitsThatSysfsNames) {
  const events::EventSpec spec = one("a53/event=0x3a5,long/u");
  EXPECT_EQ(spec.type, kLittle);
  EXPECT_EQ(spec.config, 0x3'0000'00a5U);
  EXPECT_EQ(spec.config1, 1U);
  EXPECT_EQ(spec.cpus, (Cpus{0, 1}));
  EXPECT_FALSE(spec.kernel);
  EXPECT_EQ(one("a53/event=7,any/").config, 7U);
  EXPECT_EQ(one("a76/l1d_cache,name=loads/").name, "loads");
}

TEST_F(EventNames, ABareNameMeansItOnEveryPmuThatHasIt) {
  const std::vector<events::EventSpec> specs = events::parse_events("l1d_cache", directories);
  ASSERT_EQ(specs.size(), 2U);
  EXPECT_EQ(specs[1].name, "a76/l1d_cache/");
  EXPECT_EQ(specs[1].type, kBig);
  EXPECT_EQ(specs[1].config, 4U);
  const events::EventSpec reads = one("reads");
  EXPECT_TRUE(reads.is_uncore);
  EXPECT_EQ(reads.scale, 0.5);
  EXPECT_EQ(reads.unit, "MiB");
}

TEST_F(EventNames, TracepointsComeFromWhicheverMountHasThem) {
  EXPECT_EQ(one("sched:sched_switch").type, PERF_TYPE_TRACEPOINT);
  EXPECT_EQ(one("sched:sched_switch:k").config, 301U);
  EXPECT_EQ(one("*:*_wake?p/period=5/").name, "sched:sched_wakeup");
  EXPECT_EQ(events::parse_events("sched:*", directories).size(), 2U);
  directories.tracing.pop_back();
  expect_refusal("sched:sched_switch", "mount -t tracefs");
}

TEST_F(EventNames, ARefusalNamesWhatIsWrong) {
  expect_refusal("cycels:u", "unknown event 'cycels'");
  expect_refusal("cycles:", "modifier");
  expect_refusal("sched:enable", "no tracepoint sched:enable");
  expect_refusal("a72/event=1/", "it has a53, a76, ddr");
  expect_refusal("a53/umask=1/", "its fields are event, long");
  expect_refusal("a53/event=0x1000/", "does not fit");
  expect_refusal("a53/any/", "event needs a number");
  expect_refusal("cycles/period=0/", "out of range");
}

TEST_F(EventNames, TheListTellsSamplingFromCountingOnEachKindOfCore) {
  const Listed cycles = list("cpu-cycles").events(0);
  EXPECT_EQ(cycles.support(), Listed::SUPPORT_SAMPLES);
  EXPECT_EQ(Cpus(cycles.cpus().begin(), cycles.cpus().end()), (Cpus{0, 1}));
  const Listed silent = list("a76").events(0);
  EXPECT_EQ(silent.support(), Listed::SUPPORT_COUNTS);
  EXPECT_EQ(silent.note(), "opens for sampling, but never delivers a sample");
  EXPECT_EQ(list("instructions").events(0).note(), "refuses to sample");
  EXPECT_EQ(list("bus-cycles").events(0).support(), Listed::SUPPORT_NONE);
  EXPECT_EQ(list("LLC-loads").events(0).support(), Listed::SUPPORT_NONE);
  EXPECT_EQ(list("pmu").events_size(), 4);
}

TEST_F(EventNames, TheListCountsTracepointsUntilAPatternAsksForThem) {
  const wire::EventList all = list("");
  ASSERT_EQ(all.categories_size(), 2);
  EXPECT_EQ(all.categories(1).name(), "sched");
  EXPECT_EQ(all.categories(1).tracepoints(), 2U);
  for (const Listed& event : all.events()) EXPECT_NE(event.kind(), Listed::KIND_TRACEPOINT);
  EXPECT_EQ(list("sched").events_size(), 2);
}

}  // namespace
}  // namespace flame::agent::perf
