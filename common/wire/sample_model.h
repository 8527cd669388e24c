#pragma once

// What both ends know of a chunk's samples so far, and how a sample is coded in those terms. With
// the headers that it builds on, this defines a file format: any change to a constant or a
// prediction makes earlier recordings unreadable.
//
// Both ends remember the stack memory that they have seen, in pages of lines of words, so a stack
// is the lines that changed. They are coded from the outermost inwards, each in the context of the
// one above. Where a stack covers only a part of a line, the rest of it is blank.

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "common/wire/line_model.h"

namespace flame::wire {

inline constexpr size_t kPageWords = kPageLines * kLineWords;

struct StackPage {
  uint64_t number = 0;  // Its address, in pages.
  uint64_t owner = 0;   // The process and its word size.
  PageLineIds lines;
  // The encoder's are not scrubbed. Where a line's bit is set, `kept` turns them into that line.
  std::array<uint64_t, kPageWords> words;
  uint32_t scrubbed_lines = 0;
  KeptWords kept;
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
  kFactHeapStack,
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
  LineModel& lines() { return lines_; }
  WordModel& words() { return lines_.words(); }
  // If so before a sample, both ends start anew.
  bool is_full() {
    return words().listed().size() >= kMaxListedWords || lines_.listed().size() >= kMaxListedLines;
  }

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
    lines_.start_piece();
    while (size > 0) {
      const uint64_t last = start + size - 1;
      const size_t end = last % kPageWords + 1;
      const size_t words = std::min(size, end);
      size -= words;
      visit(PagePart{page_at(owner, last / kPageWords), end - words, end, size});
    }
  }

  // Updates the page's lines, and returns a bit for each that it changes. An encoder gives those
  // bits, and the `fresh` ids of those lines.
  template <typename Coder>
  [[gnu::always_inline]] uint32_t code_page(Coder& coder, const PagePart& part, uint32_t changed,
                                            const PageLineIds& fresh) {
    const size_t depth = std::min<size_t>((part.offset + kPageWords - 1) / kPageWords, 3);
    if (!coder.flag(page_changed_[depth][lines_.has_last_line_changed()], changed != 0)) {
      lines_.skip_page(part.page.lines);
      return 0;
    }
    return lines_.code_page(coder, part.offset == 0, part.page.lines, part.first / kLineWords,
                            (part.end + kLineWords - 1) / kLineWords, changed, fresh);
  }

  // `token_of` gives an encoder's tokens by index.
  template <typename Coder, typename TokenOf>
  std::span<const Token> code_registers(Coder& coder, size_t count, TokenOf token_of) {
    const std::span<Token> registers(thread_->registers.data(), count);
    words().code_registers(coder, lines_.context_of_registers(), registers, token_of);
    return registers;
  }

  // A callchain is coded from its outermost address, and ends with kZeroToken.
  template <typename Coder>
  [[gnu::noinline]] Token code_chain_entry(Coder& coder, size_t chain, size_t depth, Token token) {
    std::vector<Token>& last = chains_[chain];
    if (depth == last.size()) last.push_back(kZeroToken);
    if (depth == 0) is_chain_as_last_ = true;
    is_chain_as_last_ = coder.flag(chain_stays_[chain][is_chain_as_last_], token == last[depth]);
    if (is_chain_as_last_) return last[depth];
    const size_t context =
        WordModel::context_of(WordModel::kChain, depth == 0 ? 0 : last[depth - 1]) + chain;
    return last[depth] = words().code_change(coder, WordModel::kChain, context, last[depth], token);
  }

  template <typename Coder>
  uint64_t code_unwound_number(Coder& coder, uint64_t number) {
    return unwound_number_.code(coder, number);
  }

 private:
  // A mebibyte of 64-bit stacks. Beyond that the oldest page is forgotten, which costs only bytes.
  static constexpr size_t kMaxPages = 1024;
  static constexpr int kPageHintBits = 14;
  static constexpr size_t kMaxListedWords = 32'000;
  static constexpr size_t kMaxListedLines = 16'000;

  // Threads that share one of these only make each other's samples larger.
  struct Thread {
    std::array<uint64_t, kSampleFacts> facts{};
    uint64_t stack_start = 0;
    uint64_t stack_size = 0;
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

  // The C library compares bytewise on RISC-V.
  static bool are_equal(const std::array<uint64_t, kSampleFacts>& a,
                        const std::array<uint64_t, kSampleFacts>& b) {
    uint64_t difference = 0;
#pragma GCC unroll 16
    for (size_t fact = 0; fact < kSampleFacts; ++fact) difference |= a[fact] ^ b[fact];
    return difference == 0;
  }

  [[gnu::always_inline]] StackPage& page_at(uint64_t owner, uint64_t number) {
    uint16_t& hint = page_hints_[hash_of(number + (owner << 20), kPageHintBits)];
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
    page->scrubbed_lines = 0;
    page->lines.fill(kBlankLineId);
    page->words.fill(kBlankWord);
    return *page;
  }

  Thread* thread_ = nullptr;  // Of the sample in hand.
  uint64_t piece_end_ = 0;
  bool is_chain_as_last_ = false;
  uint32_t last_tid_ = 0;
  size_t pages_made_ = 0;

  Chance has_more_, has_same_facts_, in_kernel_, has_same_end_, has_same_piece_start_;
  Chance has_chain_[2][2];
  Chance page_changed_[4][2];
  Chance chain_stays_[2][2];
  NumberModel time_, unwound_number_;
  GuessedNumberModel records_before_, tid_, stack_start_, stack_size_, piece_gap_, piece_size_;
  std::array<GuessedNumberModel, kSampleFacts> facts_;

  std::array<std::vector<Token>, 2> chains_;
  std::array<Cpu, 64> cpus_;
  std::array<PiecePlace, 256> pieces_;
  std::array<Thread, 256> threads_;
  std::array<std::unique_ptr<StackPage>, kMaxPages> pages_;
  std::array<uint16_t, 1 << kPageHintBits> page_hints_{};
  LineModel lines_;
};

}  // namespace flame::wire
