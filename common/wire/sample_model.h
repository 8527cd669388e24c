#pragma once

// What both ends know of a chunk's samples so far, and how a sample is coded in those terms. With
// the two headers that it builds on, this defines a file format: any change to a constant or a
// prediction makes earlier recordings unreadable.
//
// Both ends remember the stack memory that they have seen, in pages of lines of words, so a stack
// is the lines that changed. Their words are coded from the outermost inwards, in the context of
// the last code address and the distance from it, since a call decides the layout of the frame
// below.

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "common/wire/word_model.h"

namespace flame::wire {

inline constexpr size_t kLineWords = 8;
inline constexpr size_t kPageWords = 16 * kLineWords;
inline constexpr size_t kMaxCodedRegisters = 64;

struct StackPage {
  uint64_t number = 0;  // Its address, in pages.
  uint64_t owner = 0;   // The process and its word size.
  uint32_t last_changed_lines = 0;
  // The encoder's: the lines whose tokens are what `kept` makes of their words.
  uint32_t scrubbed_lines = 0;
  KeptWords kept;
  std::array<Token, kPageWords> tokens;
  std::array<uint64_t, kPageWords> words;  // The encoder's are not scrubbed.
};

// The part of a page that a piece of stack covers.
struct PagePart {
  StackPage& page;
  size_t first = 0;
  size_t end = 0;
  size_t offset = 0;  // Of its first word in the piece, in words.
};

// The fields of a sample that are mostly as in its thread's last one.
enum SampleFact : uint8_t {
  kFactPid,
  kFactEvent,
  kFactCpu,
  kFactPeriod,
  kFactRegisterMask,
  kFactRegisters,
  kFactIs32Bit,
  kFactVectorBytes,
  kFactAllocBytes,
  kFactWaitStackId,
  kFactOuterPieces,
  kFactUnwoundNumbers,
  kSampleFacts
};

// All of a sample but its lists.
struct SampleOutline {
  uint64_t records_before = 0;  // In its batch, since the last coded sample.
  uint64_t time_ns = 0;
  uint32_t tid = 0;
  bool in_kernel = false;
  bool has_chain[2] = {};  // The kernel's and the user's.
  std::array<uint64_t, kSampleFacts> facts{};
  // Both in words.
  uint64_t stack_start = 0;
  uint64_t stack_size = 0;
};

// A sample is its outline, its stack, its outer pieces, its registers, its two callchains and the
// numbers of a stack from the board.
class SampleModel {
 public:
  // Both ends start anew before a sample, if the list of words has grown to this.
  static constexpr size_t kMaxListedWords = 32 << 10;

  WordModel& words() { return words_; }

  template <typename Coder>
  bool code_has_more(Coder& coder, bool has_more) {
    return coder.flag(has_more_, has_more);
  }

  template <typename Coder>
  void code_outline(Coder& coder, SampleOutline& sample) {
    sample.records_before = records_before_.code(coder, 0, sample.records_before);
    sample.tid = last_tid_ = tid_.code(coder, last_tid_, sample.tid);
    Thread& thread = *(thread_ = &threads_[sample.tid % threads_.size()]);
    if (!coder.flag(has_same_facts_, are_equal(sample.facts, thread.facts))) {
      for (size_t fact = 0; fact < kSampleFacts; ++fact) {
        thread.facts[fact] = facts_[fact].code(coder, thread.facts[fact], sample.facts[fact]);
      }
    }
    if constexpr (Coder::kDecodes) sample.facts = thread.facts;

    Cpu& cpu = cpus_[thread.facts[kFactCpu] % cpus_.size()];
    sample.time_ns = time_.code_near(coder, cpu.time_ns + cpu.interval_ns, sample.time_ns);
    cpu = {sample.time_ns, sample.time_ns - cpu.time_ns};

    sample.in_kernel = coder.flag(in_kernel_, sample.in_kernel);
    for (size_t chain = 0; chain < 2; ++chain) {
      sample.has_chain[chain] =
          coder.flag(has_chain_[chain][sample.in_kernel], sample.has_chain[chain]);
    }

    // A copy ends at the top of the stack, or else is of the size that was asked for.
    const uint64_t last_end = thread.stack_start + thread.stack_size;
    thread.stack_start = stack_start_.code(coder, thread.stack_start, sample.stack_start);
    thread.stack_size =
        coder.flag(has_same_end_, sample.stack_start + sample.stack_size == last_end)
            ? last_end - thread.stack_start
            : stack_size_.code(coder, thread.stack_size, sample.stack_size);
    sample.stack_start = thread.stack_start;
    sample.stack_size = thread.stack_size;
    piece_end_ = sample.stack_start + sample.stack_size;
  }

  // Where an outer piece lies, in words.
  template <typename Coder>
  void code_piece_place(Coder& coder, size_t index, uint64_t& start, uint64_t& size) {
    PiecePlace& last = pieces_[index % pieces_.size()];
    start = coder.flag(has_same_piece_start_, start == last.start)
                ? last.start
                : piece_end_ + piece_gap_.code(coder, last.gap, start - piece_end_);
    size = piece_size_.code(coder, last.size, size);
    last = {start, start - piece_end_, size};
    piece_end_ = start + size;
  }

  // Visits the pages of some of the sample's stack, from the outermost.
  template <typename Visit>
  void for_each_page(uint64_t start, size_t size, const Visit& visit) {
    const uint64_t owner = thread_->facts[kFactPid] << 1 | (thread_->facts[kFactIs32Bit] & 1);
    walk_ = {};
    while (size > 0) {
      const uint64_t last = start + size - 1;
      const size_t end = last % kPageWords + 1;
      const size_t words = std::min(size, end);
      size -= words;
      visit(PagePart{page_at(owner, last / kPageWords), end - words, end, size});
    }
  }

  // Updates the page's tokens, and calls `on_change` with the index of each that it changes. An
  // encoder gives a bit for each line that differs, and the `fresh` tokens of those lines.
  template <typename Coder, typename OnChange>
  [[gnu::always_inline]] void code_page(Coder& coder, const PagePart& part, uint32_t changed_lines,
                                        const Token* fresh, const OnChange& on_change) {
    const size_t depth = std::min<size_t>((part.offset + kPageWords - 1) / kPageWords, 3);
    if (coder.flag(page_changed_[depth][walk_.changed_lines % 2], changed_lines != 0)) {
      return code_lines(coder, part, changed_lines, fresh, on_change);
    }
    walk_.changed_lines = 0;
  }

  // `token_of` gives an encoder's tokens by index, and `on_token` takes either end's.
  template <typename Coder, typename TokenOf, typename OnToken>
  void code_registers(Coder& coder, size_t count, const TokenOf& token_of,
                      const OnToken& on_token) {
    Thread& thread = *thread_;
    for (size_t index = 0; index < count; ++index) {
      Token& old = thread.registers[index];
      const Token token = token_of(index);
      if (!coder.flag(register_stays_[index][kind_of(old)], token == old)) {
        const uint64_t context = uint64_t{thread.innermost_code} << 32 | (index + 1) << 16;
        old = words_.code_change(coder, WordModel::kRegister, context, old, token);
      }
      on_token(index, old);
    }
  }

  // A callchain is coded from its outermost address, and ends with kZeroToken.
  template <typename Coder>
  [[gnu::noinline]] Token code_chain_entry(Coder& coder, size_t chain, size_t depth, Token token) {
    std::vector<Token>& last = chains_[chain];
    if (depth == last.size()) last.push_back(kZeroToken);
    if (depth == 0) chain_changes_ = 0;
    const uint64_t context = uint64_t{depth == 0 ? 0 : last[depth - 1]} << 32 | (chain + 1) << 24;
    token = words_.code(coder, WordModel::kChain, context, chain_changes_, last[depth], token);
    chain_changes_ = (2 * chain_changes_ + (token != last[depth])) % 4;
    return last[depth] = token;
  }

  template <typename Coder>
  uint64_t code_unwound_number(Coder& coder, uint64_t number) {
    return unwound_number_.code(coder, number);
  }

 private:
  // A mebibyte of 64-bit stacks. Beyond that the oldest page is forgotten, which costs only bytes.
  static constexpr size_t kMaxPages = 1024;
  static constexpr int kPageHintBits = 14;
  static constexpr uint64_t kFarFromCodeWords = 255;

  // Threads that share one of these only make each other's samples larger.
  struct Thread {
    std::array<uint64_t, kSampleFacts> facts{};
    uint64_t stack_start = 0;
    uint64_t stack_size = 0;
    Token innermost_code = 0;
    std::array<Token, kMaxCodedRegisters> registers{};
  };

  struct Cpu {
    uint64_t time_ns = 0;
    uint64_t interval_ns = 0;
  };

  struct PiecePlace {
    uint64_t start = 0;
    uint64_t gap = 0;
    uint64_t size = 0;
  };

  // How far the coding of a piece of stack has come.
  struct Walk {
    uint64_t context = 0;      // A token in the upper half, and the words since in the lowest byte.
    size_t changed_lines = 0;  // A bit for each of the last two.
    size_t changed_words = 0;  // Likewise.
  };

  // The C library compares bytewise on RISC-V.
  static bool are_equal(const std::array<uint64_t, kSampleFacts>& a,
                        const std::array<uint64_t, kSampleFacts>& b) {
    uint64_t difference = 0;
#pragma GCC unroll 16
    for (size_t fact = 0; fact < kSampleFacts; ++fact) difference |= a[fact] ^ b[fact];
    return difference == 0;
  }

  [[gnu::always_inline]] StackPage& page_at(uint64_t owner, uint64_t number) {
    constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
    uint16_t& hint = page_hints_[(number + (owner << 20)) * kGoldenRatio >> (64 - kPageHintBits)];
    StackPage* page = pages_[hint].get();
    if (page != nullptr && page->number == number && page->owner == owner) return *page;
    hint = pages_made_++ % kMaxPages;
    return make_blank(pages_[hint], owner, number);
  }

  [[gnu::noinline]] static StackPage& make_blank(std::unique_ptr<StackPage>& page, uint64_t owner,
                                                 uint64_t number) {
    if (!page) page = std::make_unique<StackPage>();
    page->number = number;
    page->owner = owner;
    page->last_changed_lines = page->scrubbed_lines = 0;
    page->tokens.fill(kBlankToken);
    page->words.fill(kBlankWord);
    return *page;
  }

  template <typename Coder, typename OnChange>
  [[gnu::noinline]] void code_lines(Coder& shared_coder, const PagePart& part,
                                    uint32_t changed_lines, const Token* fresh,
                                    const OnChange& on_change) {
    Coder coder = shared_coder;  // Copies stay in registers.
    Walk walk = walk_;
    StackPage& page = part.page;
    const size_t first_line = part.first / kLineWords;
    const size_t inner_lines_end = part.offset == 0 ? first_line + 2 : 0;
    const uint32_t last_changed = std::exchange(page.last_changed_lines, 0);
    for (size_t line = (part.end - 1) / kLineWords + 1; line-- > first_line;) {
      Chance& chance =
          line_changed_[last_changed >> line & 1][line < inner_lines_end][walk.changed_lines];
      if (!coder.flag(chance, (changed_lines >> line & 1) != 0)) {
        walk.changed_lines = 2 * walk.changed_lines % 4;
        continue;
      }
      if (walk.changed_lines % 2 == 0) {  // The place stands in for the code address above it.
        walk.context = (page.number * kPageWords + line * kLineWords) << 32;
        walk.changed_words = 0;
      }
      walk.changed_lines = (2 * walk.changed_lines + 1) % 4;
      page.last_changed_lines |= 1U << line;
      const size_t first = std::max(part.first, line * kLineWords);
      for (size_t index = std::min(part.end, (line + 1) * kLineWords); index-- > first;) {
        const Token old = page.tokens[index];
        const Token token = words_.code(coder, WordModel::kStack, walk.context, walk.changed_words,
                                        old, Coder::kDecodes ? old : fresh[index]);
        walk.changed_words = 2 * walk.changed_words % 4;
        if (token != old) {
          ++walk.changed_words;
          page.tokens[index] = token;
          on_change(index);
        }
        if (kind_of(token) == kListedKind) {
          walk.context = uint64_t{token} << 32;
          thread_->innermost_code = token;
        } else if (static_cast<uint8_t>(walk.context) != kFarFromCodeWords) {
          ++walk.context;
        }
      }
    }
    walk_ = walk;
    shared_coder = coder;
  }

  Thread* thread_ = nullptr;  // Of the sample in hand.
  Walk walk_;
  uint64_t piece_end_ = 0;
  size_t chain_changes_ = 0;
  uint32_t last_tid_ = 0;
  size_t pages_made_ = 0;

  Chance has_more_, has_same_facts_, in_kernel_, has_same_end_, has_same_piece_start_;
  Chance has_chain_[2][2];
  Chance page_changed_[4][2];
  Chance line_changed_[2][2][4];
  Chance register_stays_[kMaxCodedRegisters][kTokenKinds];
  NumberModel time_, unwound_number_;
  GuessedNumberModel records_before_, tid_, stack_start_, stack_size_, piece_gap_, piece_size_;
  std::array<GuessedNumberModel, kSampleFacts> facts_;

  std::array<std::vector<Token>, 2> chains_;
  std::array<Cpu, 64> cpus_;
  std::array<PiecePlace, 256> pieces_;
  std::array<Thread, 256> threads_;
  std::array<std::unique_ptr<StackPage>, kMaxPages> pages_;
  std::array<uint16_t, 1 << kPageHintBits> page_hints_{};
  WordModel words_;
};

}  // namespace flame::wire
