#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "agent/probes/cache_chains.h"
#include "agent/probes/footprint.h"
#include "agent/probes/registry.h"
#include "common/base/error.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::probes {
namespace {

struct Stopped {};

void add_cluster(wire::BoardFacts& board, const std::vector<uint32_t>& cpus, uint64_t cache_bytes,
                 const std::vector<uint32_t>& sharers) {
  wire::ClusterFacts& cluster = *board.add_clusters();
  cluster.mutable_cpus()->Add(cpus.begin(), cpus.end());
  wire::CacheFacts& cache = *cluster.add_caches();
  cache.set_level(2);
  cache.set_size_bytes(cache_bytes);
  cache.mutable_shared_cpus()->Add(sharers.begin(), sharers.end());
}

// A board with any cache and free memory, whose "threads" take turns.
class StagedRun : public ProbeRun {
 public:
  StagedRun(uint64_t cache_bytes, uint64_t budget_bytes, std::vector<uint32_t> cpus = {0})
      : cpus_(std::move(cpus)), budget_bytes_(budget_bytes) {
    add_cluster(board_, cpus_, cache_bytes, cpus_);
  }

  void run(const std::string& probe) {
    wire::StartBench request;
    request.add_probes(probe);
    choose_probes(request).at(0).run(*this);
  }
  uint64_t parameter(const std::string& name) const {
    return std::stoull(result_.parameters().at(name));
  }
  bool noted(const std::string& text) const {
    return std::ranges::any_of(result_.notes(), [&](const std::string& note) {
      return note.find(text) != std::string::npos;
    });
  }

  bool quick() const override { return true; }
  const flame::probes::ProbeSettings& settings() const override { return settings_; }
  HostPeer* host() const override { return nullptr; }
  const std::vector<uint32_t>& cpus() const override { return cpus_; }
  const wire::BoardFacts& board() const override { return board_; }
  const wire::ClusterFacts& cluster() const override { return board_.clusters(0); }
  uint64_t memory_budget_bytes() const override { return budget_bytes_; }
  std::vector<double> on_each_cpu(const std::function<void(size_t)>& work) override {
    const size_t threads = cpus_.size() - (++calls_ == skipped_call ? 1 : 0);
    for (size_t thread = 0; thread < threads; ++thread) work(thread);
    return {};
  }
  void measure_rate(const Rate&, const std::function<void(size_t, uint64_t)>&) override {}
  void check(const std::string&, const std::string& value, const std::string& expected) override {
    ++(value == expected ? passed : failed);
  }
  void throw_if_interrupted() const override {
    if (interrupted) throw Stopped();
  }
  wire::ProbeResult& result() override { return result_; }

  int skipped_call = 0;  // The last thread sits this one out.
  bool interrupted = false;
  int passed = 0;
  int failed = 0;

 private:
  std::vector<uint32_t> cpus_;
  uint64_t budget_bytes_;
  flame::probes::ProbeSettings settings_;
  wire::BoardFacts board_;
  wire::ProbeResult result_;
  int calls_ = 0;
};

TEST(Footprint, CountsEachLastCacheOnce) {
  wire::BoardFacts shared;
  add_cluster(shared, {0, 1}, 3 * kMiB, {0, 1, 2, 3});
  add_cluster(shared, {2, 3}, 3 * kMiB, {0, 1, 2, 3});
  EXPECT_EQ(total_last_cache_bytes(shared), 3 * kMiB);
  wire::BoardFacts apart;
  add_cluster(apart, {0, 1, 2, 3}, kMiB, {0, 1});
  add_cluster(apart, {4, 5}, 4 * kMiB, {4});
  EXPECT_EQ(total_last_cache_bytes(apart), 10 * kMiB);
}

TEST(StreamProbe, ScoresTheBestRoundOfArraysFourTimesTheCache) {
  StagedRun run(3 * kMiB, 1024 * kMiB, {0, 1});
  run.run("stream");
  EXPECT_EQ(run.passed, 3);
  EXPECT_EQ(run.parameter("wanted_array_bytes"), 12 * kMiB);
  EXPECT_NE(run.parameter("array_bytes") == 12 * kMiB, run.noted("Time allowed"));
  std::vector<std::string> metrics;
  for (const wire::Measurement& measurement : run.result().measurements()) {
    metrics.push_back(measurement.metric());
    EXPECT_EQ(measurement.repeats_size(), run.parameter("rounds") - 1);
    EXPECT_EQ(measurement.value(), std::ranges::max(measurement.repeats()));
  }
  EXPECT_EQ(metrics, (std::vector<std::string>{"copy", "scale", "add", "triad"}));
}

TEST(StreamProbe, SaysWhenArraysAreSmallerThanTheRule) {
  StagedRun run(0, 16 * kMiB);
  run.run("stream");
  EXPECT_EQ(run.passed, 3);
  EXPECT_LT(3 * run.parameter("array_bytes"), 16 * kMiB);
  EXPECT_TRUE(run.noted("no cache sizes"));
  EXPECT_TRUE(run.noted("may be of a cache"));
  EXPECT_EQ(run.result().measurements(3).caveat(), wire::CAVEAT_MAYBE_CACHE);
}

TEST(StreamProbe, FailsItsChecksIfAThreadSkipsAKernel) {
  for (int call = 2; call <= 5; ++call) {
    StagedRun run(0, kMiB, {0, 1});
    run.skipped_call = call;
    run.run("stream");
    EXPECT_GT(run.failed, 0) << call;
  }
}

TEST(CacheProbe, GivesNoMemoryLatencyFromASweepCutShort) {
  StagedRun run(32 * kMiB, 16 * kMiB);
  run.run("cache");
  EXPECT_EQ(run.passed, 2);
  EXPECT_LT(run.parameter("swept_bytes"), 16 * kMiB);
  EXPECT_TRUE(run.noted("Free memory ended the sweep"));
  EXPECT_EQ(
      std::ranges::count(run.result().measurements(), "memory_ns", &wire::Measurement::metric), 0);
  EXPECT_EQ(std::ranges::count(run.result().curves(), "latency", &wire::Curve::name), 1);
  EXPECT_EQ(std::ranges::count(run.result().curves(), "tlb", &wire::Curve::name), 1);
}

TEST(MemoryProbes, RefuseToRunWithoutMemoryAndStopWhenInterrupted) {
  for (const char* probe : {"stream", "cache"}) {
    EXPECT_THROW(StagedRun(kMiB, 100 * kKiB).run(probe), base::Error);
    StagedRun run(kMiB, 16 * kMiB);
    run.interrupted = true;
    EXPECT_THROW(run.run(probe), Stopped);
  }
}

class Chains : public testing::Test {
 protected:
  FreshMemory memory_{kMiB, FreshMemory::Pages::kDefault};
  ChainRandom random_;
  Chain chain_{[] {}};
};

TEST_F(Chains, LinkEveryLineOnceAndSeldomInOrder) {
  link_lines(chain_, memory_.data(), 161 * kKiB, random_);
  ASSERT_EQ(chain_.length(), 161 * kKiB / kSlotSpacingBytes);
  EXPECT_TRUE(chain_.is_single_cycle());
  EXPECT_TRUE(chain_.chase(3));
  EXPECT_TRUE(chain_.chase(50));
  std::multiset<ptrdiff_t> steps;
  const auto* slot = reinterpret_cast<const Chain::Slot*>(memory_.data());
  for (size_t i = 0; i < chain_.length(); ++i, slot = slot->next) steps.insert(slot->next - slot);
  for (const ptrdiff_t step : steps) ASSERT_LT(steps.count(step), chain_.length() / 50);
}

TEST_F(Chains, OneThatCrossesItselfFailsBothChecks) {
  for (const size_t offset : {0, 64, 128, 64, 192}) chain_.append(memory_.data() + offset);
  EXPECT_FALSE(chain_.is_single_cycle());
  EXPECT_FALSE(chain_.chase(1));
}

}  // namespace
}  // namespace flame::agent::probes
