#include "common/wire/sample_encoder.h"

#include <bit>
#include <chrono>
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

// One that holds all of the model's tables, which a board's may not.
#if defined(__x86_64__)
constexpr bool kHasLargeCache = true;
#else
constexpr bool kHasLargeCache = false;
#endif

void prefetch(const void* start, size_t bytes) {
  constexpr size_t kCacheLineBytes = 64;
  for (size_t at = 0; at < bytes; at += kCacheLineBytes) {
    __builtin_prefetch(static_cast<const char*>(start) + at, /*for_writing=*/0, /*locality=*/2);
  }
}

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
  for (size_t done = 1; done <= kLineWords; ++done) {
    if (now[kLineWords - done].word != before[kLineWords - done]) return false;
  }
  return true;
}

// A line as the pairs of tokens that a 64-bit core holds it in.
struct LinePairs {
  // Tokens are first put in as how they differ from blank, which most do not.
  [[gnu::always_inline]] void put(size_t index, uint64_t token) {
    (index < 2 ? a : index < 4 ? b : index < 6 ? c : d) |= (token ^ kBlankToken) << index % 2 * 32;
  }
  [[gnu::always_inline]] void finish() {
    constexpr uint64_t kBlanks = uint64_t{kBlankToken} << 32 | kBlankToken;
    *this = {a ^ kBlanks, b ^ kBlanks, c ^ kBlanks, d ^ kBlanks};
  }
  [[gnu::always_inline]] bool is(const Line& line) const {
    const auto* pairs = reinterpret_cast<const AlignedWord<uint64_t>*>(&line);
    return a == pairs[0].word && b == pairs[1].word && c == pairs[2].word && d == pairs[3].word;
  }

  uint64_t a = 0, b = 0, c = 0, d = 0;
};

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
  size_t size() const { return bytes_.size; }

  void add(const RawSample& sample, uint64_t time_ns, size_t records_before) {
    if (!model_) start_model();
    if (!coder_) coder_.emplace(bytes_);
    model_->code_has_more(*coder_, true);
    if (model_->is_full()) start_model();
    if (kHasLargeCache) prefetch_after_sleep();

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

  std::string take() {
    if (!coder_) return {};
    model_->code_has_more(*coder_, false);
    coder_->finish();
    coder_.reset();
    return bytes_.take();
  }

  void restart() { model_.reset(); }

 private:
  static constexpr int kRecentWordBits = 12;
  static constexpr int kBucketBits = 13;
  static constexpr int kLineHintBits = 15;

  struct ListedWord {
    uint64_t word = 0;
    uint64_t token = kZeroToken;
  };

  [[gnu::noinline]] void start_model() {
    model_.emplace();
    line_hints_.fill(kBlankLineId);
    recent_words_.fill({});
    recent_words_[hash_of(0, kRecentWordBits)].word = 1;  // Or a zero would seem to be listed.
    buckets_.fill(0);
    next_in_bucket_.clear();
  }

  // The agent reads samples in bursts, and its tables leave the cache in between. Where a burst
  // will use much of them, fetching them in order is cheaper than missing each entry.
  void prefetch_after_sleep() {
    constexpr std::chrono::milliseconds kShortestSleep(2);
    constexpr size_t kFewestSamples = 16;
    constexpr size_t kFewestLines = 1000;
    const auto now = std::chrono::steady_clock::now();
    ++samples_in_burst_;
    if (now - std::exchange(last_added_, now) < kShortestSleep) return;
    const std::vector<Line>& lines = model_->lines().listed();
    if (std::exchange(samples_in_burst_, 0) < kFewestSamples || lines.size() < kFewestLines) return;
    prefetch(&recent_words_, sizeof recent_words_);
    prefetch(&line_hints_, sizeof line_hints_);
    prefetch(&model_->lines(), sizeof(LineModel));
    prefetch(lines.data(), lines.size() * sizeof(Line));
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
    facts[kFactHeapStack] = fields.heap_stack();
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
      const uint32_t changed = scrub_page(part, words_in<Word>(bytes) + part.offset);
      model_->code_page(*coder_, part, changed, fresh_);
    };
    model_->for_each_page(address / sizeof(Word), bytes.size() / sizeof(Word), add_page);
  }

  // Returns a bit for each line that changes, and leaves their ids in fresh_. It goes downwards, as
  // the coding will.
  template <typename Word>
  [[gnu::always_inline]] uint32_t scrub_page(const PagePart& part, const AlignedWord<Word>* now) {
    const size_t whole_first = std::min(part.end, (part.first + kLineWords - 1) & -kLineWords);
    const size_t whole_end = std::max(whole_first, part.end & -kLineWords);
    uint32_t changed = 0;
    if (whole_end != part.end)
      changed |= scrub_part_of_line(part.page, whole_end, part.end, now + (whole_end - part.first));
    if (whole_first != whole_end)
      changed |= scrub_lines(part.page, whole_first, whole_end, now + (whole_first - part.first));
    if (part.first != whole_first)
      changed |= scrub_part_of_line(part.page, part.first, whole_first, now);
    return changed;
  }

  template <typename Word>
  uint32_t scrub_part_of_line(StackPage& page, size_t first, size_t end,
                              const AlignedWord<Word>* now) {
    const size_t start = first & -kLineWords;
    AlignedWord<Word> line[kLineWords];
#pragma GCC unroll 8
    for (size_t index = 0; index < kLineWords; ++index) {
      const size_t offset = start + index - first;
      line[index].word = offset < end - first ? now[offset].word : kBlankWord;
    }
    return scrub_lines(page, start, start + kLineWords, line);
  }

  // Most of a stack is as it was at the last sample, and comparing is faster than scrubbing.
  template <typename Word>
  [[gnu::always_inline]] uint32_t scrub_lines(StackPage& page, size_t first, size_t end,
                                              const AlignedWord<Word>* now) {
    const uint32_t lines = (1U << end / kLineWords) - (1U << first / kLineWords);
    if ((lines & ~page.scrubbed_lines) != 0) {
      for (size_t index = first; index < end; index += kLineWords) {
        if ((page.scrubbed_lines >> index / kLineWords & 1) == 0)
          page.words[index] = ~uint64_t{now[index - first].word};  // So that the line differs.
      }
      page.scrubbed_lines |= lines;
    } else if (kHasFastMemcmp && sizeof(Word) == sizeof page.words[0] &&
               std::memcmp(now, &page.words[first], (end - first) * sizeof(Word)) == 0) {
      return 0;
    }
    return scrub_differing_lines(page, first, end, now);
  }

  template <typename Word>
  [[gnu::noinline]] uint32_t scrub_differing_lines(StackPage& page, size_t first, size_t end,
                                                   const AlignedWord<Word>* start) {
    const KeptWords code{page.kept.code_granules};
    // Any further from the start of its line, a word is kept only if it is code.
    const uint64_t reach = page.kept.outer_bytes != 0
                               ? UINT64_MAX
                               : KeptWords::kStackReachBytes + kLineWords * sizeof(Word);
    const AlignedWord<Word>* now = start + (end - first);
    uint64_t* before = page.words.data() + end;
    uint32_t changed = 0;
    do {
      now -= kLineWords;
      before -= kLineWords;
      if (is_same_line(now, before)) continue;
      const size_t place = before - page.words.data();
      const uint64_t address = (page.number * kPageWords + place) * sizeof(Word);
      LinePairs line;
#pragma GCC unroll 8
      for (size_t done = 0; done < kLineWords; ++done) {
        const size_t index = kLineWords - 1 - done;
        const uint64_t word = before[index] = now[index].word;
        if (word == 0) {
          line.put(index, kZeroToken);
        } else if (word - address <= reach) {
          line.put(index, stack_token(word, address + index * sizeof(Word), page.kept));
        } else if (code.is_code(word)) {
          line.put(index, token_in_list(word));
        }
      }
      line.finish();
      const Line* listed = model_->lines().listed().data();
      if (line.is(listed[page.lines[place / kLineWords]])) continue;
      // A line whose hint another has taken is added again.
      const uint64_t mixed = hash_of(hash_of(hash_of(line.a) ^ line.b) ^ line.c) ^ line.d;
      LineId& hint = line_hints_[hash_of(mixed, kLineHintBits)];
      if (!line.is(listed[hint])) hint = add_to_list(line.a, line.b, line.c, line.d);
      fresh_[place / kLineWords] = hint;
      changed |= 1U << place / kLineWords;
    } while (now != start);
    return changed;
  }

  [[gnu::always_inline]] uint64_t stack_token(uint64_t word, uint64_t address,
                                              const KeptWords& kept) {
    static_assert(kNearbyBytes <= KeptWords::kStackReachBytes);
    if (word - address < kNearbyBytes) [[likely]]
      return nearby_token(word - address, false);
    return distant_token(word, address, kept);
  }

  [[gnu::noinline]] uint64_t distant_token(uint64_t word, uint64_t address, const KeptWords& kept) {
    return kept.keeps(word, address) ? token_in_list(word) : kBlankToken;
  }

  void add_registers(std::string_view bytes, uint64_t stack_pointer) {
    const auto token_of = [this, stack_pointer,
                           words = words_in<uint64_t>(bytes)](size_t index) -> Token {
      const uint64_t word = words[index].word;
      if (word <= kBlankWord) return word;
      if (word - stack_pointer < kNearbyBytes) return nearby_token(word - stack_pointer, false);
      if (stack_pointer - word < kNearbyBytes) return nearby_token(stack_pointer - word, true);
      return token_in_list(word);
    };
    model_->code_registers(*coder_, bytes.size() / sizeof(uint64_t), token_of);
  }

  void add_chain(size_t chain, const google::protobuf::RepeatedField<uint64_t>& addresses) {
    size_t depth = 0;
    for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
      model_->code_chain_entry(*coder_, chain, depth++, token_in_list(*address));
    }
    model_->code_chain_entry(*coder_, chain, depth, kZeroToken);
  }

  // Adds the word if it is new.
  [[gnu::always_inline]] uint64_t token_in_list(uint64_t word) {
    ListedWord& recent = recent_words_[hash_of(word, kRecentWordBits)];
    if (recent.word == word) [[likely]]
      return recent.token;
    return find_in_list(word, recent);
  }

  [[gnu::noinline]] uint64_t find_in_list(uint64_t word, ListedWord& recent) {
    std::vector<uint64_t>& listed = model_->words().listed();
    uint32_t& bucket = buckets_[hash_of(word, kBucketBits)];
    uint32_t number = bucket;
    while (number != 0 && listed[number - 1] != word) number = next_in_bucket_[number - 1];
    if (number == 0) {
      listed.push_back(word);
      next_in_bucket_.push_back(bucket);
      number = bucket = listed.size();
    }
    recent = {word, listed_token(number - 1)};
    return recent.token;
  }

  // As a LinePairs, it would have to be in memory.
  [[gnu::noinline]] LineId add_to_list(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    model_->lines().listed().push_back(std::bit_cast<Line>(LinePairs{a, b, c, d}));
    return model_->lines().listed().size() - 1;
  }

  CodedBytes bytes_;
  std::optional<RangeEncoder> coder_;  // While the batch has samples.
  SampleOutline outline_;
  PageLineIds fresh_{};
  std::chrono::steady_clock::time_point last_added_;
  size_t samples_in_burst_ = 0;
  std::array<ListedWord, 1 << kRecentWordBits> recent_words_;
  std::array<LineId, 1 << kLineHintBits> line_hints_;
  // A hash table of the listed words, by their numbers from 1.
  std::vector<uint32_t> next_in_bucket_;
  std::array<uint32_t, 1 << kBucketBits> buckets_;
  std::optional<SampleModel> model_;  // While the chunk has samples.
};

SampleEncoder::SampleEncoder() = default;
SampleEncoder::~SampleEncoder() = default;

void SampleEncoder::add(const RawSample& sample, uint64_t time_ns, size_t records_before) {
  if (!state_) state_ = std::make_unique_for_overwrite<State>();
  state_->add(sample, time_ns, records_before);
}

size_t SampleEncoder::size() const {
  return state_ ? state_->size() : 0;
}

std::string SampleEncoder::take() {
  return state_ ? state_->take() : std::string();
}

void SampleEncoder::restart() {
  if (state_) state_->restart();
}

}  // namespace flame::wire
