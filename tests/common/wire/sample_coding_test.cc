#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <random>
#include <vector>

#include "common/wire/record_encoder.h"

namespace flame::wire {
namespace {

constexpr uint64_t kMsNs = 1'000'000;
constexpr uint64_t kCode = 0x40'0000;
constexpr uint64_t kOtherCode = 0x7000'0000;

struct TimedRecord {
  uint64_t time_ns = 0;
  std::string bytes;  // Without its time.

  bool operator==(const TimedRecord&) const = default;
};

TimedRecord timed(uint64_t time_ns, Record record) {
  record.clear_time_delta_ns();
  return {time_ns, record.SerializeAsString()};
}

// The records of each packet. Nothing for one that does not decode.
std::vector<std::optional<std::vector<TimedRecord>>> read_packets(const std::string& packets) {
  PacketSplitter splitter("the packets");
  splitter.feed(preamble() + packets);
  splitter.finish();
  DataPacketDecoder decoder;
  std::vector<std::optional<std::vector<TimedRecord>>> read;
  while (const std::optional<Packet> packet = splitter.next()) {
    auto& records = read.emplace_back();
    const std::optional<std::string_view> bytes = decoder.decode(*packet);
    if (!bytes) continue;
    Batch batch;
    EXPECT_TRUE(batch.ParseFromString(std::string(*bytes)));
    records.emplace();
    uint64_t time_ns = batch.base_time_ns();
    for (const Record& record : batch.records()) {
      records->push_back(timed(time_ns += record.time_delta_ns(), record));
    }
  }
  return read;
}

std::vector<TimedRecord> read_records(const std::string& packets) {
  std::vector<TimedRecord> all;
  for (const auto& records : read_packets(packets)) {
    if (records) all.insert(all.end(), records->begin(), records->end());
  }
  return all;
}

// Threads whose stacks change a little between samples, and what a host should get of them.
class Threads {
 public:
  Threads(uint64_t seed, uint32_t count, size_t stack_words)
      : random_(seed), count_(count), stack_words_(stack_words) {
    toggle_code(kCode);
  }

  void toggle_code(uint64_t address) {
    const uint64_t granule = address >> KeptWords::kGranuleShift;
    granules_[granule / 64] ^= uint64_t{1} << granule % 64;
    ++code_version_;
  }

  void pass(uint64_t ns) { encoder.set_time(encoder.time_ns() + ns); }

  void add(Record record) {
    expected.push_back(timed(encoder.time_ns(), record));
    encoder.append(record);
  }

  // Whatever is not scrubbed here counts as leaked.
  void add(Sample sample, uint64_t stack_pointer, const std::string& stack) {
    KeptWords kept{granules_.data(), code_version_};
    if (!sample.outer_stack().empty()) {
      kept.outer_start = sample.outer_stack(0).address();
      kept.outer_bytes = 1 << 12;
    }
    const RawSample raw{sample, stack_pointer, stack, kept};
    ASSERT_TRUE(raw.can_be_coded());
    encoder.append(raw);
    const size_t word_bytes = sample.is_32_bit() ? 4 : 8;
    const auto scrubbed = [&](std::string bytes, uint64_t address) {
      for (size_t at = 0; at < bytes.size(); at += word_bytes) {
        uint64_t word = 0;
        std::memcpy(&word, &bytes[at], word_bytes);
        if (!kept.keeps(word, address + at)) std::memcpy(&bytes[at], &kBlankWord, word_bytes);
      }
      return bytes;
    };
    sample.set_stack(scrubbed(stack, stack_pointer));
    for (StackPiece& piece : *sample.mutable_outer_stack()) {
      piece.set_data(scrubbed(piece.data(), piece.address()));
    }
    Record record;
    *record.mutable_sample() = sample;
    expected.push_back(timed(encoder.time_ns(), record));
  }

  void sample() {
    const uint32_t tid = below(count_);
    const size_t word_bytes = tid % 3 == 2 ? 4 : 8;
    // Processes use the same addresses.
    const uint64_t bottom = 0x8000'0000 + uint64_t{tid % 5} * 0x1'0040;
    std::string& memory = memories_[tid];
    memory.resize(stack_words_ * word_bytes);
    for (uint64_t left = below(4) == 0 ? below(200) : below(8); left > 0; --left) {
      const size_t at = below(stack_words_) * word_bytes;
      const uint64_t word = any_word(bottom + at);
      std::memcpy(&memory[at], &word, word_bytes);
    }
    const size_t depth = below(stack_words_ / 4) * word_bytes;
    const size_t bytes = below(4) == 0 ? below(stack_words_ / 2) * word_bytes : memory.size();
    Sample sample = any_fields(tid, bottom + depth);
    sample.set_is_32_bit(word_bytes == 4);
    for (uint64_t left = below(8) == 0 ? below(4) : 0; left > 0; --left) {
      StackPiece& piece = *sample.add_outer_stack();
      const size_t at = below(stack_words_) * word_bytes;
      piece.set_address((below(2) == 0 ? bottom : kOtherCode) + at);
      piece.set_data(memory.substr(at, below(200) * word_bytes));
    }
    add(sample, bottom + depth, memory.substr(depth, bytes));
  }

  void run(int steps) {
    for (; steps > 0; --steps) {
      pass(below(20) == 0 ? -below(kMsNs) : below(50 * kMsNs));
      if (below(40) == 0) toggle_code(kOtherCode);
      if (below(30) == 0) encoder.end_batch();
      if (below(5) != 0) {
        sample();
        continue;
      }
      Record record;
      below(2) == 0 ? record.mutable_exit()->set_tid(below(99))
                    : record.mutable_sample()->add_kernel_chain(random_());
      add(record);
    }
  }

  std::string packets() {
    encoder.end_batch();
    return encoder.take_packets();
  }

  RecordEncoder encoder;
  std::vector<TimedRecord> expected;

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }

  uint64_t any_word(uint64_t address) {
    const std::array<uint64_t, 10> words = {0,
                                            kBlankWord,
                                            random_(),
                                            kCode + below(40),
                                            kOtherCode + below(1 << 16),
                                            kCode + (random_() << 48),
                                            address + 8 * below(9),
                                            address + below(2 << 20),
                                            address + below(2 << 16),
                                            address - below(2 << 16)};
    return words.at(below(words.size()));
  }

  Sample any_fields(uint32_t tid, uint64_t stack_pointer) {
    const auto rarely = [&](uint64_t value) { return below(10) == 0 ? value >> below(64) : 0; };
    Sample sample;
    sample.set_tid(tid * 128);
    sample.set_pid(tid / 2);
    sample.set_cpu(below(3) * 32);
    sample.set_event(rarely(random_()));
    sample.set_period(rarely(random_()));
    sample.set_heap_stack(rarely(random_()));
    sample.set_vector_bytes(rarely(random_()));
    sample.set_register_mask(rarely(random_()));
    sample.set_in_kernel(below(3) == 0);
    if (const uint64_t id = rarely(random_())) sample.mutable_wait_stack()->set_id(id);
    for (uint64_t left = rarely(random_()) % 64 + 1; left > 0; --left) {
      const uint64_t word = any_word(stack_pointer);
      sample.mutable_registers()->append(reinterpret_cast<const char*>(&word), sizeof word);
    }
    for (auto* list : {sample.mutable_kernel_chain(), sample.mutable_user_chain(),
                       sample.mutable_unwound_stack()}) {
      for (uint64_t left = rarely(random_()) % 20; left > 0; --left) list->Add(any_word(0));
    }
    return sample;
  }

  std::mt19937_64 random_;
  uint32_t count_;
  size_t stack_words_;
  std::vector<uint64_t> granules_ = std::vector<uint64_t>(KeptWords::kGranules / 64);
  uint64_t code_version_ = 0;
  std::map<uint32_t, std::string> memories_;
};

Sample with_one_register() {
  Sample sample;
  sample.set_registers(std::string(8, '\0'));
  return sample;
}

std::string stack_of(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)};
}

TEST(SampleCoding, GivesBackEveryRecordScrubbedAndInItsPlace) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Threads threads(seed, 1 + seed % 6, 600);
    threads.run(600);
    ASSERT_TRUE(read_records(threads.packets()) == threads.expected) << seed;
  }
}

TEST(SampleCoding, DoesSoForMoreStacksThanItRemembers) {
  Threads threads(1, 300, 2000);
  for (int round = 0; round < 1000; ++round) threads.sample();
  EXPECT_TRUE(read_records(threads.packets()) == threads.expected);
}

TEST(SampleCoding, DoesSoForMoreAddressesThanItRemembers) {
  Threads threads(1, 1, 0);
  std::vector<uint64_t> words(3000);
  for (uint64_t round = 0; round < 25; ++round) {
    for (uint64_t index = 0; index < words.size(); index += 1 + round % 2) {
      words[index] = kCode + index + (round << 48);
    }
    threads.add(with_one_register(), 1 << 30, stack_of(words));
  }
  EXPECT_TRUE(read_records(threads.packets()) == threads.expected);
}

TEST(SampleCoding, AnUnchangedWordFollowsTheCodeThatIsMapped) {
  Threads threads(1, 1, 0);
  const std::vector<uint64_t> words(512, kOtherCode);
  // The short copies leave lines that are not looked at while the code is different.
  for (const size_t bytes : {4096, 4096, 1000, 4096, 8, 4096, 4096}) {
    threads.add(with_one_register(), 1 << 30, stack_of(words).substr(0, bytes));
    threads.add(with_one_register(), 1 << 30, stack_of(words).substr(0, 2048));
    threads.toggle_code(kOtherCode);
  }
  EXPECT_TRUE(read_records(threads.packets()) == threads.expected);
}

TEST(SampleCoding, WhatIsBlankedLeavesNoTraceInTheBytes) {
  const auto packets_with = [](uint64_t secret, uint64_t step) {
    Threads threads(1, 1, 0);
    std::vector<uint64_t> words(300, secret);
    for (uint64_t round = 0; round < 20; ++round) {
      words[round] = kCode + round;
      words[100 + 10 * round] += step;
      threads.add(with_one_register(), 1 << 30, stack_of(words));
    }
    return threads.packets();
  };
  EXPECT_EQ(packets_with(0x64726f7773736170, 1), packets_with(42, 0));
}

TEST(SampleCoding, AStackThatRepeatsCostsUnderFourBytes) {
  Threads threads(1, 1, 0);
  std::vector<uint64_t> words(1000, 42);
  for (size_t index = 0; index < words.size(); index += 10) words[index] = kCode + index;
  for (size_t round = 0; round < 1000; ++round) {
    threads.pass(kMsNs);
    words[0] = kCode + round % 2;
    threads.add(with_one_register(), 1 << 30, stack_of(words));
  }
  EXPECT_LT(threads.packets().size(), 4 * 1000U);
}

TEST(SampleCoding, DamageCostsOnlyTheRestOfItsChunk) {
  Threads threads(1, 3, 600);
  threads.run(200);
  threads.encoder.end_chunk();
  std::string damaged = threads.packets();
  damaged[damaged.size() / 2] ^= 1;
  const std::vector<TimedRecord> first = std::exchange(threads.expected, {});
  threads.run(200);

  std::vector<TimedRecord> read = read_records(damaged + threads.packets());
  const size_t kept = read.size() - threads.expected.size();
  ASSERT_LT(kept, first.size());
  EXPECT_GT(kept, 0U);
  threads.expected.insert(threads.expected.begin(), first.begin(),
                          first.begin() + std::ssize(read) - std::ssize(threads.expected));
  EXPECT_TRUE(read == threads.expected);
}

TEST(SampleCoding, AnyBytesAreRefusedOrGiveASoundBatch) {
  Threads threads(1, 2, 300);
  for (int round = 0; round < 20; ++round) threads.sample();
  PacketSplitter splitter("the packets");
  splitter.feed(preamble() + threads.packets());
  const std::string_view payload = splitter.next().value().payload;
  uint32_t length = 0;
  std::memcpy(&length, payload.data(), sizeof length);
  const std::string sound(payload.substr(sizeof length, length));
  const std::string base_time("\x08\x01");

  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string coded = sound;
    coded[random() % coded.size()] ^= static_cast<char>(1 + random() % 255);
    const auto read = read_packets(DataPacketEncoder().encode(base_time, {}, coded));
    refused += !read.at(0);
  }
  EXPECT_GT(refused, 250);
  EXPECT_TRUE(read_packets(DataPacketEncoder().encode(base_time, {}, sound)).at(0));
  EXPECT_FALSE(read_packets(DataPacketEncoder().encode(base_time, {}, sound + '\0')).at(0));
  EXPECT_FALSE(read_packets(DataPacketEncoder().encode("", {}, sound)).at(0));
}

TEST(SampleCoding, ABatchThatUnpacksPastTheLimitIsRefused) {
  const std::vector<uint64_t> granules(KeptWords::kGranules / 64);
  const Sample sample = with_one_register();
  const std::string stack(SampleDecoder::kMaxBatchBytes / 16, 'x');
  for (const int count : {15, 17}) {
    SampleEncoder encoder;
    for (int left = count; left > 0; --left)
      encoder.add({sample, 0, stack, {granules.data()}}, 0, 0);
    EXPECT_EQ(SampleDecoder().merge(encoder.take(), "\x08\x01").has_value(), count == 15);
  }
}

TEST(SampleCoding, LeavesOddSamplesToBeWrittenAsRecords) {
  const std::string stack(64, 'x');
  const auto can_be_coded = [&](const Sample& sample, uint64_t stack_pointer, size_t bytes) {
    return RawSample{sample, stack_pointer, std::string_view(stack).substr(0, bytes)}
        .can_be_coded();
  };
  Sample sample = with_one_register();
  EXPECT_TRUE(can_be_coded(sample, 8, 16));
  EXPECT_FALSE(can_be_coded(sample, 4, 16));
  EXPECT_FALSE(can_be_coded(sample, 8, 12));
  EXPECT_FALSE(can_be_coded(Sample(), 8, 16));
  sample.set_is_32_bit(true);
  EXPECT_TRUE(can_be_coded(sample, 4, 12));
  sample.mutable_wait_stack()->set_id(1);
  sample.mutable_wait_stack()->set_from_proc(true);
  EXPECT_FALSE(can_be_coded(sample, 4, 12));
}

// The predictions are part of the format. If this fails, released recordings no longer open.
TEST(SampleCoding, StaysAsItWasReleased) {
  Threads threads(7, 6, 600);
  threads.run(2000);
  PacketSplitter splitter("the packets");
  splitter.feed(preamble() + threads.packets());
  uint64_t digest = 0;
  while (const std::optional<Packet> packet = splitter.next()) {
    uint32_t length = 0;
    if (packet->has_coded_samples) std::memcpy(&length, packet->payload.data(), sizeof length);
    for (const char byte : packet->payload.substr(sizeof length, length)) {
      digest = digest * 1'000'003 + static_cast<uint8_t>(byte);
    }
  }
  EXPECT_EQ(digest, 17205532079796645502U);
}

}  // namespace
}  // namespace flame::wire
