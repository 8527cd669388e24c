#include "common/wire/sample_decoder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>

#include "common/wire/protobuf_wire.h"
#include "common/wire/sample_model.h"
#include "proto/recording.pb.h"

namespace flame::wire {
namespace {

using google::protobuf::io::CodedOutputStream;

// Steps through the records of a serialized Batch that starts with its base time.
class PlainRecords {
 public:
  explicit PlainRecords(std::string_view batch) : batch_(batch), fields_(batch) {}

  bool skip_base_time() {
    return fields_.next_tag() == field_tag(Batch::kBaseTimeNsFieldNumber, WireType::kVarint) &&
           fields_.read_varint(time_ns);
  }

  bool skip_record() {
    if (fields_.next_tag() != field_tag(Batch::kRecordsFieldNumber, WireType::kBytes)) return false;
    const std::optional<std::string_view> bytes = fields_.read_bytes();
    if (!bytes) return false;
    FieldReader record(*bytes);
    uint64_t folded = 0;
    if (record.next_tag() == field_tag(Record::kTimeDeltaNsFieldNumber, WireType::kVarint) &&
        record.read_varint(folded)) {
      time_ns += folded >> 1 ^ -(folded & 1);
    }
    return true;
  }

  std::string_view take_skipped() {
    const size_t start = std::exchange(taken_, fields_.position());
    return batch_.substr(start, taken_ - start);
  }
  std::string_view rest() const { return batch_.substr(taken_); }

  uint64_t time_ns = 0;  // Of the last record, whether plain or coded.

 private:
  std::string_view batch_;
  FieldReader fields_;
  size_t taken_ = 0;
};

}  // namespace

// A serialized message whose fields can be written before their lengths are known.
class MergedBatch {
 public:
  void clear() { size_ = 0; }
  std::string_view bytes() const { return {buffer_.data(), size_}; }
  size_t room() const {
    return SampleDecoder::kMaxBatchBytes - std::min(size_, SampleDecoder::kMaxBatchBytes);
  }

  // Valid until the next call.
  char* extend(size_t bytes) {
    if (size_ + bytes > buffer_.size()) buffer_.resize(size_ + bytes);
    return buffer_.data() + std::exchange(size_, size_ + bytes);
  }
  void append(std::string_view bytes) { bytes.copy(extend(bytes.size()), bytes.size()); }

  void append_varint(int field, uint64_t value) {
    char* at = extend(1 + CodedOutputStream::VarintSize64(value));
    *at = static_cast<char>(field_tag(field, WireType::kVarint));
    CodedOutputStream::WriteVarint64ToArray(value, reinterpret_cast<uint8_t*>(at + 1));
  }

  void append_fields(const Sample& sample) {
    sample.SerializeWithCachedSizesToArray(
        reinterpret_cast<uint8_t*>(extend(sample.ByteSizeLong())));
  }

  // Returns what end_field needs.
  size_t begin_field(int field) {
    const uint32_t tag = field_tag(field, WireType::kBytes);
    char* at = extend(CodedOutputStream::VarintSize32(tag) + kLengthBytes);
    CodedOutputStream::WriteVarint32ToArray(tag, reinterpret_cast<uint8_t*>(at));
    return size_;
  }

  // A varint may have more bytes than it needs.
  void end_field(size_t start) {
    size_t length = size_ - start;
    for (size_t at = start - kLengthBytes; at < start; ++at, length >>= 7) {
      buffer_[at] = static_cast<char>((length & 0x7f) | (at + 1 < start ? 0x80 : 0));
    }
  }

 private:
  static constexpr size_t kLengthBytes = 4;

  std::string buffer_;
  size_t size_ = 0;
};

class SampleDecoder::State {
 public:
  std::optional<std::string_view> merge(std::string_view coded_samples, std::string_view batch) {
    if (!model_) model_.emplace();
    coder_ = RangeDecoder(coded_samples);
    out_.clear();
    PlainRecords plain(batch);
    if (batch.size() > kMaxBatchBytes || !plain.skip_base_time()) return std::nullopt;
    while (model_->code_has_more(coder_, false)) {
      if (model_->is_full()) model_.emplace();
      if (!read_sample(plain) || coder_.overran() || out_.room() == 0) return std::nullopt;
    }
    out_.append(plain.take_skipped());
    out_.append(plain.rest());
    if (!coder_.is_at_end() || out_.room() == 0) return std::nullopt;
    return out_.bytes();
  }

  void restart() { model_.reset(); }

 private:
  bool read_sample(PlainRecords& plain) {
    model_->code_outline(coder_, outline_);
    for (uint64_t left = outline_.records_before; left > 0; --left) {
      if (!plain.skip_record()) return false;
    }
    out_.append(plain.take_skipped());
    const size_t record = out_.begin_field(Batch::kRecordsFieldNumber);
    const uint64_t delta_ns = outline_.time_ns - std::exchange(plain.time_ns, outline_.time_ns);
    out_.append_varint(Record::kTimeDeltaNsFieldNumber, delta_ns << 1 ^ -(delta_ns >> 63));
    const size_t sample = out_.begin_field(Record::kSampleFieldNumber);
    set_facts();
    if (!(sample_.is_32_bit() ? read_stacks<uint32_t>() : read_stacks<uint64_t>())) return false;
    if (!read_registers() || !read_chain(0, *sample_.mutable_kernel_chain()) ||
        !read_chain(1, *sample_.mutable_user_chain()) || !read_unwound_stack()) {
      return false;
    }
    out_.append_fields(sample_);
    out_.end_field(sample);
    out_.end_field(record);
    return true;
  }

  void set_facts() {
    const auto& facts = outline_.facts;
    sample_.Clear();
    sample_.set_tid(outline_.tid);
    sample_.set_in_kernel(outline_.in_kernel);
    sample_.set_pid(facts[kFactPid]);
    sample_.set_event(facts[kFactEvent]);
    sample_.set_cpu(facts[kFactCpu]);
    sample_.set_period(facts[kFactPeriod]);
    sample_.set_register_mask(facts[kFactRegisterMask]);
    sample_.set_is_32_bit(facts[kFactIs32Bit] % 2 != 0);
    sample_.set_vector_bytes(facts[kFactVectorBytes]);
    sample_.set_heap_stack(facts[kFactHeapStack]);
    if (facts[kFactWaitStackId] != 0) sample_.mutable_wait_stack()->set_id(facts[kFactWaitStackId]);
  }

  // Stacks go straight into the batch, since they are most of it.
  template <typename Word>
  bool read_stacks() {
    if (!read_stack<Word>(Sample::kStackFieldNumber, outline_.stack_start, outline_.stack_size))
      return false;
    for (uint64_t index = 0; index < outline_.facts[kFactOuterPieces]; ++index) {
      uint64_t start = 0;
      uint64_t size = 0;
      model_->code_piece_place(coder_, index, start, size);
      const size_t piece = out_.begin_field(Sample::kOuterStackFieldNumber);
      out_.append_varint(StackPiece::kAddressFieldNumber, start * sizeof(Word));
      if (!read_stack<Word>(StackPiece::kDataFieldNumber, start, size)) return false;
      out_.end_field(piece);
    }
    return true;
  }

  template <typename Word>
  bool read_stack(int field, uint64_t start, uint64_t size) {
    if (size >= out_.room() / sizeof(Word) || coder_.overran()) return false;
    const size_t begun = out_.begin_field(field);
    char* const stack = out_.extend(size * sizeof(Word));
    model_->for_each_page(start, size, [&](const PagePart& part) {
      StackPage& page = part.page;
      uint32_t changed = model_->code_page(coder_, part, 0, page.lines);
      for (; changed != 0; changed &= changed - 1) {
        const size_t line = std::countr_zero(changed);
        size_t index = line * kLineWords;
        for (const Token token : model_->lines().listed()[page.lines[line]].tokens) {
          const uint64_t address = (page.number * kPageWords + index) * sizeof(Word);
          page.words[index++] = model_->words().word_of(token, address);
        }
      }
      char* to = stack + part.offset * sizeof(Word);
      if constexpr (sizeof(Word) == sizeof page.words[0]) {
        const auto* from = reinterpret_cast<const char*>(&page.words[part.first]);
        std::copy_n(from, (part.end - part.first) * sizeof(Word), to);
      } else {
        for (size_t index = part.first; index < part.end; ++index, to += sizeof(Word)) {
          std::memcpy(to, &page.words[index], sizeof(Word));
        }
      }
    });
    out_.end_field(begun);
    return true;
  }

  bool read_registers() {
    const uint64_t count = outline_.facts[kFactRegisters];
    if (count > kMaxCodedRegisters) return false;
    const uint64_t stack_pointer = outline_.stack_start * (sample_.is_32_bit() ? 4 : 8);
    const std::span<const Token> tokens =
        model_->code_registers(coder_, count, [](size_t) { return kZeroToken; });
    for (size_t index = 0; index < count; ++index) {
      registers_[index] = model_->words().word_of(tokens[index], stack_pointer);
    }
    sample_.mutable_registers()->assign(reinterpret_cast<const char*>(registers_.data()),
                                        count * sizeof(uint64_t));
    return true;
  }

  bool read_chain(size_t chain, google::protobuf::RepeatedField<uint64_t>& addresses) {
    if (!outline_.has_chain[chain]) return true;
    while (const Token token = model_->code_chain_entry(coder_, chain, addresses.size(), 0)) {
      if (addresses.size() * sizeof(uint64_t) >= out_.room() || coder_.overran()) return false;
      addresses.Add(model_->words().word_of(token, 0));
    }
    std::reverse(addresses.begin(), addresses.end());
    return true;
  }

  bool read_unwound_stack() {
    const uint64_t count = outline_.facts[kFactUnwoundNumbers];
    if (count > out_.room() / sizeof(uint64_t)) return false;
    for (uint64_t left = count; left > 0; --left) {
      sample_.add_unwound_stack(model_->code_unwound_number(coder_, 0));
    }
    return true;
  }

  RangeDecoder coder_{""};
  MergedBatch out_;
  SampleOutline outline_;
  Sample sample_;  // But for its stacks.
  std::array<uint64_t, kMaxCodedRegisters> registers_{};
  std::optional<SampleModel> model_;  // While the chunk has samples.
};

SampleDecoder::SampleDecoder() = default;
SampleDecoder::~SampleDecoder() = default;
SampleDecoder::SampleDecoder(SampleDecoder&&) noexcept = default;
SampleDecoder& SampleDecoder::operator=(SampleDecoder&&) noexcept = default;

std::optional<std::string_view> SampleDecoder::merge(std::string_view coded_samples,
                                                     std::string_view batch) {
  if (!state_) state_ = std::make_unique<State>();
  return state_->merge(coded_samples, batch);
}

void SampleDecoder::restart() {
  if (state_) state_->restart();
}

}  // namespace flame::wire
