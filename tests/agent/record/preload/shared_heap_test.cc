#include <gmock/gmock.h>

#include <cstring>

#include "agent/record/preload/block_reader.h"

namespace flame::agent::preload {
namespace {

using heap_library::BlockSample;
using testing::ElementsAre;

class SharedHeapRing : public testing::Test {
 protected:
  BlockSample& write(uint64_t time_ns) {
    const uint32_t position = std::exchange(shared->head, shared->head + sizeof(BlockSample));
    return *new (shared->ring + position % heap_library::kRingBytes)
        BlockSample{.stamp = heap_library::finished_stamp(position),
                    .room_bytes = sizeof(BlockSample),
                    .time_ns = time_ns,
                    .bytes = 1,
                    .weight = 1};
  }

  std::vector<uint64_t> times_until(uint64_t until_ns, bool has_ended = false) {
    std::vector<uint64_t> times;
    reader.read(until_ns, has_ended, [&](const BlockSample& sample, std::string_view) {
      times.push_back(sample.time_ns);
    });
    return times;
  }

  std::unique_ptr<heap_library::SharedHeap> shared = std::make_unique<heap_library::SharedHeap>();
  BlockReader reader{*shared, /*is_new=*/true};
};

TEST_F(SharedHeapRing, IsReadUpToATimeAndGivesItsRoomBack) {
  for (const uint64_t time_ns : {1, 2, 3}) write(time_ns);
  EXPECT_THAT(times_until(2), ElementsAre(1, 2));
  EXPECT_EQ(shared->tail, 2 * sizeof(BlockSample));
  EXPECT_THAT(times_until(3), ElementsAre(3));
  EXPECT_EQ(reader.take_loss().samples, 0);
}

TEST_F(SharedHeapRing, WaitsForAnUnfinishedSampleUntilTheProgramHasEnded) {
  write(1).stamp = heap_library::begun_stamp(0);
  write(2);
  EXPECT_THAT(times_until(2), ElementsAre());
  EXPECT_THAT(times_until(2, /*has_ended=*/true), ElementsAre(2));
}

TEST_F(SharedHeapRing, CountsWhatIsDamagedOrDroppedAndGoesOn) {
  write(1).stack_bytes = 1 << 30;
  write(2);
  write(3).room_bytes = 0;
  shared->lost_samples = 5;
  shared->lost_bytes = 500;
  EXPECT_THAT(times_until(3), ElementsAre(2));
  write(4);
  EXPECT_THAT(times_until(4), ElementsAre(4));
  const BlockReader::Loss loss = reader.take_loss();
  EXPECT_EQ(loss.samples, 7);
  EXPECT_EQ(loss.bytes, 500);
}

TEST_F(SharedHeapRing, ForgetsWhatAnEarlierRecordingLeft) {
  constexpr uintptr_t kBlock = 0x12340;
  write(1);
  shared->blocks.slots[9] = kBlock;
  shared->blocks.count(kBlock, 1);
  shared->lost_samples = 5;
  BlockReader later(*shared, /*is_new=*/false);
  EXPECT_FALSE(later.has_unread() || shared->blocks.may_hold(kBlock));
  EXPECT_FALSE(later.is_in_use(9));
  EXPECT_EQ(later.take_loss().samples, 0);
}

}  // namespace
}  // namespace flame::agent::preload
