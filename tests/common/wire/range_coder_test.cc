#include "common/wire/range_coder.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace flame::wire {
namespace {

// Flags that are nearly certain or not, choices of any count and numbers of any width.
template <typename Coder>
std::vector<uint64_t> code_a_mixture(Coder& coder, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto given = [](uint64_t value) { return Coder::kDecodes ? 0 : value; };
  std::array<Chance, 3> chances;
  NumberModel numbers;
  std::vector<uint64_t> values;
  for (uint64_t left = random() % 3000; left > 0; --left) {
    const uint64_t number = random() >> left % 64;
    const uint32_t count = number % (1 << kRangeStepBits) + 1;
    values.push_back(coder.flag(chances[0], given(random() % 1000 != 0)));
    values.push_back(coder.flag(chances[1], given(random() % 1000 == 0)));
    values.push_back(coder.flag(chances[2], given(random() % 2)));
    if (random() % 4 != 0) continue;
    // The last of its choices makes long runs of 0xFF, through which a carry has to pass.
    values.push_back(coder.one_of(count, given(seed % 2 == 0 ? count - 1 : random() % count)));
    values.push_back(numbers.code(coder, given(number)));
    values.push_back(numbers.code_near(coder, left, given(-number)));
  }
  return values;
}

TEST(RangeCoder, DecodesWhatWasEncodedAndEndsThere) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    CodedBytes coded;
    RangeEncoder encoder(coded);
    const std::vector<uint64_t> values = code_a_mixture(encoder, seed);
    encoder.finish();
    const std::string bytes = coded.take();
    RangeDecoder decoder(bytes);
    ASSERT_EQ(code_a_mixture(decoder, seed), values) << seed;
    ASSERT_TRUE(decoder.is_at_end()) << seed;
  }
}

TEST(RangeCoder, CarriesThroughTheBytesThatItHasWritten) {
  CodedBytes coded;
  RangeEncoder encoder(coded);
  // The middle third always holds the point one half, until the last choice goes above it.
  for (int step = 0; step < 25; ++step) encoder.one_of(3, 1);
  ASSERT_EQ(coded.buffer.substr(0, coded.size), "\x7F\xFF\xFF");
  encoder.one_of(3, 2);
  encoder.finish();
  EXPECT_EQ(coded.take().substr(0, 3), std::string("\x80\0\0", 3));
}

}  // namespace
}  // namespace flame::wire
