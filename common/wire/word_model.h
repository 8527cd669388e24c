#pragma once

// Predicts the words of scrubbed stacks, registers and callchains. See sample_model.h.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "common/wire/kept_words.h"
#include "common/wire/range_coder.h"

namespace flame::wire {

// A word, in a form that is the same at any depth of a stack. Its low two bits are its kind.
using Token = uint32_t;
inline constexpr Token kZeroToken = 0;
inline constexpr Token kBlankToken = kBlankWord;
inline constexpr Token kNearbyKind = 2;  // Above these bits: whether it lies below, and how far.
inline constexpr Token kListedKind = 3;  // Above these bits: its index in the list of words.
inline constexpr int kKindBits = 2;
inline constexpr unsigned kTokenKinds = 1 << kKindBits;
inline constexpr uint64_t kNearbyBytes = 64 << 10;
inline constexpr size_t kMaxCodedRegisters = 64;

constexpr size_t kind_of(Token token) {
  return token % kTokenKinds;
}

constexpr Token nearby_token(uint64_t distance, bool is_below) {
  return static_cast<Token>(distance << 1 | uint64_t{is_below}) << kKindBits | kNearbyKind;
}

constexpr Token listed_token(uint32_t index) {
  return index << kKindBits | kListedKind;
}

[[gnu::always_inline]] constexpr uint64_t hash_of(uint64_t value, int bits = 64) {
  constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  return value * kGoldenRatio >> (64 - bits);
}

class WordModel {
 public:
  // Each has statistics of its own.
  enum Place : uint8_t { kStack, kRegister, kChain, kPlaces };

  // The words that are not nearby addresses, as they first appeared. An encoder adds each before it
  // codes its token, and must code new tokens in that order.
  std::vector<uint64_t>& listed() { return listed_; }

  // `base` is what a nearby address is near to.
  uint64_t word_of(Token token, uint64_t base) const {
    const uint64_t rest = token >> kKindBits;
    if (kind_of(token) == kListedKind) return listed_[rest];
    if (kind_of(token) != kNearbyKind) return token;
    return rest % 2 != 0 ? base - rest / 2 : base + rest / 2;
  }

  // A context counts up from here, so that the guesses for a frame share a few lines of the cache.
  static size_t context_of(Place place, uint64_t key) {
    return hash_of(key * kPlaces + place, kGuessBits);
  }

  // The token that takes the place of `old`, and is not that. It is expected to be one that came in
  // the same `context` before.
  template <typename Coder>
  [[gnu::always_inline]] Token code_change(Coder& coder, Place place, size_t context, Token old,
                                           Token token) {
    Guess& guess = guesses_[context % guesses_.size()];
    token = code_other(coder, place, guess, old, token);
    guess.learn(token);
    return token;
  }

  // Updates a thread's `registers`. `token_of` gives an encoder's new ones by index.
  template <typename Coder, typename TokenOf>
  [[gnu::noinline]] void code_registers(Coder& shared_coder, size_t context,
                                        std::span<Token> registers, TokenOf token_of) {
    Coder coder = shared_coder;  // A copy stays in registers.
    for (size_t index = 0; index < registers.size(); ++index) {
      const Token token = token_of(index);
      const Token old = registers[index];
      if (!coder.flag(register_stays_[index][kind_of(old)], token == old)) {
        registers[index] = code_change(coder, kRegister, context + index, old, token);
      }
    }
    shared_coder = coder;
  }

 private:
  static constexpr int kGuessBits = 14;
  static constexpr unsigned kTrusts = 4;
  static constexpr int kOffsetBits = 16;
  static constexpr uint32_t kRegions = 128;

  struct Guess {
    [[gnu::always_inline]] void learn(Token token) {
      if (token == first) {
        if (trust < kTrusts - 1) ++trust;
        return;
      }
      if (first > kBlankToken) second = first;
      first = token;
      trust = 1;
    }

    Token first = kZeroToken;
    Token second = kZeroToken;  // The address that was first before that.
    uint32_t trust = 0;         // How many times in a row the first has come.
  };

  struct Odds {
    Chance is_first[kTrusts][kTokenKinds][kTokenKinds];
    Chance is_second[kTokenKinds][kTokenKinds];
    Chance kind[kTokenKinds][kTokenKinds][kTokenKinds];
    Chance is_below, is_aligned, is_within[2], is_new, is_in_known_region, has_same_top;
  };

  template <typename Coder>
  [[gnu::always_inline]] Token code_other(Coder& coder, Place place, const Guess& guess, Token old,
                                          Token token) {
    Odds& odds = odds_[place];
    const size_t old_kind = kind_of(old);
    const size_t first_kind = kind_of(guess.first);
    if (guess.first != old && guess.trust != 0 &&
        coder.flag(odds.is_first[guess.trust][first_kind][old_kind], token == guess.first)) {
      return guess.first;
    }
    if (guess.second != old && guess.second != kZeroToken &&
        coder.flag(odds.is_second[kind_of(guess.second)][first_kind], token == guess.second)) {
      return guess.second;
    }
    auto& kind = odds.kind[old_kind][first_kind];
    if (!coder.flag(kind[0], token > kBlankToken)) {
      return coder.flag(kind[1], token == kBlankToken) ? kBlankToken : kZeroToken;
    }
    // By way of a copy, so that the caller's can stay in registers.
    Coder copy = coder;
    token = copy.flag(kind[2], kind_of(token) == kListedKind)
                ? code_listed(copy, odds, token >> kKindBits)
                : code_nearby(copy, odds, token >> kKindBits);
    coder = copy;
    return token;
  }

  template <typename Coder>
  [[gnu::noinline]] static Token code_nearby(Coder& coder, Odds& odds, uint32_t rest) {
    const bool is_below = coder.flag(odds.is_below, rest % 2 != 0);
    uint32_t bytes = rest / 2;
    if (!coder.flag(odds.is_aligned, bytes % 8 == 0)) {
      bytes = coder.one_of(kNearbyBytes, bytes);
    } else if (coder.flag(odds.is_within[0], bytes < 128)) {
      bytes = 8 * coder.one_of(128 / 8, bytes / 8);
    } else if (coder.flag(odds.is_within[1], bytes < 2048)) {
      bytes = 8 * coder.one_of(2048 / 8, bytes / 8);
    } else {
      bytes = 8 * coder.one_of(kNearbyBytes / 8, bytes / 8);
    }
    return nearby_token(bytes, is_below);
  }

  template <typename Coder>
  [[gnu::noinline]] Token code_listed(Coder& coder, Odds& odds, uint32_t index) {
    if (coded_ != 0 && !coder.flag(odds.is_new, index == coded_)) {
      return listed_token(coder.one_of(coded_, index));
    }
    if constexpr (Coder::kDecodes) listed_.push_back(0);
    listed_[coded_] = code_new_word(coder, odds, listed_[coded_]);
    return listed_token(coded_++);
  }

  // Most lie in the same 64 KiB as an earlier one, though their top 16 bits may be a signature.
  template <typename Coder>
  uint64_t code_new_word(Coder& coder, Odds& odds, uint64_t word) {
    uint64_t region = word >> kOffsetBits;
    const uint32_t known = std::min(regions_seen_, kRegions);
    uint32_t index = 0;
    if constexpr (!Coder::kDecodes) {
      while (index < known && static_cast<uint32_t>(regions_[index] ^ region) != 0) ++index;
    }
    if (known != 0 && coder.flag(odds.is_in_known_region, index < known)) {
      const uint64_t earlier = regions_[coder.one_of(known, index)];
      region = coder.flag(odds.has_same_top, region == earlier)
                   ? earlier
                   : code_bits(coder, 16, region >> 32) << 32 | static_cast<uint32_t>(earlier);
    } else {
      region = regions_[regions_seen_++ % kRegions] = code_bits(coder, 64 - kOffsetBits, region);
    }
    return region << kOffsetBits | code_bits(coder, kOffsetBits, word);
  }

  std::vector<uint64_t> listed_;
  uint32_t coded_ = 0;  // Of those.
  uint32_t regions_seen_ = 0;
  // RISC-V reaches the first 2 KiB in one instruction.
  std::array<Odds, kPlaces> odds_;
  Chance register_stays_[kMaxCodedRegisters][kTokenKinds];
  std::array<Guess, 1 << kGuessBits> guesses_;
  std::array<uint64_t, kRegions> regions_{};
};

}  // namespace flame::wire
