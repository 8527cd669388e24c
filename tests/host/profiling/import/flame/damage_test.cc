#include <gmock/gmock.h>

#include <map>
#include <random>

#include "common/wire/record_encoder.h"
#include "common/wire/stack_table.h"
#include "host/profiling/import/flame/recording_importer.h"
#include "host/profiling/pack/packer.h"
#include "proto/analysis.pb.h"
#include "tests/support/properties.h"

namespace flame::host::flame_file {
namespace {

using testing::HasSubstr;

constexpr uint64_t kSecondNs = 1'000'000'000;
constexpr uint64_t kSeconds = 60;
constexpr uint64_t kSamplesPerSecond = 40;
constexpr uint32_t kDamagedPid = 7;

// A minute of one process that becomes another program, at the same address, every three seconds.
// Its stacks are from the board, and its kernel functions are named as they are met.
class Recording {
 public:
  explicit Recording(uint32_t seed) : random_(seed) {
    wire::Header& header = *record_.mutable_header();
    header.mutable_board()->set_arch(wire::ARCH_RISCV64);
    header.add_events()->set_name("cpu-clock");
    header.set_unwind(wire::UNWIND_BOARD);
    write();
    for (uint64_t second = 0; second < kSeconds; ++second) {
      for (uint64_t index = 0; index < kSamplesPerSecond; ++index) {
        encoder_.set_time(second * kSecondNs + index * kSecondNs / kSamplesPerSecond);
        if (index == 0 && second % 3 == 0) exec(second);
        sample(second);
      }
      encoder_.end_batch();
    }
    record_.mutable_end();
    write();
    encoder_.end_batch();
  }

  std::string bytes() { return wire::preamble() + encoder_.take_packets(); }

 private:
  void write() {
    encoder_.append(record_);
    record_.Clear();
  }

  void exec(uint64_t second) {
    const std::string name = "program" + std::to_string(second);
    wire::ThreadName& thread = *record_.mutable_thread_name();
    thread.set_pid(kDamagedPid);
    thread.set_tid(kDamagedPid);
    thread.set_name(name);
    thread.set_exec(true);
    write();
    record_.mutable_binary()->set_id(second + 1);
    record_.mutable_binary()->set_path("/no/such/" + name);
    write();
    record_.mutable_mapping()->set_pid(kDamagedPid);
    record_.mutable_mapping()->set_length(1 << 20);
    record_.mutable_mapping()->set_binary_id(second + 1);
    write();
    record_.mutable_kernel_symbol()->set_start(second * 16);
    record_.mutable_kernel_symbol()->set_length(16);
    record_.mutable_kernel_symbol()->set_name("call" + std::to_string(second));
    write();
  }

  void sample(uint64_t second) {
    if (std::exchange(chunk_, encoder_.chunk()) != encoder_.chunk()) stacks_.start_again();
    wire::Sample& sample = *record_.mutable_sample();
    sample.set_pid(kDamagedPid);
    sample.set_tid(kDamagedPid);
    sample.add_kernel_chain(random_() % (second / 3 + 1) * 3 * 16);
    wire::BoardStack stack;
    for (const uint64_t choices : {100'000, 100'000, 100'000, 5, 1}) {
      stack.frames.push_back(wire::board_frame(4 + random_() % choices * 4, !stack.frames.empty()));
    }
    for (const uint64_t number : stacks_.encode(stack)) sample.add_unwound_stack(number);
    write();
  }

  std::mt19937 random_;
  wire::RecordEncoder encoder_;
  wire::StackEncoder stacks_;
  uint64_t chunk_ = 0;
  wire::Record record_;
};

struct Reading {
  std::map<uint64_t, std::string> samples;  // By time: the thread's name, then the frames'.
  std::map<std::string, std::string> warnings;
};

Reading reading_of(const model::Profile& profile) {
  const model::Measure& measure = profile.measures.front();
  Reading reading;
  for (size_t row = 0; row < measure.size(); ++row) {
    std::string& text = reading.samples[measure.time_ns[row]];
    text = profile.strings[profile.threads[measure.thread[row]].name];
    for (model::StackId id = measure.stack[row]; id != model::kEmptyStack;
         id = profile.stacks[id].parent) {
      text.append(";").append(profile.strings[profile.frames[profile.stacks[id].frame].function]);
    }
  }
  for (const model::Warning& warning : profile.warnings)
    reading.warnings[warning.code] = warning.text;
  return reading;
}

Reading read(std::string_view bytes, size_t cores = 1) {
  RecordingAnalyzer analyzer("run.flame", {.host_root = std::nullopt});
  analyzer.use_cores(cores);
  analyzer.feed(bytes);
  return reading_of(analyzer.finish());
}

Reading read_with_analysis(std::string_view bytes, AnalysisKeeper* keeper = nullptr) {
  RecordingImporter importer("run.flame", {.host_root = std::nullopt}, {.keeper = keeper});
  importer.feed(bytes);
  return reading_of(importer.finish());
}

std::vector<wire::Packet> packets_in(wire::PacketSplitter& splitter, std::string_view bytes) {
  splitter.feed(bytes);
  std::vector<wire::Packet> packets;
  while (const auto packet = splitter.next()) packets.push_back(*packet);
  return packets;
}

using test::expect_property;

size_t pick(size_t least, size_t end) {
  return least + test::any_below(end - least);
}

class Damage : public testing::Test {
 protected:
  // The samples that `reading` lacks. Those that it has must be right.
  size_t lost_from(const Reading& reading) const {
    for (const auto& [time_ns, text] : reading.samples) RC_ASSERT(text == all_.samples.at(time_ns));
    return all_.samples.size() - reading.samples.size();
  }

  std::string whole_ = Recording(1).bytes();
  Reading all_ = read(whole_);
};

TEST(Packets, ComeBackWithTheirLabelsInPiecesOfAnySize) {
  expect_property(100, [](const std::vector<std::string>& batches) {
    wire::DataPacketEncoder encoder;
    std::string stream = wire::preamble();
    for (uint16_t number = 0; const std::string& batch : batches) {
      if (pick(0, 4) == 0) encoder.restart();
      stream += encoder.encode(batch, {wire::PacketLabel::Role::kMetadata, number++});
    }
    wire::PacketSplitter splitter("the stream");
    wire::DataPacketDecoder decoder;
    std::vector<std::string> got;
    for (size_t at = 0, piece = 0; at < stream.size(); at += piece) {
      piece = pick(1, 200);
      for (const wire::Packet& packet : packets_in(splitter, stream.substr(at, piece))) {
        RC_ASSERT(packet.label.metadata_count == got.size());
        got.emplace_back(decoder.decode(packet).value_or("(lost)"));
      }
    }
    RC_ASSERT(got == batches);
  });
}

TEST_F(Damage, AnyBurstCostsAtMostTwoChunksAndNoNameOfAnotherSample) {
  ASSERT_EQ(all_.samples.size(), kSeconds * kSamplesPerSecond);
  expect_property(150, [&] {
    std::string bytes = whole_;
    const size_t at = pick(wire::kPreambleBytes, bytes.size());
    const size_t length = std::min(pick(1, wire::kCopyDistanceBytes + 1), bytes.size() - at);
    const size_t kind = pick(0, 3);
    if (kind == 0) bytes[at] ^= static_cast<char>(1 << pick(0, 8));
    if (kind == 1) bytes.replace(at, length, length, '\0');
    if (kind == 2) bytes.insert(at, length, '\n');
    const Reading reading = read(bytes, pick(1, 3));
    const size_t lost = lost_from(reading);
    RC_ASSERT(lost <= (kind == 1 ? 2 : 1) * wire::kMaxChunkNs / kSecondNs * kSamplesPerSecond);
    RC_ASSERT(lost == 0U || reading.warnings.contains("damaged") ||
              reading.warnings.contains("ends-early"));
    RC_ASSERT(!reading.warnings.contains("processes-unknown"));
  });
}

TEST_F(Damage, ACutAnywhereKeepsAllBeforeItWithOrWithoutZerosAfter) {
  wire::PacketSplitter splitter("run.flame");
  const size_t first_packet_end =
      wire::kPreambleBytes + packets_in(splitter, whole_).front().whole.size();
  expect_property(40, [&] {
    const std::string cut = whole_.substr(0, pick(first_packet_end, whole_.size() - 4));
    const Reading reading = read(cut + std::string(pick(0, 2) * 5000, '\0'));
    const size_t kept = all_.samples.size() - lost_from(reading);
    RC_ASSERT(reading.samples.rbegin()->first == std::next(all_.samples.begin(), kept - 1)->first);
    RC_ASSERT(kept + 2 * kSamplesPerSecond >= all_.samples.size() * cut.size() / whole_.size());
    RC_ASSERT(reading.warnings.contains("ends-early") && !reading.warnings.contains("damaged"));
  });
}

TEST_F(Damage, AZeroedOrErasedFirstBlockCostsOnlyTheFirstChunk) {
  std::erase_if(all_.samples, [](const auto& sample) { return sample.first < wire::kMaxChunkNs; });
  for (const char blank : {'\0', '\xFF'}) {
    Reading reading = read(whole_.replace(0, 4096, 4096, blank));
    EXPECT_THAT(reading.warnings["damaged"], HasSubstr("from 0.0 s to 10.0 s"));
    EXPECT_TRUE(reading.samples == all_.samples);
  }
}

TEST_F(Damage, WhereTheMetadataCopyIsLostTooNoEarlierProgramLendsItsNames) {
  wire::PacketSplitter splitter("run.flame");
  std::string bytes = wire::preamble();
  for (size_t second = 0; const wire::Packet& packet : packets_in(splitter, whole_)) {
    if (packet.label.role == wire::PacketLabel::Role::kMetadataCopy) continue;
    bytes += packet.whole;
    if (second++ == 18) bytes.back() ^= 1;  // It holds an exec.
  }
  Reading reading = read(bytes);
  EXPECT_THAT(reading.warnings["damaged"], HasSubstr("from 18.0 s to 20.0 s"));
  EXPECT_THAT(reading.warnings["processes-unknown"], HasSubstr("--time ,17975ms"));
  EXPECT_THAT(reading.samples[20 * kSecondNs], testing::Not(HasSubstr("program")));
  EXPECT_THAT(reading.samples[21 * kSecondNs], testing::StartsWith("program21;"));
}

TEST_F(Damage, ARecordingWithoutLabelsSaysThatLaterNamesAreInDoubt) {
  wire::PacketSplitter splitter("run.flame");
  wire::DataPacketDecoder decoder;
  wire::DataPacketEncoder encoder;
  std::string bytes = wire::preamble();
  for (const wire::Packet& packet : packets_in(splitter, whole_)) {
    if (packet.restarts_stream) encoder.restart();
    bytes += encoder.encode(decoder.decode(packet).value_or(""));
  }
  EXPECT_TRUE(read(bytes).samples == all_.samples);  // A metadata copy is then an empty batch.
  bytes[bytes.size() / 2] ^= 1;
  EXPECT_THAT(read(bytes).warnings["processes-unknown"], HasSubstr("missing or wrong"));
}

TEST_F(Damage, NeverGivesASampleTheStoredStackOfAnother) {
  AnalysisAppendix appendix;
  read_with_analysis(whole_, &appendix);
  // So that a stored stack can be told from one that is worked out again.
  for (std::string& name : *appendix.writer().analysis().mutable_strings()) name += " stored";
  const std::string stored = appendix.packets();
  const Reading all = read_with_analysis(whole_ + stored);
  ASSERT_THAT(all.samples.at(0), HasSubstr(" stored"));
  expect_property(20, [&] {
    std::string bytes = whole_;
    bytes[pick(1000, bytes.size())] ^= 1;
    const Reading reading = read_with_analysis(bytes + stored);
    RC_ASSERT(reading.samples.size() == read(bytes).samples.size());
    for (const auto& [time_ns, text] : reading.samples) RC_ASSERT(text == all.samples.at(time_ns));
  });
}

TEST_F(Damage, IsStillToldOfAfterPacking) {
  expect_property(20, [&] {
    std::string bytes = whole_;
    const size_t at = pick(1000, bytes.size() - 100);
    std::fill_n(&bytes[at], std::min(pick(1, 20'000), bytes.size() - at), 'x');
    pack::Packer packer;
    packer.begin("run.flame");
    const Reading original = read_with_analysis(bytes, &packer);
    const Reading packed = read_with_analysis(packer.finish());
    RC_ASSERT(packed.samples == original.samples);
    for (const char* code : {"damaged", "processes-unknown", "ends-early"}) {
      RC_ASSERT(packed.warnings.contains(code) == original.warnings.contains(code));
      if (original.warnings.contains(code))
        RC_ASSERT(packed.warnings.at(code) == original.warnings.at(code));
    }
  });
}

}  // namespace
}  // namespace flame::host::flame_file
