// primes, threads, mutex, memory and fileio, through the real runner.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "agent/bench/resources.h"
#include "agent/bench/runner.h"
#include "agent/probes/registry.h"
#include "agent/probes/system/events.h"
#include "agent/probes/system/file_set.h"
#include "common/base/error.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;
using Settings = std::vector<std::string>;

probes::ProbeSettings parsed(const Settings& settings) {
  wire::StartBench request;
  for (const std::string& setting : settings) request.add_settings(setting);
  return probes::parse_probe_settings(request);
}

agent::probes::Probe named(const std::string& name) {
  wire::StartBench request;
  request.add_probes(name);
  return agent::probes::choose_probes(request).at(0);
}

struct Bench : agent::bench::BenchSink {
  Bench(const agent::probes::Probe& probe, const Settings& settings, bool stop_soon = false)
      : stops(stop_soon) {
    interrupted =
        agent::bench::run_bench({probe}, {true, parsed(settings)}, stop, *this).end().interrupted();
  }
  void on_record(const wire::BenchRecord& record) override {
    if (!record.has_result()) return;
    ++results;
    result = record.result();
    for (const auto& found : result.measurements()) figures[found.metric()] = found.value();
  }
  void on_progress(const wire::BenchProgress&) override { stop = stops && ++ticks == 2; }

  void expect_valid() const {
    ASSERT_EQ(result.error(), "");
    ASSERT_GT(result.checks_size(), 0);
    for (const auto& check : result.checks()) EXPECT_TRUE(check.passed()) << check.name();
    EXPECT_GT(figures.at("latency_p50_ms"), 0);
    EXPECT_LE(figures.at("latency_p50_ms"), figures.at("latency_p95_ms"));
    EXPECT_LE(figures.at("latency_p99_ms"), figures.at("latency_max_ms"));
  }

  bool stops;
  int ticks = 0;
  std::atomic<bool> stop = false;
  bool interrupted = false;
  int results = 0;
  wire::ProbeResult result;
  std::map<std::string, double> figures;
};

TEST(Latencies, QuantilesAreWithinTwoPercentAtEveryScale) {
  for (uint64_t unit_ns = 1; unit_ns < 4'000'000'000; unit_ns *= 7) {
    agent::probes::Latencies halves[2];
    for (uint64_t step = 1; step <= 1000; ++step) halves[step % 2].add(step * unit_ns);
    halves[1].merge(halves[0]);
    for (const double share : {0.01, 0.5, 0.95, 0.99}) {
      EXPECT_NEAR(halves[1].quantile_ns(share) / (1000 * share * unit_ns), 1, 0.02);
    }
    EXPECT_EQ(halves[1].max_ns(), 1000 * unit_ns);
  }
}

TEST(EventRun, GivesTheRateAndFairnessOfUnequalThreadsThatAreNotPinned) {
  const auto naps = [](agent::probes::ProbeRun& run) {
    const auto nap = [&](size_t thread, bool) {
      agent::probes::check_count(run, "cpus", agent::bench::allowed_cpus().size(),
                                 run.cpus().size());
      std::this_thread::sleep_for(thread == 0 ? 25ms : 100ms);
      return agent::probes::kEvent;
    };
    const agent::probes::EventRun events(run, {nap, agent::probes::choose_threads(run, 2), 1.0});
    events.report_rate("naps", "naps/s", 1);
    events.report_latencies();
  };
  const Bench bench({"naps", probes::Placement::kUnpinned, naps}, {});
  bench.expect_valid();
  EXPECT_EQ(bench.result.threads(), 2);
  EXPECT_LE(bench.figures.at("naps"), 50);
  EXPECT_GT(bench.figures.at("naps"), 25);
  EXPECT_GE(bench.result.measurements(0).repeats_size(), 3);
  EXPECT_NEAR(bench.figures.at("fairness"), 25.0 / 34, 0.15);
  EXPECT_GE(bench.figures.at("latency_max_ms"), 100);
}

TEST(EventRun, GivesNoSpreadWhereOneEventTookMostOfTheRun) {
  const auto stalls = [](agent::probes::ProbeRun& run) {
    int events = 0;
    const auto event = [&](size_t, bool) {
      if (++events == 20) std::this_thread::sleep_for(500ms);
      return events > 20 ? agent::probes::kNoMoreEvents : agent::probes::kEvent;
    };
    agent::probes::EventRun(run, {event, agent::probes::choose_threads(run, 1), 5, true})
        .report_rate("events", "events/s", 1);
  };
  const Bench bench({"stalls", probes::Placement::kUnpinned, stalls}, {});
  EXPECT_LE(bench.figures.at("events"), 40);
  EXPECT_EQ(bench.result.measurements(0).repeats_size(), 0);
}

TEST(Primes, FindsTheKnownCountOnceOnTheThreadsAskedFor) {
  const Bench bench(named("primes"), {"cpu-max-prime=20000", "threads=3", "time=50ms"});
  bench.expect_valid();
  EXPECT_EQ(bench.results, 1);
  EXPECT_EQ(bench.result.threads(), 3);
  EXPECT_EQ(bench.result.checks(0).value(), "2261");
  EXPECT_EQ(bench.result.parameters().at("limit"), "20000");
}

TEST(Primes, IsPinnedUnlessThreadsAreGiven) {
  const Bench bench(named("primes"), {"time=20ms"});
  bench.expect_valid();
  EXPECT_EQ(bench.result.threads(), 0);
  EXPECT_EQ(bench.result.checks(0).value(), "1228");
}

TEST(Locks, LoseNoCountWhenAllThreadsWantTheSameOne) {
  for (const char* probe : {"threads", "mutex"}) {
    const Bench bench(named(probe), {"threads=4", "thread-locks=1", "thread-yields=20",
                                     "mutex-num=1", "mutex-loops=0", "time=50ms"});
    bench.expect_valid();
    EXPECT_GT(bench.figures.at("events_per_s"), 0);
    EXPECT_GE(bench.figures.at("fairness"), 0.25);
  }
}

TEST(Memory, ValidatesInEveryOrderOperationAndScope) {
  for (const char* order : {"memory-access-mode=seq", "memory-access-mode=rnd"}) {
    for (const Settings& rest : {Settings{"memory-oper=read", "memory-scope=global"},
                                 Settings{"memory-oper=write", "memory-scope=local"}}) {
      const Bench bench(named("memory"), {order, rest[0], rest[1], "memory-block-size=2M",
                                          "threads=2", "time=10ms"});
      bench.expect_valid();
      EXPECT_EQ(bench.result.parameters().at("block_size"), "2MiB");
    }
  }
}

TEST(Memory, RefusesBlocksThatTheBoardHasNoRoomFor) {
  const Bench bench(named("memory"),
                    {"memory-block-size=1G", "memory-scope=local", "threads=1024"});
  EXPECT_THAT(bench.result.error(), HasSubstr("lower --memory-block-size"));
}

TEST(SystemProbes, StopInTheMiddleOfAnEventThatWouldTakeHours) {
  const Bench bench(named("primes"), {"cpu-max-prime=100000000", "threads=2"}, true);
  EXPECT_TRUE(bench.interrupted);
}

TEST(Settings, AreRefusedWithWhatTheyTake) {
  const auto refused = [](const char* text) {
    return testing::ThrowsMessage<base::UsageError>(HasSubstr(text));
  };
  EXPECT_THAT([] { parsed({"memory-oper=copy"}); }, refused("write|read"));
  EXPECT_THAT([] { parsed({"file-block-size=1000"}); }, refused("power of two"));
  EXPECT_THAT([] { parsed({"mutex-num=0"}); }, refused("takes 1 to"));
}

class Fileio : public testing::Test {
 protected:
  Settings with(Settings settings) const {
    settings.insert(settings.begin(),
                    {"dir=" + (directory / ""), "file-total-size=1M", "time=50ms"});
    return settings;
  }
  void TearDown() override { EXPECT_TRUE(std::filesystem::is_empty(directory.path())); }

  TempDir directory;
};

TEST_F(Fileio, GivesSequentialAndMixedRatesAndStopsAtItsWriteLimit) {
  const Bench bench(named("fileio"), with({"file-write-limit=640K", "time=1h"}));
  bench.expect_valid();
  for (const char* metric : {"seq_read_mib_per_s", "seq_write_mib_per_s", "read_mib_per_s"}) {
    EXPECT_GT(bench.figures.at(metric), 0);
  }
  // 59 reads, 40 writes, and a sync of each of 8 files.
  EXPECT_NEAR(bench.figures.at("reads_per_s") / bench.figures.at("writes_per_s"), 59.0 / 40, 1e-6);
  EXPECT_NEAR(bench.figures.at("fsyncs_per_s") / bench.figures.at("writes_per_s"), 0.2, 1e-6);
  EXPECT_THAT(bench.result.notes(), Contains(HasSubstr("wrote 1.625MiB")));
}

TEST_F(Fileio, ValidatesInEveryModeWithSeveralThreads) {
  for (const std::string mode : {"seqwr", "seqrewr", "seqrd", "rndrd", "rndwr", "rndrw"}) {
    const Bench bench(named("fileio"), with({"file-test-mode=" + mode, "threads=3"}));
    bench.expect_valid();
    EXPECT_EQ(bench.figures.contains("writes_per_s"), !mode.ends_with("rd")) << mode;
    EXPECT_EQ(bench.figures.contains("reads_per_s"), !mode.ends_with("wr")) << mode;
  }
}

TEST_F(Fileio, SaysWhenReadsDidNotReachStorage) {
  const Bench bench(named("fileio"), with({"file-test-mode=rndrd", "file-extra-flags=none",
                                           "file-total-size=16K", "time=500ms"}));
  EXPECT_THAT(bench.result.notes(), Contains(testing::ContainsRegex("page cache|is in RAM")));
  EXPECT_THAT(bench.result.measurements(0).caveat(),
              testing::AnyOf(wire::CAVEAT_PAGE_CACHE, wire::CAVEAT_MAYBE_PAGE_CACHE,
                             wire::CAVEAT_RAM_NOT_STORAGE));
}

TEST_F(Fileio, SaysWhenTheDirectoryIsRam) {
  if (::access("/dev/shm", W_OK) != 0) GTEST_SKIP() << "/dev/shm cannot be written";
  const Bench bench(named("fileio"), with({"dir=/dev/shm"}));
  EXPECT_THAT(bench.result.notes(), Contains(HasSubstr("/dev/shm is in RAM")));
  for (const wire::Measurement& measurement : bench.result.measurements()) {
    EXPECT_EQ(measurement.caveat(), wire::CAVEAT_RAM_NOT_STORAGE) << measurement.metric();
  }
}

TEST_F(Fileio, RefusesAMissingDirectoryAndFilesThatWouldNotFit) {
  const Bench missing(named("fileio"), with({"dir=" + (directory / "none")}));
  EXPECT_THAT(missing.result.error(), HasSubstr("--dir"));
  EXPECT_FALSE(missing.result.no_storage());
  const Bench full(named("fileio"), with({"file-total-size=900T"}));
  EXPECT_THAT(full.result.error(), HasSubstr("free space"));
  EXPECT_TRUE(full.result.no_storage());
}

TEST_F(Fileio, LeavesNothingAfterAStop) {
  EXPECT_TRUE(Bench(named("fileio"), with({"file-test-mode=rndrd", "time=1h"}), true).interrupted);
}

TEST_F(Fileio, LeavesNothingAfterAWriteFails) {
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{64 << 10, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const Bench bench(named("fileio"), with({}));
  ::setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(bench.result.error(), HasSubstr("cannot write in"));
}

// The mount belongs to one thread and those that it starts, and goes with them.
bool on_private_tmpfs(const std::string& path, const char* options,
                      const std::function<void()>& work) {
  bool mounted = false;
  std::thread([&] {
    mounted = ::unshare(CLONE_NEWNS) == 0 &&
              ::mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
              ::mount("tmpfs", path.c_str(), "tmpfs", 0, options) == 0;
    if (mounted) work();
  }).join();
  return mounted;
}

TEST_F(Fileio, ShrinksToFitASmallDiskAndSaysWhenItIsFullOrReadOnly) {
  const bool ran = on_private_tmpfs(directory.path(), "size=6M", [&] {
    const Settings settings{"dir=" + (directory / ""), "time=20ms"};
    const Bench fitted(named("fileio"), settings);
    fitted.expect_valid();
    EXPECT_EQ(fitted.result.parameters().at("total_size"), "2MiB");
    {
      agent::os::ScratchDir scratch(directory.path());
      agent::probes::FileSet files(scratch,
                                   {.files = 1, .blocks_per_file = 7, .block_bytes = 1 << 20});
      for (uint64_t block = 0; block < 6; ++block) files.write(0, block, 1);
      EXPECT_THAT([&] { files.write(0, 6, 1); },
                  testing::ThrowsMessage<base::Error>(HasSubstr("No space left")));
      EXPECT_THAT(Bench(named("fileio"), settings).result.error(), HasSubstr("free space"));
    }
    EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
    ASSERT_EQ(::mount("none", (directory / "").c_str(), nullptr, MS_REMOUNT | MS_RDONLY, nullptr),
              0);
    EXPECT_THAT(Bench(named("fileio"), settings).result.error(), HasSubstr("Read-only"));
  });
  if (!ran) GTEST_SKIP() << "mounting is not allowed";
}

TEST_F(Fileio, LeavesHalfTheMemoryAloneUnderAnOverlayInRam) {
  bool overlaid = false;
  on_private_tmpfs(directory.path(), "size=95%", [&] {
    for (const char* name : {"lower", "upper", "work", "root"}) {
      std::filesystem::create_directory(directory / name);
    }
    const std::string layers = "lowerdir=" + (directory / "lower") +
                               ",upperdir=" + (directory / "upper") +
                               ",workdir=" + (directory / "work");
    overlaid = ::mount("overlay", (directory / "root").c_str(), "overlay", 0, layers.c_str()) == 0;
    if (!overlaid) return;
    const double memory_bytes = 1.0 * ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
    EXPECT_LT(agent::os::ScratchDir(directory / "root").spare_bytes(), memory_bytes / 2);
  });
  if (!overlaid) GTEST_SKIP() << "an overlay cannot be mounted";
}

TEST_F(Fileio, NoticesAChangedByteAMisplacedBlockAndALostWrite) {
  agent::os::ScratchDir scratch(directory.path());
  agent::probes::FileSet files(scratch, {.files = 1, .blocks_per_file = 4, .block_bytes = 1024});
  for (uint64_t block = 0; block < 4; ++block) files.write(0, block, 1);
  char old[1024];
  ASSERT_EQ(::pread(files.descriptor(0), old, sizeof old, 0), 1024);
  files.next_version();
  files.write(0, 0, 1);
  for (uint64_t block = 0; block < 4; ++block) files.verify(block);
  EXPECT_EQ(files.wrong_blocks(), 0);

  ASSERT_EQ(::pwrite(files.descriptor(0), old, sizeof old, 0), 1024);
  files.verify(0);
  EXPECT_EQ(files.wrong_blocks(), 1);
  ASSERT_EQ(::pwrite(files.descriptor(0), old, sizeof old, 1024), 1024);
  files.read(0, 1, 1);
  EXPECT_EQ(files.wrong_blocks(), 2);
  old[700] ^= 1;
  ASSERT_EQ(::pwrite(files.descriptor(0), &old[700], 1, 2048 + 700), 1);
  files.verify(2);
  EXPECT_EQ(files.wrong_blocks(), 3);
}

}  // namespace
}  // namespace flame::test
