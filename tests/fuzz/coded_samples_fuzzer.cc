// The input is read twice: as the coded samples of a batch, and as stacks to be coded. Those must
// come back as they were, and then one of their bytes is spoiled, which reaches deep into a
// decoder.

#include <cstdlib>
#include <string>
#include <vector>

#include "common/base/byte_reader.h"
#include "common/wire/sample_decoder.h"
#include "common/wire/sample_encoder.h"

namespace flame::wire {
namespace {

// A base time, and two records with nothing but a time.
constexpr std::string_view kPlainBatch = "\x08\x01\x12\x02\x08\x02\x12\x02\x08\x03";

std::optional<Batch> decode(SampleDecoder& decoder, std::string_view coded) {
  const std::optional<std::string_view> bytes = decoder.merge(coded, kPlainBatch);
  if (!bytes) return std::nullopt;
  Batch batch;
  if (!batch.ParseFromString(std::string(*bytes))) std::abort();
  return batch;
}

std::string take_words(base::ByteReader& input, size_t most) {
  return std::string(input.bytes(input.take<uint8_t>() % (most + 1), sizeof(uint64_t)));
}

void code_and_decode(base::ByteReader input) {
  static const std::vector<uint64_t> no_code(KeptWords::kGranules / 64);
  const KeptWords everything{.code_granules = no_code.data(), .outer_bytes = UINT64_MAX};
  const auto spoiled_at = input.take<uint16_t>();
  const auto spoiler = input.take<char>();
  SampleEncoder encoder;
  std::vector<std::string> stacks;
  while (!input.rest().empty()) {
    const auto choices = input.take<uint8_t>();
    Sample sample;
    sample.set_is_32_bit((choices & 1) != 0);
    sample.set_pid(choices >> 6);
    sample.set_registers(take_words(input, 4));
    if ((choices & 2) != 0) sample.add_kernel_chain(input.u64());
    if ((choices & 4) != 0) sample.add_unwound_stack(input.u64());
    if ((choices & 8) != 0) sample.add_outer_stack()->set_data(take_words(input, 20));
    const uint64_t stack_pointer = sizeof(uint64_t) * input.take<int8_t>();
    const std::string stack = take_words(input, UINT8_MAX);
    const RawSample raw{sample, stack_pointer, stack, everything};
    const bool is_kept_whole = stack.find(std::string(8, '\xFF')) == std::string::npos;
    if (!raw.can_be_coded() || !is_kept_whole) continue;
    encoder.add(raw, choices, 0);
    stacks.push_back(stack);
  }
  if (stacks.empty()) return;

  std::string coded = encoder.take();
  SampleDecoder decoder;
  const std::optional<Batch> batch = decode(decoder, coded);
  if (!batch || batch->records_size() != std::ssize(stacks) + 2) std::abort();
  for (int index = 0; index < std::ssize(stacks); ++index) {
    if (batch->records(index).sample().stack() != stacks[index]) std::abort();
  }
  coded[spoiled_at % coded.size()] = spoiler;
  decoder.restart();
  decode(decoder, coded);
}

}  // namespace
}  // namespace flame::wire

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  flame::wire::SampleDecoder decoder;
  flame::wire::decode(decoder, input);
  flame::wire::code_and_decode(flame::base::ByteReader(input));
  return 0;
}
