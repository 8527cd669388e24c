// nbench's bitfield: runs of bits are set, cleared or flipped, one bit at a time.

#include <algorithm>
#include <array>
#include <limits>

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/numeric/nbench_random.h"

namespace flame::agent::probes::numeric {
namespace {

using Word = unsigned long;
constexpr Word kWordBits = std::numeric_limits<Word>::digits;
constexpr Word kPattern = ~Word{0} / 3;  // Bytes of 0x55.
constexpr int kSpanBits = 262140;
constexpr int kRuns = 30;

// The bits of a word that lie below a place in the map.
Word mask_below(Word place, Word word) {
  if (place / kWordBits != word) return place / kWordBits > word ? ~Word{0} : 0;
  return (Word{1} << place % kWordBits) - 1;
}

class Bitfield : public Kernel {
 public:
  [[gnu::cold]] Bitfield() {
    NbenchRandom random;
    for (auto& [start, end] : runs_) {
      const int first = random.below(kSpanBits);
      start = first;
      end = first + random.below(kSpanBits - first);
    }
  }

  void prepare() override { map_.fill(kPattern); }

  double run(const Poll& /*poll*/) override {
    Word bits = 0;
    for (int i = 0; i < kRuns; ++i) {
      const auto [start, end] = runs_[i];
      if (i % 3 == 0) {
        for (Word at = start; at < end; ++at) map_[at / kWordBits] |= Word{1} << at % kWordBits;
      } else if (i % 3 == 1) {
        for (Word at = start; at < end; ++at) map_[at / kWordBits] &= ~(Word{1} << at % kWordBits);
      } else {
        for (Word at = start; at < end; ++at) map_[at / kWordBits] ^= Word{1} << at % kWordBits;
      }
      bits += end - start;
    }
    return static_cast<double>(bits);
  }

  // Works each word out apart, with masks.
  [[gnu::cold]] Findings verify() const override {
    double wrong = 0;
    for (Word word = 0; word < map_.size(); ++word) {
      Word expected = kPattern;
      for (int i = 0; i < kRuns && word * kWordBits < kSpanBits; ++i) {
        const Word mask = mask_below(runs_[i].end, word) & ~mask_below(runs_[i].start, word);
        if (i % 3 != 2) expected &= ~mask;
        if (i % 3 != 1) expected ^= mask;
      }
      if (map_[word] != expected) ++wrong;
    }
    return {{"wrong_words", wrong}};
  }

  std::span<std::byte> output() override { return bytes_of(map_); }

 private:
  struct Run {
    Word start, end;
  };
  std::array<Run, kRuns> runs_{};
  std::array<Word, size_t{128} * 1024 / sizeof(Word)> map_{};
};

}  // namespace

[[gnu::cold]] KernelPtr make_bitfield() {
  return std::make_unique<Bitfield>();
}

}  // namespace flame::agent::probes::numeric
