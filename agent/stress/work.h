#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

// Work whose result can be checked without trusting an earlier run of it.
namespace flame::agent::stress {

// Every word depends on the seed and on its place, so stale and misplaced data are wrong too.
void write_pattern(std::span<uint64_t> words, uint64_t seed);

struct WrongWord {
  size_t index;
  uint64_t found;
  uint64_t expected;
};
std::optional<WrongWord> check_pattern(std::span<const uint64_t> words, uint64_t seed);

// Of small whole numbers, so that floating point is exact. It fits a level 1 cache.
struct MatrixProduct {
  static constexpr size_t kOrder = 32;
  using Matrix = std::array<std::array<double, kOrder>, kOrder>;

  void compute(uint64_t seed);
  // By weighted sums in integers, which share no arithmetic with the product.
  bool is_right() const;

  Matrix left;
  Matrix right;
  Matrix product;
};

// Each undoes the other.
uint64_t scramble(uint64_t value);
uint64_t unscramble(uint64_t value);

}  // namespace flame::agent::stress
