#include "agent/record/stacks/stack_scrubber.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <vector>

namespace flame::agent::stacks {
namespace {

using Words = std::vector<uint64_t>;

constexpr uint64_t kStack = 0x3f'ffff'e000;
constexpr uint64_t kCode = 0x2a'aaaa'8000;
constexpr uint64_t kCodeBytes = 0x2'8000;

StackScrubber with_code() {
  StackScrubber scrubber;
  scrubber.add_code(1, kCode, kCodeBytes);
  return scrubber;
}

std::string bytes_of(const Words& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)};
}

Words scrubbed(Words words, StackScrubber& scrubber, uint64_t sp = kStack) {
  std::string stack = bytes_of(words);
  scrubber.scrub(stack, sp);
  std::memcpy(words.data(), stack.data(), stack.size());
  return words;
}

Words scrubbed(const Words& words) {
  StackScrubber scrubber = with_code();
  return scrubbed(words, scrubber);
}

TEST(StackScrubber, KeepsAllThatAnUnwinderReads) {
  constexpr uint64_t kSignature = 0x007f'5a80'0000'0000;  // With 39-bit addresses, the widest.
  const Words useful = {0,           kCode,          kCode + kCodeBytes, kCode | kSignature,
                        kStack + 32, kStack + 100000};
  EXPECT_EQ(scrubbed(useful), useful);
}

TEST(StackScrubber, BlanksNumbersTextAndHeapPointers) {
  const Words data = {42, 0x64726f7773736170, 0x2a'ab00'0000, kStack};
  EXPECT_EQ(scrubbed(data), Words(data.size(), StackScrubber::kBlank));
}

TEST(StackScrubber, ForgetsCodeOnceItsLastProcessHasGoneAndAllItsSamplesAreRead) {
  StackScrubber scrubber = with_code();
  scrubber.on_fork(1, 2);
  const auto kept_after = [&](uint64_t record_ns, uint64_t now_ns, uint32_t last_gone) {
    scrubber.sweep(record_ns, now_ns, [&](uint32_t pid) { return pid <= last_gone; });
    return scrubbed(Words(64, kCode), scrubber) == Words(64, kCode);
  };
  EXPECT_TRUE(kept_after(10, 20, 1));
  EXPECT_TRUE(kept_after(30, 40, 1));
  EXPECT_FALSE(scrubber.knows(1));
  EXPECT_TRUE(kept_after(50, 80, 2));
  EXPECT_TRUE(kept_after(70, 90, 2));
  EXPECT_FALSE(kept_after(81, 99, 2));
}

TEST(StackScrubber, KeepsAnUnchangedWordOnceCodeIsMappedThere) {
  StackScrubber scrubber;
  const Words words(64, kCode);
  EXPECT_EQ(scrubbed(words, scrubber), Words(64, StackScrubber::kBlank));
  scrubber.add_code(1, kCode, kCodeBytes);
  EXPECT_EQ(scrubbed(words, scrubber), words);
}

TEST(StackScrubber, IsNotSwayedByEarlierStacks) {
  std::mt19937_64 random(1);
  StackScrubber scrubber = with_code();
  Words memory(600);
  for (int round = 0; round < 500; ++round) {
    const Words choices = {0, kCode + random() % 999, kStack + random() % 9999, random()};
    for (const uint64_t word : choices) memory[random() % memory.size()] = word;
    const auto depth = static_cast<int>(random() % 100);
    const Words live(memory.begin() + depth, memory.end());
    const uint64_t sp = kStack + depth * sizeof(uint64_t) - (random() % 4 == 0 ? 2 << 20 : 0);
    StackScrubber fresh = with_code();
    ASSERT_EQ(scrubbed(live, scrubber, sp), scrubbed(live, fresh, sp));
  }
}

TEST(StackScrubber, KeepsTheRegistersThatAnUnwinderReads) {
  constexpr uint64_t kUnmappedPc = 0x1234'5678;
  const Words useful = {0, kUnmappedPc, kCode, kStack, kStack - (1 << 20), kStack + (8 << 20)};
  std::string registers = bytes_of(useful) + bytes_of({42, 0x2a'ab00'0000});
  with_code().scrub_registers(registers, kStack, kUnmappedPc);
  EXPECT_EQ(registers, bytes_of(useful) + bytes_of(Words(2, StackScrubber::kBlank)));
}

TEST(StackScrubber, TrimsOnlyWellPastTheLastAddress) {
  Words words(500, StackScrubber::kBlank);
  words[200] = kCode;
  words[400] = 0;
  std::string stack = bytes_of(words);
  StackScrubber::trim(stack, kStack);
  words.resize(201 + 32);
  EXPECT_EQ(stack, bytes_of(words));
}

TEST(StackScrubber, FindsTheWordsAboveAnUnalignedStackPointer) {
  const Words words = {7, kCode, 42};
  std::string stack(reinterpret_cast<const char*>(words.data()) + 4, 20);
  with_code().scrub(stack, kStack + 4);
  const Words kept = {7, kCode, StackScrubber::kBlank};
  EXPECT_EQ(stack, std::string(reinterpret_cast<const char*>(kept.data()) + 4, 20));
}

TEST(StackScrubber, GoesByTheFourByteWordsOfA32BitTask) {
  constexpr uint32_t kThumbReturn = 0x00410001, kSp = 0xbe800004, kSecret = 0x53454352;
  StackScrubber scrubber;
  scrubber.add_code(1, 0x400000, 0x20000);
  const std::vector<uint32_t> words = {kSecret, kThumbReturn, kSp + 64, kSecret, 0};
  const std::vector<uint32_t> kept = {1, kThumbReturn, kSp + 64, 1, 0};
  std::string stack(reinterpret_cast<const char*>(words.data()), 4 * words.size());
  scrubber.scrub<uint32_t>(stack, kSp);
  EXPECT_EQ(stack, std::string(reinterpret_cast<const char*>(kept.data()), 4 * kept.size()));
}

}  // namespace
}  // namespace flame::agent::stacks
