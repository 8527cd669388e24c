#include "agent/perf/ring.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <bit>
#include <random>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/record/perf_record_converter.h"
#include "agent/target/processes.h"
#include "common/base/error.h"
#include "tests/agent/support/transcript.h"

namespace flame::agent::record {
namespace {

using Words = std::vector<uint64_t>;

// Writes as the kernel does: a record that does not fit is dropped, and reported with the next.
class FakeKernelRing {
 public:
  explicit FakeKernelRing(size_t bytes) : data_(bytes) {}
  perf::Ring reader() { return {&control_, data_}; }

  void write(uint32_t type, const Words& body, uint16_t misc = PERF_RECORD_MISC_USER) {
    const size_t needed = 8 * (body.size() + 1) + (unreported != 0 ? 56 : 0);
    if (control_.data_head - control_.data_tail + needed > data_.size()) {
      ++unreported;
      return;
    }
    if (unreported != 0) put(PERF_RECORD_LOST, {0, std::exchange(unreported, 0), 0, 0, 0, 0}, 0);
    put(type, body, misc);
  }

  void put(uint32_t type, Words body, uint16_t misc, size_t padding = 0) {
    const perf_event_header header{type, misc,
                                   static_cast<uint16_t>(8 * (body.size() + 1) + padding)};
    body.push_back(0);
    body.insert(body.begin(), std::bit_cast<uint64_t>(header));
    for (const char byte : std::string_view(reinterpret_cast<char*>(body.data()), header.size)) {
      data_[control_.data_head++ % data_.size()] = byte;
    }
  }

  uint64_t unreported = 0;

 private:
  perf_event_mmap_page control_{};
  std::vector<char> data_;
};

// With two registers and a stack area of four words, two of them live.
Words sample_words(uint64_t time_ns, uint64_t pid = 7, uint64_t event_id = 1, Words chain = {}) {
  Words words = {event_id, 0x1000, pid << 32 | pid, time_ns, 0, chain.size()};
  words.insert(words.end(), chain.begin(), chain.end());
  words.insert(words.end(), {PERF_SAMPLE_REGS_ABI_64, 11, 1 << 30, 32, time_ns, 22, 23, 24, 16});
  return words;
}

std::vector<uint64_t> merged_times(std::span<perf::Ring> rings, uint64_t until_ns) {
  std::vector<uint64_t> times;
  perf::merge_rings(rings, until_ns,
                    [&](const perf::RingRecord& record) { times.push_back(record.time_ns); });
  return times;
}

// An odd size puts the end of the ring at every byte of a record in turn, its header included.
TEST(Ring, ReadsARecordWhereverItWraps) {
  FakeKernelRing kernel(256);
  perf::Ring ring = kernel.reader();
  for (uint64_t time_ns = 0x0102030405060700; time_ns < 0x0102030405060800; ++time_ns) {
    const Words body = sample_words(time_ns);
    kernel.put(PERF_RECORD_SAMPLE, body, 0, 1);
    ring.refresh();
    ASSERT_EQ(ring.front_time_ns(), time_ns);
    ASSERT_EQ(ring.front().body,
              std::string(reinterpret_cast<const char*>(body.data()), 8 * body.size()) + '\0');
    ring.pop();
  }
}

TEST(Ring, MergesByTimeAndLeavesWhatIsNewerThanTheRound) {
  FakeKernelRing first(4096), second(4096);
  for (const uint64_t time_ns : {10, 40, 60})
    first.write(PERF_RECORD_SAMPLE, sample_words(time_ns));
  second.write(PERF_RECORD_EXIT, {0, 0, 0, 0, 20, 0, 0});
  second.write(PERF_RECORD_SAMPLE, sample_words(50));
  std::vector rings = {first.reader(), second.reader()};
  EXPECT_EQ(merged_times(rings, 40), (Words{10, 20, 40}));
  second.write(PERF_RECORD_SAMPLE, sample_words(55));
  EXPECT_EQ(merged_times(rings, UINT64_MAX), (Words{50, 55, 60}));
}

TEST(Ring, RefusesARecordOfImpossibleSize) {
  FakeKernelRing kernel(4096);
  kernel.write(PERF_RECORD_SAMPLE, {});
  EXPECT_THROW(kernel.reader().refresh(), base::Error);
}

TEST(Ring, KnowsWhenALossMayBeUnreported) {
  FakeKernelRing kernel(512);
  perf::Ring ring = kernel.reader();
  while (kernel.unreported == 0) kernel.write(PERF_RECORD_SAMPLE, sample_words(1));
  merged_times({&ring, 1}, UINT64_MAX);
  merged_times({&ring, 1}, UINT64_MAX);
  EXPECT_TRUE(ring.may_hide_loss(128));
  kernel.write(PERF_RECORD_SAMPLE, sample_words(2));
  merged_times({&ring, 1}, UINT64_MAX);
  EXPECT_FALSE(ring.may_hide_loss(128));
}

class Translation : public testing::Test, public output::RecordingSink {
 protected:
  void write_data_packet(std::string packet) override { heard.feed(packet); }
  size_t backlog_bytes() const override { return backlog; }
  void drain() {
    perf::merge_rings({&ring, 1}, UINT64_MAX,
                      [&](const perf::RingRecord& r) { converter.translate(r); });
    writer.flush();
  }
  Words sample_times_ns() const {
    Words times_ns;
    for (size_t i = 0; i < heard.records.size(); ++i) {
      if (heard.records[i].has_sample()) times_ns.push_back(heard.times_ns[i]);
    }
    return times_ns;
  }

  test::Transcript heard{wire::preamble()};
  size_t backlog = 0;
  FakeKernelRing kernel{2048};
  perf::Ring ring = kernel.reader();
  symbols::BinaryCatalog catalog;
  output::RecordWriter writer{*this};
  perf::EventSource first{.attr = {.sample_type = perf::kCommonSampleFields |
                                                  PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                                                  PERF_SAMPLE_STACK_USER,
                                   .sample_regs_user = 0x101}};
  perf::EventSource second{.attr = first.attr, .event = 1};
  PerfRecordConverter::SourcesById sources{{1, &first}, {4, &first}, {5, &first}, {6, &second}};
  PerfRecordConverter converter{sources, {}, catalog, writer};
};

TEST_F(Translation, CutsTheStackToItsLivePartAndSplitsTheChain) {
  kernel.write(PERF_RECORD_SAMPLE,
               sample_words(99, 7, 1, {PERF_CONTEXT_KERNEL, 0xf1, 0xf2, PERF_CONTEXT_USER, 0x51}),
               PERF_RECORD_MISC_KERNEL);
  drain();
  const wire::Sample& sample = heard.samples.at(0);
  EXPECT_EQ(sample_times_ns(), Words{99});
  // The live words, 99 and 22, are neither code nor stack addresses.
  const Words blanked(2, wire::kBlankWord);
  EXPECT_EQ(sample.stack(), std::string(reinterpret_cast<const char*>(blanked.data()), 16));
  EXPECT_EQ(Words(sample.kernel_chain().begin(), sample.kernel_chain().end()), (Words{0xf1, 0xf2}));
  EXPECT_EQ(Words(sample.user_chain().begin(), sample.user_chain().end()), Words{0x51});
  EXPECT_TRUE(sample.in_kernel());
}

TEST_F(Translation, AGuestsTimeIsNotItsMonitorsOwn) {
  kernel.write(PERF_RECORD_SAMPLE, sample_words(99, 7, 1, {}), PERF_RECORD_MISC_GUEST_USER);
  drain();
  EXPECT_TRUE(heard.samples.at(0).in_kernel());
  EXPECT_TRUE(heard.samples.at(0).kernel_chain().empty());
}

TEST_F(Translation, ABadFramePointerCannotPassForTheKernelsMarker) {
  kernel.write(PERF_RECORD_SAMPLE,
               sample_words(99, 7, 1, {PERF_CONTEXT_USER, 0x51, PERF_CONTEXT_KERNEL, 0x52}),
               PERF_RECORD_MISC_USER);
  drain();
  EXPECT_EQ(heard.samples.at(0).user_chain_size(), 1);
  EXPECT_TRUE(heard.samples.at(0).kernel_chain().empty());
}

TEST_F(Translation, LostIsProducedLessReceived) {
  std::mt19937 random(1);
  uint64_t produced = 0;
  for (int round = 0; round <= 200; ++round) {
    backlog = random() % 4 == 0 ? output::SampleDropper::kMostBacklogBytes : 0;
    for (uint64_t burst = round < 200 ? random() % 30 : 1; burst > 0; --burst) {
      kernel.write(PERF_RECORD_SAMPLE, sample_words(++produced));
    }
    drain();
  }
  EXPECT_GT(heard.lost[wire::Lost::CAUSE_RING_FULL], 0U);
  EXPECT_GT(heard.lost[wire::Lost::CAUSE_LINK_SLOW], 0U);
  EXPECT_EQ(heard.lost[wire::Lost::CAUSE_RING_FULL] + heard.lost[wire::Lost::CAUSE_LINK_SLOW],
            produced - heard.samples.size());
}

TEST_F(Translation, ASlowLinkStillGetsMappings) {
  backlog = output::SampleDropper::kMostBacklogBytes;
  kernel.write(PERF_RECORD_MMAP2, {7, 0x1000, 0x2000, 0, 0, 0, 0, 0, 0, 7, 5, 0, 1});
  kernel.write(PERF_RECORD_SAMPLE, sample_words(6));
  drain();
  EXPECT_EQ(heard.records.at(0).mapping().name(), "[anon]");
  EXPECT_TRUE(heard.samples.empty());
}

TEST_F(Translation, RecordsSetAsideMakeRoomAndKeepTheirTurn) {
  const auto shrink = [&](const perf::RingRecord& r) {
    return perf::without_dead_stack(r, first.attr);
  };
  Words produced;
  const auto produce = [&] {
    kernel.write(PERF_RECORD_SAMPLE, sample_words(produced.emplace_back(produced.size() + 1)));
  };
  produce();
  perf::merge_rings({&ring, 1}, 1, [&](const perf::RingRecord& record) {
    converter.translate(record);
    // Far more than the ring holds, and the last few stay in it.
    for (int i = 0; i < 100; ++i) {
      produce();
      if (i < 95) ring.set_aside(SIZE_MAX, shrink);
    }
  });
  drain();
  EXPECT_EQ(sample_times_ns(), produced);
  EXPECT_EQ(heard.samples.at(50).stack(), heard.samples.at(0).stack());
  EXPECT_EQ(heard.samples.at(50).registers(), heard.samples.at(0).registers());
  EXPECT_EQ(ring.aside_bytes(), 0U);

  for (int i = 0; i < 100; ++i) {
    produce();
    ring.set_aside(1000, shrink);
  }
  EXPECT_LT(ring.aside_bytes(), 1300U);
  EXPECT_GT(kernel.unreported, 0U);
}

TEST_F(Translation, AStackIsCopiedBeforeTheKernelGetsItsRoomBack) {
  // Anonymous code in the place of a file's is compared with it again at a sample, which is slow.
  const auto pid = static_cast<uint64_t>(::getpid());
  const target::ProcessSnapshot process = target::snapshot_process(::getpid());
  converter.describe_process(process);
  const target::CodeMapping& code = process.mappings.at(0);
  const uint64_t gone_thread = uint64_t{INT32_MAX} << 32 | pid;
  kernel.write(PERF_RECORD_MMAP2, {gone_thread, code.start, code.length, 0, 0, 0, 0, 0, 0,
                                   gone_thread, os::now_ns(), 0, 1});
  drain();

  bool was_overwritten = false;
  converter.while_busy([&] {
    if (std::exchange(was_overwritten, true)) return;
    ring.set_aside(SIZE_MAX, [](const perf::RingRecord& r) { return std::string(r.body); });
    kernel.write(PERF_RECORD_THROTTLE, Words(ring.data().size() / 8 - 1, 0));
  });
  kernel.write(PERF_RECORD_SAMPLE, sample_words(os::now_ns(), pid));
  drain();
  ASSERT_TRUE(was_overwritten);
  ASSERT_EQ(kernel.unreported, 0U);
  // Zeros would have been kept. A time may look like code.
  Words stack(2);
  heard.samples.at(0).stack().copy(reinterpret_cast<char*>(stack.data()), 16);
  EXPECT_NE(stack[0], 0U);
  EXPECT_NE(stack[1], 0U);
}

// Two threads take turns, and make eight times what a link of 1 Mbit/s carries.
TEST(SampleDropper, KeepsTheLinkFullTheWaitShortAndTheDrawEven) {
  constexpr size_t kSampleBytes = 1000, kLinkBytesPerMs = 125;
  output::SampleDropper sample_dropper;
  size_t backlog = 0;
  std::array<double, 2> kept{};
  for (uint64_t ms = 0, last_kept_ms = 0; ms < 60'000; ++ms) {
    backlog -= std::min(backlog, kLinkBytesPerMs);
    if (sample_dropper.sheds(backlog)) continue;
    sample_dropper.on_sending(kSampleBytes, backlog, ms * base::kNsPerMs);
    backlog += kSampleBytes;
    ++kept.at(ms % 2);
    ASSERT_LT(backlog / kLinkBytesPerMs, 2200U);
    ASSERT_LT(ms - std::exchange(last_kept_ms, ms), 150U);
  }
  EXPECT_GT(kept[0] + kept[1], 7500);
  EXPECT_NEAR(kept[0] / kept[1], 1, 0.1);
}

TEST(SampleDropper, AllowsAFastLinkALargerBacklog) {
  output::SampleDropper sample_dropper;
  EXPECT_TRUE(sample_dropper.sheds(output::SampleDropper::kLeastBacklogBytes));
  for (uint64_t ms = 0; ms < 200; ++ms) sample_dropper.on_sending(10'000, 0, ms * base::kNsPerMs);
  EXPECT_FALSE(sample_dropper.sheds(output::SampleDropper::kMostBacklogBytes / 2));
  EXPECT_TRUE(sample_dropper.sheds(output::SampleDropper::kMostBacklogBytes));
}

TEST_F(Translation, LeavesOutIdleTimeAndAThreadsSecondEvent) {
  converter.drop_duplicate_samples();
  kernel.write(PERF_RECORD_SAMPLE, sample_words(1, 0));
  for (const uint64_t id : {4, 5, 4, 5}) kernel.write(PERF_RECORD_SAMPLE, sample_words(id, 7, id));
  kernel.write(PERF_RECORD_SAMPLE, sample_words(9, 8, 5));
  drain();
  EXPECT_EQ(sample_times_ns(), (Words{4, 4, 9}));
}

TEST_F(Translation, AnotherEventOfTheSameThreadIsNoDuplicate) {
  converter.drop_duplicate_samples();
  for (const uint64_t id : {4, 6, 5}) kernel.write(PERF_RECORD_SAMPLE, sample_words(id, 7, id));
  drain();
  ASSERT_EQ(sample_times_ns(), (Words{4, 6}));
  EXPECT_EQ(heard.samples[0].event(), 0U);
  EXPECT_EQ(heard.samples[1].event(), 1U);
}

TEST_F(Translation, ARunAddedGraduallyKeepsItsPlace) {
  kernel.write(PERF_RECORD_SAMPLE, sample_words(1));
  drain();
  writer.add_gradually([left = 3](wire::Record& record) mutable {
    record.mutable_exit();
    return --left > 0;
  });
  for (uint64_t time_ns = 2; writer.is_behind(); ++time_ns) {
    kernel.write(PERF_RECORD_SAMPLE, sample_words(time_ns));
    drain();
    writer.catch_up();
  }
  EXPECT_EQ(heard.times_ns, (Words{1, 1, 1, 1, 2, 3, 4}));
}

TEST(Ring, KeepsReadingWhenA32BitKernelsCountWraps) {
  constexpr uint16_t kRecordBytes = 1 << 15;
  perf_event_mmap_page control{};
  std::vector<char> data(kRecordBytes);
  const perf_event_header header{PERF_RECORD_SAMPLE, 0, kRecordBytes};
  std::memcpy(data.data(), &header, sizeof header);
  perf::Ring ring(&control, data);
  for (uint64_t written = kRecordBytes; written < (uint64_t{5} << 30); written += kRecordBytes) {
    control.data_head = static_cast<uint32_t>(written);
    ring.refresh();
    ASSERT_TRUE(ring.front_time_ns());
    ring.pop();
    ASSERT_FALSE(ring.front_time_ns());
  }
}

}  // namespace
}  // namespace flame::agent::record
