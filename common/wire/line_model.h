#pragma once

// Predicts lines of words, of which a program has few that differ once they are scrubbed. See
// sample_model.h.

#include <array>
#include <cstdint>
#include <vector>

#include "common/wire/word_model.h"

namespace flame::wire {

inline constexpr size_t kLineWords = 8;

struct alignas(uint64_t) Line {
  std::array<Token, kLineWords> tokens;
};

// An index into the list of lines.
using LineId = uint32_t;
inline constexpr LineId kBlankLineId = 0;
inline constexpr Line kBlankLine = {{kBlankToken, kBlankToken, kBlankToken, kBlankToken,
                                     kBlankToken, kBlankToken, kBlankToken, kBlankToken}};

class LineModel {
 public:
  WordModel& words() { return words_; }
  // An encoder adds each line before it codes its id, and must code new ids in that order. It must
  // list the words of a line from the last to the first.
  std::vector<Line>& listed() { return listed_; }

  // The line that takes the place of `old`, and is not that. It is expected to be one of the last
  // two that came below the same line, and if that is unchanged, in place of the same line too.
  template <typename Coder>
  [[gnu::always_inline]] LineId code_change(Coder& coder, LineId above, bool has_above_changed,
                                            LineId old, LineId id) {
    Odds& odds = odds_[has_above_changed];
    Guess& guess =
        guesses_[hash_of(uint64_t{has_above_changed ? 0 : old + 1} << 32 | above, kGuessBits)];
    if (guess.first != old && guess.first != kBlankLineId &&
        coder.flag(odds.is_first[guess.second == kBlankLineId], id == guess.first)) {
      return guess.first;
    }
    if (guess.second != old && guess.second != kBlankLineId &&
        coder.flag(odds.is_second, id == guess.second)) {
      id = guess.second;
    } else if (!coder.flag(odds.is_new[guess.first == kBlankLineId], id == coded_)) {
      const LineId early = coded_ / 8 + 1;  // Common lines tend to be met first.
      id = coder.flag(odds.is_early, id < early) ? coder.one_of(early, id)
                                                 : coder.one_of(coded_, id);
    } else {
      Coder copy = coder;  // So that the caller's can stay in registers.
      id = code_new(copy, above, old);
      coder = copy;
    }
    guess = {id, guess.first};
    return id;
  }

  // For the word of the stack that lies just below this line.
  uint64_t context_below(LineId above) const {
    const auto& tokens = listed_[above].tokens;
    for (size_t index = 0; index < kLineWords; ++index) {
      if (kind_of(tokens[index]) == kListedKind) return (uint64_t{tokens[index]} << 32) + index + 1;
    }
    return uint64_t{above} << 34;
  }

 private:
  static constexpr int kGuessBits = 14;

  struct Guess {
    LineId first = kBlankLineId;
    LineId second = kBlankLineId;
  };

  struct Odds {
    Chance is_first[2], is_second, is_new[2], is_early;
  };

  // As the words that differ from those of `old`, from the last. Each has the context of the code
  // address before it and its distance from that, since a call decides the frame below it.
  template <typename Coder>
  [[gnu::noinline]] LineId code_new(Coder& shared_coder, LineId above, LineId old) {
    Coder coder = shared_coder;
    if constexpr (Coder::kDecodes) listed_.push_back(listed_[old]);
    const auto& before = listed_[old].tokens;
    auto& tokens = listed_[coded_].tokens;
    uint64_t context = context_below(above);
    size_t changes = 0;  // A bit for each of the last two words.
    for (size_t index = kLineWords; index-- > 0; ++context) {
      Token& token = tokens[index];
      const bool stays =
          coder.flag(word_stays_[kind_of(before[index])][changes], token == before[index]);
      if (!stays)
        token = words_.code_change(coder, WordModel::kStack, context, before[index], token);
      changes = (2 * changes + !stays) % 4;
      if (kind_of(token) == kListedKind) context = uint64_t{token} << 32;
    }
    shared_coder = coder;
    return coded_++;
  }

  std::vector<Line> listed_ = {kBlankLine};
  LineId coded_ = 1;  // How many of those.
  std::array<Odds, 2> odds_;
  Chance word_stays_[kTokenKinds][4];
  std::array<Guess, 1 << kGuessBits> guesses_;
  WordModel words_;
};

}  // namespace flame::wire
