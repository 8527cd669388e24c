#include "host/profiling/unwind/armv7/thumb_map.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "host/profiling/unwind/armv7/arm_operations.h"

namespace flame::host::unwind {
namespace {

// Evidence and costs are rough logarithms of odds.
constexpr int8_t kCertain = 100;
constexpr int kChangeBetweenFunctions = 3;
constexpr int kChangeElsewhere = 12;

// Constants among the code are mostly distances within the file.
bool looks_like_data(uint32_t word) {
  return word >> 24 == 0 || word >> 20 == 0xfff || word == arm::kLldFiller;
}

// push {..., lr}. Thumb's bx lr before a push.w reads as one too.
bool is_arm_push(uint32_t word) {
  return (word & 0xffffe000) == 0xe92d4000 && word != 0xe92d4770;
}

// Also pop {..., pc} and vpush {d8...}.
bool is_arm_push_or_pop(uint32_t word) {
  return is_arm_push(word) || (word & 0xffffe000) == 0xe8bd8000 || word >> 8 == 0xed2d8b;
}

// Above zero for Arm, below for Thumb. Most Arm instructions start with the condition "always".
int8_t evidence_of(uint32_t word) {
  const uint32_t top = word >> 24;
  // bx lr, and the bx pc that leads into Arm code.
  if (word == 0xe12fff1e || word == 0x46c04778 || word == 0xe7fd4778) return 8;
  if ((top >= 0xe1 && top <= 0xe5) || is_arm_push_or_pop(word)) return 3;
  if (top >= 0xe0 && top <= 0xe7) return 1;
  const bool is_near_branch =
      bits(word, 27, 25) == 5 && (bits(word, 23, 16) == 0 || bits(word, 23, 16) == 0xff);
  if (is_near_branch) return top == 0xea || top == 0xeb ? 2 : 0;
  // A blx, as to a PLT stub, which often ends a Thumb function.
  if (top >= 0xe8 && top <= 0xef && bits(word, 15, 11) == 0x1e) return -3;
  // The first half of a wide Thumb instruction looks the same.
  if ((top >= 0xe8 && top <= 0xef) || looks_like_data(word)) return 0;
  const bool may_be_vector = top >= 0xf2 && top <= 0xf5;
  const bool may_be_conditional = bits(word, 27, 24) >= 1 && bits(word, 27, 24) <= 5;
  return may_be_vector || may_be_conditional ? -1 : -2;
}

bool may_end_arm_function(uint32_t word) {
  return word == 0xe12fff1e || word >> 15 == 0x1d17b || word == 0xe49df004 || word >> 24 == 0xea ||
         word >> 12 == 0xe5bcf || word == 0xe320f000 || word == 0xe1a00000;
}

// With bx lr, pop, b, nop, udf, pop.w, b.w or bl.
bool may_end_thumb_function(uint32_t word) {
  const uint32_t last = word >> 16;
  return last == 0x4770 || last >> 8 == 0xbd || last >> 11 == 0x1c || last == 0xbf00 ||
         last >> 8 == 0xde || last == 0 || last == (arm::kLldFiller >> 16) ||
         (word & 0x8000ffff) == 0x8000e8bd || (word & 0x9000f800) == 0x9000f000;
}

// The likeliest set of each word, by Viterbi's algorithm.
std::vector<bool> choose_sets(Bytes code, const std::vector<int8_t>& evidence) {
  std::vector<std::array<bool, 2>> came_by_change(evidence.size());
  std::array<int64_t, 2> score{};  // For Arm, then Thumb.
  uint32_t previous = 0;
  for (size_t i = 0; i < evidence.size(); ++i) {
    const bool starts_mark = std::abs(evidence[i]) == kCertain;
    const auto cost = [&](bool may_end) {
      return may_end || starts_mark || looks_like_data(previous) ? kChangeBetweenFunctions
                                                                 : kChangeElsewhere;
    };
    const uint32_t word = read_integer(code.subspan(4 * i), 4);
    const std::array<int64_t, 2> by_change = {
        score[1] - cost(may_end_thumb_function(previous) || is_arm_push(word)),
        score[0] - cost(may_end_arm_function(previous))};
    for (const size_t set : {0, 1}) {
      came_by_change[i][set] = by_change[set] > score[set];
      score[set] = std::max(score[set], by_change[set]);
    }
    score[0] += evidence[i];
    previous = word;
  }
  std::vector<bool> is_thumb(evidence.size());
  bool thumb = score[1] > score[0];
  for (size_t i = evidence.size(); i-- > 0;) {
    is_thumb[i] = thumb;
    thumb = thumb != came_by_change[i][thumb ? 1 : 0];
  }
  return is_thumb;
}

std::vector<int8_t> gather_evidence(Bytes code, uint64_t start, std::span<const MarkedCode> marks) {
  std::vector<int8_t> evidence((code.size() + 3) / 4);
  uint32_t previous = 0;
  for (size_t i = 0; i < evidence.size(); ++i) {
    const uint32_t word = read_integer(code.subspan(4 * i), 4);
    evidence[i] = evidence_of(word);
    // Clang puts dozens of Arm instructions in a row under one condition.
    if (word >> 28 == previous >> 28 && word >> 28 < 14)
      evidence[i] = std::max<int8_t>(evidence[i], 0);
    previous = word;
  }
  const auto offset_of = [&](uint64_t address) {
    return std::clamp<uint64_t>(address, start, start + code.size()) - start;
  };
  for (const MarkedCode& mark : marks) {
    for (uint64_t at = offset_of(mark.range.start); at < offset_of(mark.range.end); at += 4) {
      evidence[at / 4] = mark.is_thumb ? -kCertain : kCertain;
    }
  }
  return evidence;
}

}  // namespace

ThumbMap::ThumbMap(const std::function<Bytes(uint64_t)>& bytes_at,
                   std::span<const AddressRange> text, std::span<const MarkedCode> marks) {
  for (const AddressRange& range : text) {
    // Arm code starts and ends on a word.
    const uint64_t start = range.start & ~uint64_t{3};
    if (!changes_.empty() && start < changes_.back()) continue;
    const Bytes rest = bytes_at(start);
    const Bytes code = rest.first(std::min<uint64_t>(rest.size(), range.end - start));
    const std::vector<bool> sets = choose_sets(code, gather_evidence(code, start, marks));
    for (size_t i = 0; i < sets.size(); ++i) {
      if (sets[i] != (changes_.size() % 2 == 1)) changes_.push_back(start + 4 * i);
    }
  }
}

bool ThumbMap::is_thumb(uint64_t address) const {
  return (std::ranges::upper_bound(changes_, address) - changes_.begin()) % 2 == 1;
}

}  // namespace flame::host::unwind
