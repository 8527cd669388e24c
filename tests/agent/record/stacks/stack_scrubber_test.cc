#include "agent/record/stacks/stack_scrubber.h"

#include <gtest/gtest.h>

#include <cstring>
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

Words scrubbed(Words words, const StackScrubber& scrubber) {
  std::string stack = bytes_of(words);
  scrub(stack, kStack, scrubber.kept());
  std::memcpy(words.data(), stack.data(), stack.size());
  return words;
}

Words scrubbed(const Words& words) {
  return scrubbed(words, with_code());
}

TEST(StackScrubber, KeepsAllThatAnUnwinderReads) {
  constexpr uint64_t kSignature = 0x007f'5a80'0000'0000;  // With 39-bit addresses, the widest.
  const Words useful = {0,           kCode,          kCode + kCodeBytes, kCode | kSignature,
                        kStack + 32, kStack + 100000};
  EXPECT_EQ(scrubbed(useful), useful);
}

TEST(StackScrubber, BlanksNumbersTextAndHeapPointers) {
  const Words data = {42, 0x64726f7773736170, 0x2a'ab00'0000, kStack};
  EXPECT_EQ(scrubbed(data), Words(data.size(), wire::kBlankWord));
}

TEST(StackScrubber, ForgetsCodeOnceItsLastProcessHasGoneAndAllItsSamplesAreRead) {
  StackScrubber scrubber = with_code();
  scrubber.on_fork(1, 2);
  const auto kept_after = [&](uint64_t record_ns, uint64_t now_ns, uint32_t last_gone) {
    const wire::KeptWords before = scrubber.kept();
    scrubber.sweep(record_ns, now_ns, [&](uint32_t pid) { return pid <= last_gone; });
    EXPECT_NE(scrubber.kept(), before);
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
  EXPECT_EQ(scrubbed(words, scrubber), Words(64, wire::kBlankWord));
  const wire::KeptWords before = scrubber.kept();
  scrubber.add_code(1, kCode, kCodeBytes);
  EXPECT_EQ(scrubbed(words, scrubber), words);
  EXPECT_NE(scrubber.kept(), before);
}

TEST(StackScrubber, KeepsTheRegistersThatAnUnwinderReads) {
  constexpr uint64_t kUnmappedPc = 0x1234'5678;
  const Words useful = {0, kUnmappedPc, kCode, kStack, kStack - (1 << 20), kStack + (8 << 20)};
  std::string registers = bytes_of(useful) + bytes_of({42, 0x2a'ab00'0000});
  with_code().scrub_registers(registers, kStack, kUnmappedPc);
  EXPECT_EQ(registers, bytes_of(useful) + bytes_of(Words(2, wire::kBlankWord)));
}

TEST(StackScrubber, FindsTheWordsAboveAnUnalignedStackPointer) {
  const Words words = {7, kCode, 42};
  std::string stack(reinterpret_cast<const char*>(words.data()) + 4, 20);
  scrub(stack, kStack + 4, with_code().kept());
  const Words kept = {7, kCode, wire::kBlankWord};
  EXPECT_EQ(stack, std::string(reinterpret_cast<const char*>(kept.data()) + 4, 20));
}

TEST(StackScrubber, GoesByTheFourByteWordsOfA32BitTask) {
  constexpr uint32_t kThumbReturn = 0x00410001, kSp = 0xbe800004, kSecret = 0x53454352;
  StackScrubber scrubber;
  scrubber.add_code(1, 0x400000, 0x20000);
  const std::vector<uint32_t> words = {kSecret, kThumbReturn, kSp + 64, kSecret, 0};
  const std::vector<uint32_t> kept = {1, kThumbReturn, kSp + 64, 1, 0};
  std::string stack(reinterpret_cast<const char*>(words.data()), 4 * words.size());
  scrub<uint32_t>(stack, kSp, scrubber.kept());
  EXPECT_EQ(stack, std::string(reinterpret_cast<const char*>(kept.data()), 4 * kept.size()));
}

}  // namespace
}  // namespace flame::agent::stacks
