#include "agent/stress/work.h"

#include <bit>

namespace flame::agent::stress {
namespace {

constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
constexpr int kScrambleSteps = 2048;
constexpr int kRotation = 23;

// Modulo 2^64, by Newton's method, which doubles the right bits each step.
constexpr uint64_t inverse_of(uint64_t odd) {
  uint64_t inverse = odd;
  for (int step = 0; step < 5; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}
constexpr uint64_t kInverse = inverse_of(kOdd);
static_assert(kOdd * kInverse == 1);

// Cheap enough that memory, not arithmetic, sets the pace.
class Pattern {
 public:
  explicit Pattern(uint64_t seed) : state_(std::rotl((seed + 1) * kOdd, kRotation) * kOdd) {}
  uint64_t next() {
    state_ += kOdd;
    return state_ ^ (state_ >> 29);
  }

 private:
  uint64_t state_;
};

}  // namespace

void write_pattern(std::span<uint64_t> words, uint64_t seed) {
  Pattern pattern(seed);
  for (uint64_t& word : words) word = pattern.next();
}

std::optional<WrongWord> check_pattern(std::span<const uint64_t> words, uint64_t seed) {
  Pattern pattern(seed);
  for (size_t i = 0; i < words.size(); ++i) {
    const WrongWord word{i, words[i], pattern.next()};
    if (word.found != word.expected) return word;
  }
  return std::nullopt;
}

void MatrixProduct::compute(uint64_t seed) {
  Pattern pattern(seed);
  for (size_t row = 0; row < kOrder; ++row) {
    for (size_t column = 0; column < kOrder; ++column) {
      // 12 bits each keep the sums of products within an int32_t.
      const auto bits = static_cast<int32_t>(pattern.next() >> 40);
      left[row][column] = bits & 0xfff;
      right[row][column] = bits >> 12;
    }
  }
  for (size_t row = 0; row < kOrder; ++row) {
    std::array<double, kOrder> sums{};
    for (size_t k = 0; k < kOrder; ++k) {
      for (size_t column = 0; column < kOrder; ++column) {
        sums[column] += left[row][k] * right[k][column];
      }
    }
    product[row] = sums;
  }
}

bool MatrixProduct::is_right() const {
  const auto whole = [](double value) -> int64_t { return static_cast<int32_t>(value); };
  std::array<int64_t, kOrder> right_sums{};
  for (size_t row = 0; row < kOrder; ++row) {
    for (size_t k = 0; k < kOrder; ++k) right_sums[row] += whole(right[row][k]) * (k + 1);
  }
  for (size_t row = 0; row < kOrder; ++row) {
    int64_t difference = 0;
    for (size_t k = 0; k < kOrder; ++k) {
      const double value = product[row][k];
      if (!(value >= 0 && value <= INT32_MAX) || value != static_cast<int32_t>(value)) return false;
      difference += whole(value) * (k + 1) - whole(left[row][k]) * right_sums[k];
    }
    if (difference != 0) return false;
  }
  return true;
}

uint64_t scramble(uint64_t value) {
  for (int step = 0; step < kScrambleSteps; ++step) value = std::rotl(value * kOdd, kRotation) + 1;
  return value;
}

uint64_t unscramble(uint64_t value) {
  for (int step = 0; step < kScrambleSteps; ++step) {
    value = std::rotr(value - 1, kRotation) * kInverse;
  }
  return value;
}

}  // namespace flame::agent::stress
