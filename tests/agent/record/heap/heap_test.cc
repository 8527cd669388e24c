#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "agent/os/system.h"
#include "agent/perf/registers.h"
#include "agent/record/heap/heap_stacks.h"
#include "agent/record/heap/memory_watch.h"
#include "agent/record/heap/process_heap.h"
#include "common/base/unique_fd.h"
#include "tests/agent/support/transcript.h"

namespace flame::agent::heap {
namespace {

constexpr uint64_t kSecond = base::kNsPerSecond;
constexpr uint64_t kCode = 0x400000;
constexpr size_t kMiB = 1 << 20;

class Recording : public output::RecordingSink, public perf::TracerOutput {
 public:
  Recording() { code_granules_[(kCode >> wire::KeptWords::kGranuleShift) / 64] = 1; }

  void write_data_packet(std::string packet) override { bytes_ += packet; }
  void write_sample(wire::Sample& sample) override {
    wire::Record record;
    *record.mutable_sample() = sample;
    if (has_room) writer_.add(record);
  }
  output::RecordWriter& writer() override { return writer_; }
  const symbols::KernelSymbols& kernel_symbols() const override { return symbols_; }
  wire::KeptWords kept_words() const override { return {.code_granules = code_granules_.data()}; }

  test::Transcript read() {
    writer_.flush();
    return test::Transcript(bytes_);
  }

  bool has_room = true;

 private:
  std::string bytes_{wire::preamble()};
  output::RecordWriter writer_{*this};
  symbols::KernelSymbols symbols_;
  std::vector<uint64_t> code_granules_ = std::vector<uint64_t>(wire::KeptWords::kGranules / 64);
};

struct Sums {
  int64_t bytes = 0;
  int64_t live_bytes = 0;
  int64_t live_objects = 0;
  int64_t live_samples = 0;
};

// By stack, as proto/heap.proto tells a reader to add them.
std::map<uint32_t, Sums> sums_of(Recording& recording) {
  std::map<uint32_t, Sums> sums;
  std::map<uint64_t, uint32_t> stack_of_lot;
  for (const wire::Record& record : recording.read().records) {
    const wire::HeapChanges& changes = record.heap_changes();
    uint64_t number = changes.first_lot();
    for (const wire::HeapFree& freed : changes.frees()) {
      Sums& site = sums.at(stack_of_lot.at(number -= freed.lots_back()));
      site.live_bytes -= freed.bytes();
      site.live_objects -= freed.objects();
      site.live_samples -= static_cast<int64_t>(freed.samples());
    }
    number = changes.first_lot();
    for (const wire::HeapLot& lot : changes.lots()) {
      EXPECT_TRUE(stack_of_lot.emplace(number++, lot.stack()).second);
      Sums& site = sums[lot.stack()];
      site.bytes += static_cast<int64_t>(lot.bytes());
      site.live_bytes += static_cast<int64_t>(lot.live_bytes());
      site.live_objects += static_cast<int64_t>(lot.live_objects());
      site.live_samples += static_cast<int64_t>(lot.live_samples());
    }
  }
  return sums;
}

class HeapSums : public testing::Test {
 protected:
  void add(uint32_t stack, uint64_t bytes, ProcessHeap::Key key, double probability = 1) {
    heap_.add_live({7, stack, time_ns_, bytes, probability, static_cast<uint8_t>(stack)}, key);
    if (heap_.is_full()) heap_.thin();
  }
  void write() { heap_.write(time_ns_ += kSecond, recording_.writer()); }

  Recording recording_;
  HeapLedger ledger_;
  ProcessHeap heap_{7, ledger_};
  uint64_t time_ns_ = 0;
  std::mt19937_64 random_{21};
};

TEST_F(HeapSums, AreExactWhenFreesComeInLaterRecordsAndAddressesAreReused) {
  ProcessHeap other(8, ledger_);
  std::map<ProcessHeap::Key, std::pair<uint32_t, int64_t>> live;
  std::map<uint32_t, Sums> truth;
  for (int step = 0; step < 20'000; ++step) {
    const ProcessHeap::Key key = random_() % 500;
    if (random_() % 2 == 0) {
      const auto [stack, bytes] = live[key] = {1 + random_() % 5, 1 + random_() % 1000};
      add(stack, bytes, key);
      truth[stack].bytes += bytes;
    } else {
      heap_.free(key);
      live.erase(key);
    }
    if (random_() % 100 != 0) continue;
    write();
    other.add_live({.tid = 8, .stack = 9, .bytes = 10}, key);
    other.write(time_ns_, recording_.writer());
  }
  write();
  for (const auto& [key, block] : live) {
    truth[block.first].live_bytes += block.second;
    ++truth[block.first].live_objects;
  }
  const auto sums = sums_of(recording_);
  for (const auto& [stack, expected] : truth) {
    EXPECT_EQ(sums.at(stack).bytes, expected.bytes);
    EXPECT_EQ(sums.at(stack).live_bytes, expected.live_bytes);
    EXPECT_EQ(sums.at(stack).live_objects, expected.live_objects);
    EXPECT_EQ(sums.at(stack).live_samples, expected.live_objects);
  }
}

TEST_F(HeapSums, HaveNoBiasWhenAWeightIsNoWholeNumber) {
  for (int key = 0; key < 10'000; ++key) add(1, 1, key, 0.4);
  write();
  const Sums sums = sums_of(recording_).at(1);
  EXPECT_NEAR(sums.live_bytes, 25'000, 250);
  EXPECT_NEAR(sums.live_objects, 25'000, 250);
}

TEST_F(HeapSums, KeepALeakWholeAndARareSiteExactWhileTheBlocksAreBounded) {
  constexpr int kBlocks = 5 * ProcessHeap::kMostBlocks;
  int64_t leaked_bytes = 0;
  for (int key = 0; key < kBlocks; ++key) {
    const auto bytes = static_cast<int64_t>(16 + random_() % 200);
    leaked_bytes += bytes;
    add(1, bytes, key);
    if (key % 1024 == 0) add(2, 50, kBlocks + key);
    if (key % 3000 == 0) write();
  }
  heap_.free(kBlocks);
  write();
  const auto sums = sums_of(recording_);
  EXPECT_EQ(sums.at(1).live_bytes, leaked_bytes);
  EXPECT_NEAR(sums.at(1).live_objects, kBlocks, 0.03 * kBlocks);
  EXPECT_LT(sums.at(1).live_samples, ProcessHeap::kMostBlocks);
  EXPECT_EQ(sums.at(2).live_bytes, 50 * (kBlocks / 1024 - 1));
}

TEST_F(HeapSums, HaveNoBiasWhenThinnedBlocksAreFreedAndEndAtZero) {
  constexpr int kBlocks = 4 * ProcessHeap::kMostBlocks;
  for (int key = 0; key < kBlocks; ++key) {
    add(1, key % 2 == 0 ? 70 : 120, key);
    if (key % 5000 == 0) write();
  }
  heap_.free_if([](ProcessHeap::Key key) { return key % 2 == 1; });
  write();
  EXPECT_NEAR(sums_of(recording_).at(1).live_bytes, 35 * kBlocks, 0.06 * 35 * kBlocks);
  for (int key = 0; key < kBlocks; ++key) heap_.free(key);
  write();
  const Sums sums = sums_of(recording_).at(1);
  EXPECT_EQ(std::tuple(sums.live_bytes, sums.live_objects, sums.live_samples), std::tuple(0, 0, 0));
}

TEST_F(HeapSums, SplitTheFreesOfManyLotsOverRecords) {
  constexpr int kLots = 10'000;
  for (int key = 0; key < kLots; ++key) {
    add(1 + key, 8, key);
    if (heap_.is_due(time_ns_)) write();
  }
  write();
  heap_.free_if([](ProcessHeap::Key key) { return key != 5; });
  write();
  const auto sums = sums_of(recording_);
  ASSERT_EQ(sums.size(), kLots);
  for (const auto& [stack, site] : sums) ASSERT_EQ(site.live_bytes, stack == 6 ? 8 : 0) << stack;
}

TEST_F(HeapSums, CountABlockWithoutAStackAsLostAndWriteNothingWhenIdle) {
  add(0, 100, 1, 0.5);
  heap_.free(1);
  heap_.lose_frees(3);
  write();
  write();
  const std::vector<wire::Record> records = recording_.read().records;
  ASSERT_EQ(records.size(), 1);
  const wire::HeapChanges& changes = records[0].heap_changes();
  EXPECT_EQ(changes.lots_size(), 0);
  EXPECT_EQ(changes.lost_bytes(), 200);
  EXPECT_EQ(changes.lost_frees(), 3);
}

class StackNumbers : public testing::Test {
 protected:
  static wire::Sample sample_of(const std::vector<uintptr_t>& words, uint32_t pid = 7) {
    const std::array<uint64_t, 2> registers{0x7f000000, 0x7f000000};
    wire::Sample sample;
    sample.set_pid(pid);
    sample.set_register_mask(arch::set_of(perf::kStackPointer) |
                             arch::set_of(perf::kProgramCounter));
    sample.set_registers(registers.data(), sizeof registers);
    sample.set_stack(words.data(), words.size() * sizeof(uintptr_t));
    return sample;
  }
  uint32_t number_of(const std::vector<uintptr_t>& words, uint32_t pid = 7) {
    wire::Sample sample = sample_of(words, pid);
    return stacks_.number_of(sample, sample.stack(), recording_);
  }

  Recording recording_;
  HeapStacks stacks_;
};

TEST_F(StackNumbers, DependOnAddressesAndTheirPlacesButNotOnData) {
  EXPECT_EQ(number_of({11, kCode + 4}), 1);
  EXPECT_EQ(number_of({12, kCode + 4}), 1);
  EXPECT_EQ(number_of({11, kCode + 8}), 2);
  EXPECT_EQ(number_of({kCode + 4, 11}), 3);
  EXPECT_EQ(number_of({11, kCode + 4}, 8), 4);
  const std::vector<wire::Sample> samples = recording_.read().samples;
  ASSERT_EQ(samples.size(), 4);
  EXPECT_EQ(samples[2].heap_stack(), 3);
}

TEST_F(StackNumbers, AreNewOnceCodeIsMappedOrAChunkEnds) {
  const wire::Sample sample = sample_of({kCode});
  EXPECT_EQ(stacks_.find(sample, sample.stack(), recording_), 0);
  EXPECT_EQ(number_of({kCode}), 1);
  EXPECT_EQ(stacks_.find(sample, sample.stack(), recording_), 1);
  stacks_.forget(7);
  EXPECT_EQ(number_of({kCode}), 2);
  recording_.writer().add_gradually([](wire::Record&) { return false; });
  EXPECT_EQ(number_of({kCode}), 3);
}

TEST_F(StackNumbers, NeverReferToAStackThatWasDropped) {
  recording_.has_room = false;
  EXPECT_EQ(number_of({kCode}), 0);
  recording_.has_room = true;
  EXPECT_EQ(number_of({kCode}), 1);
}

// Resident shared memory, under a name.
class Touched {
 public:
  Touched(const char* name, size_t bytes) : bytes_(bytes) {
    const base::UniqueFd file(::memfd_create(name, MFD_CLOEXEC));
    EXPECT_EQ(::ftruncate(file.get(), static_cast<off_t>(bytes)), 0);
    start_ = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    std::memset(start_, 1, bytes);
  }
  ~Touched() { ::munmap(start_, bytes_); }

 private:
  size_t bytes_;
  void* start_;
};

class WatchedMemory : public testing::Test {
 protected:
  wire::ProcessMemory at(uint64_t time_ns, bool is_last = false) {
    watch_.write(time_ns, recording_.writer(), is_last);
    return recording_.read().records.back().process_memory();
  }

  Recording recording_;
  MemoryWatch watch_{static_cast<uint32_t>(::getpid())};
};

// Far more than the test itself allocates meanwhile.
constexpr size_t kLargeBytes = 64 * kMiB;

TEST_F(WatchedMemory, ListsWhatGrewAndLeavesOutTheLibrary) {
  const wire::ProcessMemory before = at(kSecond);
  EXPECT_TRUE(before.lists_mappings());
  const Touched frames("frames", kLargeBytes);
  const Touched own("flameheap.1", kLargeBytes);
  const wire::ProcessMemory after = at(kSecond + 1, /*is_last=*/true);
  EXPECT_NEAR(after.rss_bytes() - before.rss_bytes(), kLargeBytes, 0.5 * kLargeBytes);
  EXPECT_NEAR(after.anonymous_bytes() - before.anonymous_bytes(), kLargeBytes, 0.5 * kLargeBytes);
  const auto& mappings = after.mappings();
  const auto found = std::ranges::find(mappings, "/memfd:frames", &wire::AnonymousMapping::name);
  ASSERT_NE(found, mappings.end());
  EXPECT_EQ(found->used_bytes(), kLargeBytes);
  EXPECT_EQ(std::ranges::count(mappings, "/memfd:flameheap.1", &wire::AnonymousMapping::name), 0);
}

TEST_F(WatchedMemory, TakesTheTracersWordBetweenListsAndListsAgainLater) {
  const wire::ProcessMemory before = at(kSecond);
  const Touched own("flameheap.1", kLargeBytes);
  watch_.set_own_shared_bytes(kLargeBytes);
  const wire::ProcessMemory between = at(kSecond + 1);
  EXPECT_FALSE(between.lists_mappings());
  EXPECT_NEAR(between.anonymous_bytes(), before.anonymous_bytes(), 0.5 * kLargeBytes);
  EXPECT_TRUE(at(3600 * kSecond).lists_mappings());
}

TEST_F(WatchedMemory, WritesNothingForAZombieOrAProcessThatHasGone) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(0);
  siginfo_t info{};
  ASSERT_EQ(::waitid(P_PID, child, &info, WEXITED | WNOWAIT), 0);
  MemoryWatch watch(child);
  watch.write(kSecond, recording_.writer());
  ::waitpid(child, nullptr, 0);
  watch.write(2 * kSecond, recording_.writer(), /*is_last=*/true);
  EXPECT_TRUE(recording_.read().records.empty());
}

}  // namespace
}  // namespace flame::agent::heap
