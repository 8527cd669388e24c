#pragma once

// Predicts lines of words, of which a program has few that differ once they are scrubbed. See
// sample_model.h.

#include <array>
#include <cstdint>
#include <vector>

#include "common/wire/word_model.h"

namespace flame::wire {

inline constexpr size_t kLineWords = 8;
inline constexpr size_t kPageLines = 16;

struct alignas(uint64_t) Line {
  std::array<Token, kLineWords> tokens;
};

// An index into the list of lines. The largest sample adds 32,768 to a list that is almost full.
using LineId = uint16_t;
using PageLineIds = std::array<LineId, kPageLines>;
inline constexpr LineId kBlankLineId = 0;
inline constexpr Line kBlankLine = {{kBlankToken, kBlankToken, kBlankToken, kBlankToken,
                                     kBlankToken, kBlankToken, kBlankToken, kBlankToken}};

class LineModel {
 public:
  WordModel& words() { return words_; }
  // An encoder adds each line before it codes its id, and must code new ids in that order. It must
  // list the words of a line from the last to the first.
  std::vector<Line>& listed() { return listed_; }

  // A piece of stack is coded page by page, from the outermost.
  void start_piece() { walk_ = {}; }
  bool has_last_line_changed() const { return walk_.changes % 2 != 0; }
  void skip_page(const PageLineIds& ids) { walk_ = {ids.front(), 0}; }

  // Updates `ids` from `first` to before `end`, and returns a bit for each that it changes. An
  // encoder gives those bits, and the `fresh` ids of those lines.
  template <typename Coder>
  [[gnu::noinline]] uint32_t code_page(Coder& shared_coder, bool is_innermost, PageLineIds& ids,
                                       size_t first, size_t end, uint32_t changed,
                                       const PageLineIds& fresh) {
    Coder coder = shared_coder;  // Copies stay in registers.
    Walk walk = walk_;
    auto& odds_by_changes = odds_[is_innermost];
    for (size_t line = end; line-- > first;) {
      Odds& odds = odds_by_changes[walk.changes];
      if (coder.flag(odds.has_changed, (changed >> line & 1) != 0)) {
        const size_t id = code_change(coder, odds, walk, ids[line], fresh[line]);
        ids[line] = id;
        if constexpr (Coder::kDecodes) changed |= 1U << line;
        walk = {id, (2 * walk.changes + 1) % 4};
      } else {
        walk = {ids[line], 2 * walk.changes % 4};
      }
    }
    walk_ = walk;
    shared_coder = coder;
    return changed;
  }

  // That of the stack so far, which says much about the registers.
  size_t context_of_registers() const {
    return WordModel::context_of(WordModel::kRegister, context_below(walk_.above));
  }

 private:
  static constexpr size_t kGuessesBelow = 1 << 14;
  static constexpr int kGuessInPlaceBits = 13;

  // How far the coding of a piece has come.
  struct Walk {
    size_t above = kBlankLineId;
    size_t changes = 0;  // A bit for each of the last two lines.
  };

  struct Guess {
    LineId first = kBlankLineId;
    LineId second = kBlankLineId;
  };

  struct alignas(16) Odds {
    Chance has_changed, is_first[2], is_second, is_new[2], is_early;
  };

  // For the word that lies just below this line.
  size_t context_below(size_t above) const {
    const auto& tokens = listed_[above].tokens;
    for (size_t index = 0; index < kLineWords; ++index) {
      if (kind_of(tokens[index]) == kListedKind)
        return WordModel::context_of(WordModel::kStack, tokens[index]) + index + 1;
    }
    return WordModel::context_of(WordModel::kStack, above << kKindBits);
  }

  // The line that takes the place of `old`, and is not that. It is expected to be one of the last
  // two that came below the same line, and if that is unchanged, in place of the same line too.
  template <typename Coder>
  [[gnu::always_inline]] size_t code_change(Coder& coder, Odds& odds, Walk walk, size_t old,
                                            size_t id) {
    Guess& guess = guesses_[walk.changes % 2 != 0 ? walk.above % kGuessesBelow
                                                  : kGuessesBelow + hash_of(old << 16 | walk.above,
                                                                            kGuessInPlaceBits)];
    const size_t first = guess.first;
    const size_t second = guess.second;
    if (first != old && first != kBlankLineId &&
        coder.flag(odds.is_first[second == kBlankLineId], id == first)) {
      return first;
    }
    if (second != old && second != kBlankLineId && coder.flag(odds.is_second, id == second)) {
      id = second;
    } else if (!coder.flag(odds.is_new[first == kBlankLineId], id == coded_)) {
      const size_t early = coded_ / 8 + 1;  // Common lines tend to be met first.
      id = coder.one_of(coder.flag(odds.is_early, id < early) ? early : coded_, id);
    } else {
      Coder copy = coder;  // So that the caller's can stay in registers.
      id = code_new(copy, walk.above, old);
      coder = copy;
    }
    guess = {static_cast<LineId>(id), static_cast<LineId>(first)};
    return id;
  }

  // As the words that differ from those of `old`, from the last. Each has the context of the code
  // address before it and its distance from that, since a call decides the frame below it.
  template <typename Coder>
  [[gnu::noinline]] size_t code_new(Coder& shared_coder, size_t above, size_t old) {
    Coder coder = shared_coder;
    if constexpr (Coder::kDecodes) listed_.push_back(listed_[old]);
    const auto& before = listed_[old].tokens;
    auto& tokens = listed_[coded_].tokens;
    size_t context = context_below(above);
    size_t changes = 0;  // A bit for each of the last two words.
    for (size_t index = kLineWords; index-- > 0; ++context) {
      Token& token = tokens[index];
      const bool stays =
          coder.flag(word_stays_[kind_of(before[index])][changes], token == before[index]);
      if (!stays)
        token = words_.code_change(coder, WordModel::kStack, context, before[index], token);
      changes = (2 * changes + !stays) % 4;
      if (kind_of(token) == kListedKind) context = WordModel::context_of(WordModel::kStack, token);
    }
    shared_coder = coder;
    return coded_++;
  }

  std::vector<Line> listed_ = {kBlankLine};
  size_t coded_ = 1;  // How many of those.
  Walk walk_;
  Odds odds_[2][4];
  Chance word_stays_[kTokenKinds][4];
  std::array<Guess, kGuessesBelow + (1 << kGuessInPlaceBits)> guesses_;
  WordModel words_;
};

}  // namespace flame::wire
