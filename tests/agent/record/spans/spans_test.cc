#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <random>

#include "agent/record/marked_memory/marked_file.h"
#include "agent/record/marked_memory/thread_ids.h"
#include "agent/record/spans/open_calls.h"
#include "agent/record/spans/span_memory.h"
#include "agent/record/spans/span_writer.h"
#include "tests/agent/support/transcript.h"

namespace flame::agent::spans {
namespace {

using testing::ElementsAre;

class SpanRing : public testing::Test {
 protected:
  flame_span_slot_& write(uint64_t end, const char* name = "frame") {
    const uint32_t position = ring->head++;
    flame_span_slot_& slot = ring->slots[position % FLAME_SPAN_SLOTS_];
    slot = {2 * position + 2, 7, 1, end};
    std::memcpy(slot.name, name, std::min(std::strlen(name), sizeof slot.name));
    return slot;
  }

  std::vector<uint64_t> ends_until(uint64_t until) {
    std::vector<uint64_t> ends;
    reader.read(until, [&](const RawSpan& span) {
      ends.push_back(span.end);
      last_name = span.name;
    });
    return ends;
  }

  std::unique_ptr<flame_span_ring_> ring = std::make_unique<flame_span_ring_>();
  SpanRingReader reader{*ring, true};
  std::string last_name;
};

TEST_F(SpanRing, AnUnfinishedOrLaterSpanHoldsUpNoOther) {
  flame_span_slot_& held = write(10);
  const uint32_t stamp = std::exchange(held.stamp, FLAME_SPAN_WRITING_);
  write(99);
  write(20);
  EXPECT_THAT(ends_until(50), ElementsAre(20));
  held.stamp = stamp;
  EXPECT_THAT(ends_until(100), ElementsAre(10, 99));
  EXPECT_THAT(ends_until(100), ElementsAre());
  EXPECT_EQ(reader.take_lost(), 0);
}

TEST_F(SpanRing, EachSpanIsReadOrCountedAsItsPositionWraps) {
  ring->head = UINT32_MAX - 100;
  reader = SpanRingReader(*ring, false);
  for (int i = 0; i < 5000; ++i) write(1);
  ends_until(1);
  ends_until(1);
  reader.take_lost();
  write(5).stamp = FLAME_SPAN_WRITING_;
  EXPECT_THAT(ends_until(10), ElementsAre());
  for (int i = 0; i < 5000; ++i) write(6);
  EXPECT_EQ(ends_until(10).size(), FLAME_SPAN_SLOTS_);
  EXPECT_EQ(reader.take_lost(), 5001 - FLAME_SPAN_SLOTS_);
}

TEST_F(SpanRing, NamesAreBoundedText) {
  write(2, "\033[2J and then it goes on and on, without any end");
  ends_until(2);
  EXPECT_EQ(last_name, "?[2J and then it goes on and on, without");
}

TEST(SpanMemory, IsRefusedUnlessItCannotShrink) {
  const base::UniqueFd file(::memfd_create(FLAME_SPAN_FILE_, MFD_ALLOW_SEALING));
  ASSERT_EQ(::ftruncate(file.get(), sizeof(flame_span_memory_)), 0);
  struct stat status {};
  ::fstat(file.get(), &status);
  EXPECT_FALSE(marked_memory::reopen(file, {.inode = status.st_ino}, sizeof(flame_span_memory_)));
  ASSERT_EQ(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK), 0);
  EXPECT_FALSE(
      marked_memory::reopen(file, {.inode = status.st_ino + 1}, sizeof(flame_span_memory_)));
  EXPECT_TRUE(marked_memory::reopen(file, {.inode = status.st_ino}, sizeof(flame_span_memory_)));
}

TEST(ThreadIds, NameAThreadThatHasGoneOnlyIfNoOtherCouldBeIt) {
  constexpr pid_t kGone = 1 << 30;
  marked_memory::ThreadIds ids(kGone, 1);
  ids.on_fork(501, 10);
  ids.on_fork(502, 20);
  ids.on_exit(501, 30);
  EXPECT_EQ(ids.find(1, 25), kGone);
  EXPECT_EQ(ids.find(2, 25), std::nullopt);
  EXPECT_EQ(ids.find(3, 35), 502);
  EXPECT_EQ(ids.find(2, 25), 501);
}

class Flood : public testing::Test, public output::RecordingSink {
 protected:
  void write_data_packet(std::string packet) override { bytes += packet; }
  size_t backlog_bytes() const override { return backlog; }

  // Two seconds of 100,000 each, from 100 ns to 100 us. Returns their lengths in order.
  std::vector<uint64_t> pour() {
    std::mt19937 random(1);
    std::vector<uint64_t> lengths;
    for (uint64_t us = 10; us <= 2'000'000; us += 10) {
      lengths.push_back(100'000 / (1 + random() % 1000) + random() % 100);
      spans.add({1, 1, "tick", us * 1000, lengths.back()});
      writer.set_time(us * 1000 + 200'000);
      spans.flush_if_due(writer);
    }
    spans.finish(writer);
    writer.flush();
    std::ranges::sort(lengths);
    return lengths;
  }

  void expect_distribution(const std::vector<uint64_t>& truth) const {
    std::vector<uint64_t> found;
    const test::Transcript transcript(wire::preamble() + bytes);
    for (const wire::Record& record : transcript.records) {
      const wire::Spans& some = record.spans();
      for (int i = 0; i < some.duration_ns_size(); ++i) {
        found.insert(found.end(), some.count().empty() ? 1 : some.count(i), some.duration_ns(i));
      }
    }
    std::ranges::sort(found);
    ASSERT_EQ(found.size(), truth.size());
    for (size_t rank = 0; rank < truth.size(); rank += 1000) {
      ASSERT_NEAR(found[rank], truth[rank], 0.032 * truth[rank]);
    }
    EXPECT_TRUE(std::equal(truth.end() - SpanWriter::kSlowest, truth.end(),
                           found.end() - SpanWriter::kSlowest));
    EXPECT_TRUE(transcript.notices.contains("spans-merged"));
  }

  std::string bytes;
  size_t backlog = 0;
  output::RecordWriter writer{*this};
  SpanWriter spans;
};

TEST_F(Flood, KeepsTheCountThePercentilesAndTheSlowest) {
  expect_distribution(pour());
  EXPECT_LT(bytes.size(), 400'000);
}

TEST_F(Flood, AddsLittleToABacklog) {
  backlog = 1 << 20;
  expect_distribution(pour());
  EXPECT_LT(bytes.size(), 250'000);
}

class Calls : public testing::Test {
 protected:
  using Uprobe = wire::SpanUprobe;

  void hit(Uprobe::Kind kind, uint64_t time_ns, uint64_t stack_pointer, uint64_t caller = 1) {
    uprobe.set_kind(kind);
    calls.on_hit(uprobe, {time_ns, stack_pointer, caller}, note);
  }

  Uprobe uprobe;
  OpenCalls calls;
  std::vector<std::string> ended;
  OpenCalls::OnEnd note = [this](const OpenCalls::Call& call) {
    ended.push_back(std::to_string(call.entry.time_ns) + "-~!"[static_cast<size_t>(call.ending)] +
                    std::to_string(call.end_ns));
  };
};

TEST_F(Calls, NestAndOutliveAnException) {
  hit(Uprobe::KIND_RETURN, 1, 900);  // It began before the recording.
  hit(Uprobe::KIND_ENTRY, 2, 900);
  hit(Uprobe::KIND_ENTRY, 3, 800);
  hit(Uprobe::KIND_ENTRY, 4, 700);
  hit(Uprobe::KIND_RETURN, 5, 800);
  hit(Uprobe::KIND_ENTRY, 6, 900);
  hit(Uprobe::KIND_RETURN, 7, 900);
  EXPECT_THAT(ended, ElementsAre("4!0", "3-5", "2!0", "6-7"));
}

TEST_F(Calls, EndAtAJumpUnlessTheirOwnReturnFollows) {
  hit(Uprobe::KIND_ENTRY, 1, 900);
  hit(Uprobe::KIND_JUMP, 2, 900);
  hit(Uprobe::KIND_RETURN, 3, 900);
  hit(Uprobe::KIND_ENTRY, 4, 900);
  hit(Uprobe::KIND_JUMP, 5, 900);
  hit(Uprobe::KIND_RETURN, 6, 900, /*caller=*/2);
  hit(Uprobe::KIND_ENTRY, 7, 900);
  hit(Uprobe::KIND_JUMP, 8, 900);
  calls.end_those_that_jumped(note);
  EXPECT_THAT(ended, ElementsAre("1-3", "4~5", "7~8"));
}

TEST_F(Calls, DoNotRestartAtALoopsHead) {
  uprobe.set_is_loop_head(true);
  hit(Uprobe::KIND_ENTRY, 1, 900);
  hit(Uprobe::KIND_ENTRY, 2, 900);
  uprobe.set_is_loop_head(false);
  hit(Uprobe::KIND_RETURN, 3, 900);
  EXPECT_THAT(ended, ElementsAre("1-3"));
}

}  // namespace
}  // namespace flame::agent::spans
