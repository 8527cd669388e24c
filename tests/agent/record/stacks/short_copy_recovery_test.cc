#include "agent/record/stacks/short_copy_recovery.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

namespace flame::agent::stacks {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kRingBytes = 256 << 10;
constexpr uint64_t kAreaBytes = 32 << 10;
constexpr uint64_t kStackPage = 0x3fffa00000;

struct Kernel {
  const char* name;
  uint64_t piece_bytes;
  uint64_t burst_bytes;  // What its loop loads before it stores.
  bool counts_exactly = false;
};

// Writes samples as perf_output_sample_ustack does.
class FakeRing {
 public:
  explicit FakeRing(Kernel kernel) : kernel_(kernel) {}

  // Returns what the agent takes for the stack. The page after `stack` is absent.
  std::string sample(const std::string& stack, size_t header_bytes) {
    const uint64_t start = head_;
    put(std::string(header_bytes, static_cast<char>(start / 8)));
    ShortCopyRecovery::Copy copy{head_, kAreaBytes, 0, kStackPage - stack.size()};
    for (bool has_faulted = false; !has_faulted && copy.counted_bytes < kAreaBytes;) {
      const uint64_t piece = std::min(kernel_.piece_bytes - head_ % kernel_.piece_bytes,
                                      kAreaBytes - copy.counted_bytes);
      uint64_t bytes = std::min(piece, stack.size() - copy.counted_bytes);
      has_faulted = bytes < piece;
      if (has_faulted) bytes -= bytes % kernel_.burst_bytes;
      put(stack.substr(copy.counted_bytes, bytes));
      if (!has_faulted || kernel_.counts_exactly) copy.counted_bytes += bytes;
    }
    head_ = copy.position + kAreaBytes;
    put(std::string(8, static_cast<char>(copy.counted_bytes / 8)));
    counted_bytes = copy.counted_bytes;

    std::string taken(recovery_.on_sample(start, head_ - start, copy), '\0');
    for (size_t i = 0; i < taken.size(); ++i) taken[i] = data_[(copy.position + i) % kRingBytes];
    return taken;
  }

  void other_record(const std::string& bytes) {
    put(bytes);
    recovery_.on_record(head_ - bytes.size(), bytes.size());
  }

  uint64_t counted_bytes = 0;

 private:
  void put(const std::string& bytes) {
    for (const char byte : bytes) data_[head_++ % kRingBytes] = byte;
  }

  Kernel kernel_;
  std::vector<char> data_ = std::vector<char>(kRingBytes);
  uint64_t head_ = 0;
  ShortCopyRecovery recovery_{data_, kPageBytes};
};

class ShortCopies : public testing::TestWithParam<Kernel> {
 protected:
  std::string any_words(size_t count) {
    std::string bytes;
    while (count-- > 0) {
      const uint64_t word = random_() % 4 == 0 ? 0 : random_();
      bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
    return bytes;
  }

  std::mt19937_64 random_;
};

// Each stack is another process's, and one in five has no page at its stack pointer.
TEST_P(ShortCopies, ComeBackButForTheirLastBytesAndNeverWithAStaleOne) {
  FakeRing ring(GetParam());
  size_t recovered = 0;
  for (int i = 0; i < 1500; ++i) {
    const size_t words = random_() % 5 == 0 ? 0 : 2 * (random_() % (i % 7 == 0 ? 2500 : 400));
    const std::string stack = any_words(words);
    const std::string taken = ring.sample(stack, 8 * (30 + random_() % 20));
    ASSERT_EQ(taken, stack.substr(0, taken.size())) << "sample " << i;
    ASSERT_GE(taken.size() + 256, std::min<size_t>(stack.size(), kAreaBytes)) << "sample " << i;
    recovered += taken.size() > ring.counted_bytes;
    if (i % 3 == 0) ring.other_record(any_words(6 + random_() % 30));
  }
  EXPECT_EQ(recovered > 700, !GetParam().counts_exactly) << recovered;
}

// Then nothing tells this lap's bytes from the last's.
TEST_P(ShortCopies, ThatLieExactlyOnTheirLikeGiveNothingUnproven) {
  FakeRing ring(GetParam());
  const size_t header_bytes = kAreaBytes - 8;
  for (uint64_t i = 0; i < kRingBytes / (2 * kAreaBytes); ++i)
    ring.sample(any_words(200), header_bytes);
  for (int i = 0; i < 8; ++i) EXPECT_EQ(ring.sample("", header_bytes), "");
}

INSTANTIATE_TEST_SUITE_P(Kernels, ShortCopies,
                         testing::Values(Kernel{"Linux510", kPageBytes, 8},
                                         Kernel{"Unrolled", kPageBytes, 64},
                                         Kernel{"Vector", kPageBytes, 128},
                                         Kernel{"Vmalloc", kRingBytes, 8},
                                         Kernel{"Fixed", kPageBytes, 8, true}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace flame::agent::stacks
