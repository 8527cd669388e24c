#include "agent/record/stacks/outer_stack.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <future>

namespace flame::agent::stacks {
namespace {

constexpr size_t kStackBytes = 4 << 20;

void some_function() {}

uint64_t address_of(const char* place) {
  return reinterpret_cast<uintptr_t>(place);
}

void put_return_address(char* place, uint64_t offset = 0) {
  const uint64_t word = reinterpret_cast<uintptr_t>(&some_function) + offset;
  std::memcpy(place, &word, sizeof word);
}

bool holds(const std::vector<wire::StackPiece>& pieces, const char* place) {
  return std::ranges::any_of(pieces, [&](const wire::StackPiece& piece) {
    const uint64_t at = address_of(place) - piece.address();
    return at < piece.data().size() && std::memcmp(&piece.data()[at], place, 8) == 0;
  });
}

// A thread that waits, with made-up frames in the part of its stack that it does not use.
class OuterStack : public testing::Test {
 protected:
  OuterStack() {
    ::madvise(stack_, kStackBytes, MADV_NOHUGEPAGE);
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstack(&attributes, stack_, kStackBytes);
    ::pthread_create(&thread_, &attributes, &wait_for_end, this);
    tid_ = started_.get_future().get();
    put_return_address(inner_ + 8);
    put_return_address(outer_);
    copy_.assign(inner_, 64);
  }
  ~OuterStack() override {
    ended_.set_value();
    ::pthread_join(thread_, nullptr);
    ::munmap(stack_, kStackBytes);
  }

  static void* wait_for_end(void* test) {
    auto& self = *static_cast<OuterStack*>(test);
    self.started_.set_value(::gettid());
    self.ended_.get_future().wait();
    return nullptr;
  }

  perf::SampledStack sample_at(const char* stack_pointer) const {
    return {.pid = static_cast<uint32_t>(::getpid()),
            .tid = tid_,
            .stack_pointer = address_of(stack_pointer),
            .area = copy_,
            .copy = copy_};
  }

  std::vector<wire::StackPiece> read(const char* stack_pointer) {
    const perf::SampledStack sample = sample_at(stack_pointer);
    const std::vector<AddressRange> missing = reader_.find_missing(sample);
    return missing.empty() ? std::vector<wire::StackPiece>() : reader_.read(sample, missing);
  }

  char* stack_ = static_cast<char*>(
      ::mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  char* inner_ = stack_ + (1 << 20);
  char* middle_ = stack_ + (2 << 20);
  char* outer_ = stack_ + (3 << 20);
  std::string copy_;
  uint32_t tid_ = 0;
  pthread_t thread_{};
  std::promise<uint32_t> started_;
  std::promise<void> ended_;
  OuterStackReader reader_;
};

TEST_F(OuterStack, HasTheReturnAddressesAndLeavesOutTheBuffersBetween) {
  const std::vector<wire::StackPiece> pieces = read(inner_);
  EXPECT_TRUE(holds(pieces, outer_));
  EXPECT_FALSE(holds(pieces, middle_));
  EXPECT_LE(pieces.back().address() + pieces.back().data().size(),
            address_of(stack_ + kStackBytes));
}

TEST_F(OuterStack, IsNotMissingFromACopyThatReachesTheTop) {
  const char* near_top = stack_ + kStackBytes - (32 << 10);
  copy_.assign(32 << 10, '\0');
  EXPECT_TRUE(reader_.find_missing(sample_at(near_top)).empty());
  EXPECT_LT(reader_.live_bytes(sample_at(near_top)), copy_.size());
  copy_.resize(1024);
  EXPECT_EQ(reader_.find_missing(sample_at(near_top)).size(), 1);
}

TEST_F(OuterStack, IsRefusedOnceTheThreadIsInAnotherCallThoughDataMayChange) {
  inner_[32] = 'x';
  EXPECT_TRUE(holds(read(inner_), outer_));
  put_return_address(inner_ + 8, 4);
  EXPECT_TRUE(read(inner_).empty());
}

TEST_F(OuterStack, LooksIntoABufferAgainWhenTheCallsAroundItChange) {
  ASSERT_FALSE(holds(read(inner_), middle_));
  put_return_address(middle_);
  put_return_address(outer_, 4);
  EXPECT_TRUE(holds(read(inner_), middle_));
}

TEST_F(OuterStack, OfASignalHandlerOnAnotherStackStartsWhereTheThreadWasInterrupted) {
  std::vector<uint64_t> alternate(8);
  const auto* handler = reinterpret_cast<const char*>(alternate.data());
  copy_.assign(handler, 64);
  EXPECT_TRUE(read(handler).empty());
  alternate[3] = address_of(outer_);
  copy_.assign(handler, 64);
  const std::vector<wire::StackPiece> pieces = read(handler);
  ASSERT_FALSE(pieces.empty());
  EXPECT_EQ(pieces.front().address(), address_of(outer_));
}

}  // namespace
}  // namespace flame::agent::stacks
