#include "common/wire/sample_encoder.h"

#include <cstring>
#include <optional>

#include "common/wire/sample_model.h"

namespace flame::wire {
namespace {

// The C library compares with vectors, except on RISC-V.
#if defined(__riscv)
constexpr bool kHasFastMemcmp = false;
#else
constexpr bool kHasFastMemcmp = true;
#endif

// Words are read aligned, which a RISC-V core needs.
template <typename Word>
struct [[gnu::may_alias]] AlignedWord {
  Word word;
};

template <typename Word>
const AlignedWord<Word>* words_in(std::string_view bytes) {
  return reinterpret_cast<const AlignedWord<Word>*>(bytes.data());
}

bool has_whole_words(std::string_view bytes, uint64_t address, size_t word_bytes) {
  const uint64_t all = address | bytes.size() | reinterpret_cast<uintptr_t>(bytes.data());
  return (all & (word_bytes - 1)) == 0;
}

template <typename Word>
[[gnu::always_inline]] inline bool is_same_line(const AlignedWord<Word>* now,
                                                const uint64_t* before) {
#pragma GCC unroll 8
  for (size_t index = 0; index < kLineWords; ++index) {
    if (now[index].word != before[index]) return false;
  }
  return true;
}

// The lines that lie wholly between two words of a page, a bit for each.
uint32_t whole_lines(size_t first, size_t end) {
  return ((1U << end / kLineWords) - 1) & ~0U << (first + kLineWords - 1) / kLineWords;
}

}  // namespace

bool RawSample::can_be_coded() const {
  const size_t word_bytes = fields.is_32_bit() ? 4 : 8;
  const std::string& registers = fields.registers();
  if (registers.empty() || registers.size() > kMaxCodedRegisters * sizeof(uint64_t)) return false;
  if (!has_whole_words(registers, 0, alignof(uint64_t)) || registers.size() % 8 != 0) return false;
  if (fields.has_wait_stack() && (fields.wait_stack().id() == 0 || fields.wait_stack().from_proc()))
    return false;
  for (const StackPiece& piece : fields.outer_stack()) {
    if (!has_whole_words(piece.data(), piece.address(), word_bytes)) return false;
  }
  return has_whole_words(stack, stack_pointer, word_bytes) &&
         record_bytes() <= SampleEncoder::kMaxRecordBytes;
}

size_t RawSample::record_bytes() const {
  constexpr size_t kOtherFieldsBytes = 160;
  constexpr size_t kPieceFieldsBytes = 24;
  constexpr size_t kNumberBytes = 10;
  size_t bytes = kOtherFieldsBytes + fields.registers().size() + stack.size() +
                 kNumberBytes * (fields.kernel_chain_size() + fields.user_chain_size() +
                                 fields.unwound_stack_size());
  for (const StackPiece& piece : fields.outer_stack()) {
    bytes += kPieceFieldsBytes + piece.data().size();
  }
  return bytes;
}

class SampleEncoder::State {
 public:
  explicit State(std::string& bytes) : bytes_(bytes) {}

  void add(const RawSample& sample, uint64_t time_ns, size_t records_before) {
    if (!model_) start_model();
    if (!coder_) coder_.emplace(bytes_);
    model_->code_has_more(*coder_, true);
    if (model_->words().listed().size() >= SampleModel::kMaxListedWords) start_model();

    const Sample& fields = sample.fields;
    add_outline(sample, time_ns, records_before);
    fields.is_32_bit() ? add_stacks<uint32_t>(sample) : add_stacks<uint64_t>(sample);
    add_registers(fields.registers(), sample.stack_pointer);
    if (!fields.kernel_chain().empty()) add_chain(0, fields.kernel_chain());
    if (!fields.user_chain().empty()) add_chain(1, fields.user_chain());
    for (const uint64_t number : fields.unwound_stack()) {
      model_->code_unwound_number(*coder_, number);
    }
  }

  void end_batch() {
    if (!coder_) return;
    model_->code_has_more(*coder_, false);
    coder_->finish();
    coder_.reset();
  }

  void restart() { model_.reset(); }

 private:
  static constexpr int kBucketBits = 13;

  [[gnu::noinline]] void start_model() {
    model_.emplace();
    buckets_ = {};
    next_in_bucket_.clear();
  }

  void add_outline(const RawSample& sample, uint64_t time_ns, size_t records_before) {
    const Sample& fields = sample.fields;
    const int word_shift = fields.is_32_bit() ? 2 : 3;
    outline_.records_before = records_before;
    outline_.time_ns = time_ns;
    outline_.tid = fields.tid();
    outline_.in_kernel = fields.in_kernel();
    outline_.has_chain[0] = !fields.kernel_chain().empty();
    outline_.has_chain[1] = !fields.user_chain().empty();
    outline_.stack_start = sample.stack_pointer >> word_shift;
    outline_.stack_size = sample.stack.size() >> word_shift;
    auto& facts = outline_.facts;
    facts[kFactPid] = fields.pid();
    facts[kFactEvent] = fields.event();
    facts[kFactCpu] = fields.cpu();
    facts[kFactPeriod] = fields.period();
    facts[kFactRegisterMask] = fields.register_mask();
    facts[kFactRegisters] = fields.registers().size() / sizeof(uint64_t);
    facts[kFactIs32Bit] = fields.is_32_bit();
    facts[kFactVectorBytes] = fields.vector_bytes();
    facts[kFactAllocBytes] = fields.alloc_bytes();
    facts[kFactWaitStackId] = fields.wait_stack().id();
    facts[kFactOuterPieces] = fields.outer_stack_size();
    facts[kFactUnwoundNumbers] = fields.unwound_stack_size();
    model_->code_outline(*coder_, outline_);
  }

  template <typename Word>
  void add_stacks(const RawSample& sample) {
    add_stack<Word>(sample.stack, sample.stack_pointer, sample.kept);
    size_t index = 0;
    for (const StackPiece& piece : sample.fields.outer_stack()) {
      uint64_t start = piece.address() / sizeof(Word);
      uint64_t size = piece.data().size() / sizeof(Word);
      model_->code_piece_place(*coder_, index++, start, size);
      add_stack<Word>(piece.data(), piece.address(), sample.kept);
    }
  }

  template <typename Word>
  [[gnu::noinline]] void add_stack(std::string_view bytes, uint64_t address,
                                   const KeptWords& kept) {
    const auto add_page = [&](const PagePart& part) {
      if (part.page.kept != kept) {
        part.page.kept = kept;
        part.page.scrubbed_lines = 0;
      }
      const uint32_t changed_lines = scrub_page(part, words_in<Word>(bytes) + part.offset);
      model_->code_page(*coder_, part, changed_lines, fresh_.data(), [](size_t) {});
    };
    model_->for_each_page(address / sizeof(Word), bytes.size() / sizeof(Word), add_page);
  }

  // Returns the lines whose tokens change, and leaves those in fresh_. Most of a stack is as it was
  // at the last sample, and comparing is faster than scrubbing.
  template <typename Word>
  [[gnu::always_inline]] uint32_t scrub_page(const PagePart& part, const AlignedWord<Word>* now) {
    StackPage& page = part.page;
    const uint64_t* before = &page.words[part.first];
    const uint32_t whole = whole_lines(part.first, part.end);
    const uint32_t comparable = whole & page.scrubbed_lines;
    const size_t words = part.end - part.first;
    uint32_t changed_lines = 0;
    if (words == kPageWords && comparable == whole) {
      if (kHasFastMemcmp && sizeof(Word) == sizeof *before &&
          std::memcmp(now, before, sizeof page.words) == 0) {
        return 0;
      }
      const AlignedWord<Word>* line = now + kPageWords;
      before += kPageWords;
      do {
        line -= kLineWords;
        before -= kLineWords;
        if (!is_same_line(line, before)) [[unlikely]]
          changed_lines |= scrub_line(page, line - now, line - now + kLineWords, line);
      } while (line != now);
      return changed_lines;
    }
    for (size_t end = part.end; end > part.first;) {
      const size_t first = std::max(part.first, (end - 1) / kLineWords * kLineWords);
      const size_t offset = first - part.first;
      if ((comparable >> first / kLineWords & 1) == 0 ||
          !is_same_line(now + offset, before + offset)) {
        changed_lines |= scrub_line(page, first, end, now + offset);
      }
      end = first;
    }
    page.scrubbed_lines |= whole;
    return changed_lines;
  }

  // Returns the line's bit if a token changes. It goes downwards, as the coding will.
  template <typename Word>
  [[gnu::noinline]] uint32_t scrub_line(StackPage& page, size_t first, size_t end,
                                        const AlignedWord<Word>* now) {
    const uint32_t bit = 1U << first / kLineWords;
    const bool was_scrubbed = (page.scrubbed_lines & bit) != 0;
    uint32_t changed = 0;
    for (size_t index = end; index-- > first;) {
      const uint64_t word = now[index - first].word;
      Token token = page.tokens[index];
      if (word != page.words[index] || !was_scrubbed) {
        page.words[index] = word;
        const uint64_t address = (page.number * kPageWords + index) * sizeof(Word);
        const Token old = std::exchange(token, stack_token(word, address, page.kept));
        if (token != old) changed = bit;
      }
      fresh_[index] = token;
    }
    return changed;
  }

  [[gnu::always_inline]] Token stack_token(uint64_t word, uint64_t address, const KeptWords& kept) {
    if (word <= kBlankWord) return word;
    if (!kept.keeps(word, address)) return kBlankToken;
    return word - address < kNearbyBytes ? nearby_token(word - address, false)
                                         : token_in_list(word);
  }

  void add_registers(std::string_view bytes, uint64_t stack_pointer) {
    const auto token_of = [&, registers = words_in<uint64_t>(bytes)](size_t index) -> Token {
      const uint64_t word = registers[index].word;
      if (word <= kBlankWord) return word;
      if (word - stack_pointer < kNearbyBytes) return nearby_token(word - stack_pointer, false);
      if (stack_pointer - word < kNearbyBytes) return nearby_token(stack_pointer - word, true);
      return token_in_list(word);
    };
    model_->code_registers(*coder_, bytes.size() / sizeof(uint64_t), token_of,
                           [](size_t, Token) {});
  }

  void add_chain(size_t chain, const google::protobuf::RepeatedField<uint64_t>& addresses) {
    size_t depth = 0;
    for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
      model_->code_chain_entry(*coder_, chain, depth++, token_in_list(*address));
    }
    model_->code_chain_entry(*coder_, chain, depth, kZeroToken);
  }

  // Adds the word if it is new.
  [[gnu::always_inline]] Token token_in_list(uint64_t word) {
    constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
    const std::vector<uint64_t>& listed = model_->words().listed();
    uint32_t& bucket = buckets_[word * kGoldenRatio >> (64 - kBucketBits)];
    for (uint32_t number = bucket; number != 0; number = next_in_bucket_[number - 1]) {
      if (listed[number - 1] == word) return listed_token(number - 1);
    }
    return add_to_list(word, bucket);
  }

  [[gnu::noinline]] Token add_to_list(uint64_t word, uint32_t& bucket) {
    model_->words().listed().push_back(word);
    next_in_bucket_.push_back(bucket);
    bucket = next_in_bucket_.size();
    return listed_token(bucket - 1);
  }

  std::string& bytes_;
  std::optional<RangeEncoder> coder_;  // While the batch has samples.
  SampleOutline outline_;
  std::array<Token, kPageWords> fresh_{};
  // A hash table of the listed words, by their numbers from 1.
  std::vector<uint32_t> next_in_bucket_;
  std::array<uint32_t, 1 << kBucketBits> buckets_{};
  std::optional<SampleModel> model_;  // While the chunk has samples.
};

SampleEncoder::SampleEncoder() = default;
SampleEncoder::~SampleEncoder() = default;

void SampleEncoder::add(const RawSample& sample, uint64_t time_ns, size_t records_before) {
  if (!state_) state_ = std::make_unique<State>(bytes_);
  state_->add(sample, time_ns, records_before);
}

std::string SampleEncoder::take() {
  if (state_) state_->end_batch();
  return std::exchange(bytes_, {});
}

void SampleEncoder::restart() {
  if (state_) state_->restart();
}

}  // namespace flame::wire
