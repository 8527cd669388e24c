#include "host/profiling/import/flame/record_reader.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "common/base/error.h"
#include "host/profiling/unwind/elf_layout.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::flame_file {
namespace {

constexpr const char* kStack = "some stack bytes";
constexpr uint32_t kPid = 10;
constexpr uint32_t kChunks = 8;
constexpr uint32_t kPacketsPerChunk = 3;
constexpr uint32_t kSamplesPerPacket = 10;
constexpr uint32_t kSamples = kChunks * kPacketsPerChunk * kSamplesPerPacket;

// Its samples are at this program's entry point, so each has one frame, which is the root.
class RecordReaderTest : public testing::TestWithParam<size_t>, public RecordReader::Handler {
 protected:
  struct Seen {
    uint64_t time_ns = 0;
    uint32_t tag = 0;
    bool operator==(const Seen&) const = default;
  };

  RecordReaderTest() { map(0); }

  void map(uint32_t tag) { space_.map({.end = UINT32_MAX, .rules = &rules_, .tag = tag}); }

  // The Nth sample has the time N.
  wire::Batch batch_of(uint32_t packet) const {
    std::array<uint64_t, 33> registers{};
    registers.fill(unwind::entry_point(*program_));
    wire::Batch batch;
    batch.set_base_time_ns(uint64_t{packet} * kSamplesPerPacket);
    for (uint32_t index = 0; index < kSamplesPerPacket; ++index) {
      wire::Record& record = *batch.add_records();
      record.set_time_delta_ns(index == 0 ? 0 : 1);
      wire::Sample& sample = *record.mutable_sample();
      sample.set_pid(kPid);
      sample.set_register_mask((uint64_t{1} << registers.size()) - 1);
      sample.set_registers(registers.data(), sizeof registers);
      sample.set_stack(kStack);
      sample.set_in_kernel(true);  // A field that follows the stack.
    }
    return batch;
  }

  std::vector<std::string> packets() const {
    std::vector<std::string> packets;
    std::optional<wire::DataPacketEncoder> encoder;
    for (uint32_t packet = 0; packet < kChunks * kPacketsPerChunk; ++packet) {
      if (packet % kPacketsPerChunk == 0) encoder.emplace();
      packets.push_back(encoder->encode(batch_of(packet).SerializeAsString()));
    }
    return packets;
  }

  // Returns the damaged bytes.
  uint64_t read(const std::vector<std::string>& packets) {
    RecordReader reader("run.flame", *this);
    reader.use_cores(GetParam());
    reader.feed(std::accumulate(packets.begin(), packets.end(), wire::preamble()));
    reader.finish();
    return reader.damaged_bytes();
  }

  void apply(const wire::Record& record, uint64_t time_ns) override {
    if (!record.has_sample()) return;
    const wire::Sample& sample = record.sample();
    EXPECT_EQ(sample.stack(), kStack);
    std::vector<unwind::UnwoundFrame> frames;
    ASSERT_EQ(unwind::unwind(arch(), {sample.register_mask(), sample.registers(), {}},
                             space_.regions(), frames),
              unwind::StackEnd::kRoot);
    see(time_ns, frames);
  }

  void apply_unwound(const wire::Sample& sample, uint64_t time_ns,
                     std::span<const unwind::UnwoundFrame> frames) override {
    EXPECT_EQ(sample.stack(), "");
    EXPECT_TRUE(sample.in_kernel());
    ++came_unwound_;
    see(time_ns, frames);
  }

  void see(uint64_t time_ns, std::span<const unwind::UnwoundFrame> frames) {
    seen_.push_back({time_ns, frames.front().region->tag});
    if (time_ns == fail_at_) throw base::Error("the handler failed");
    if (time_ns % remap_every_ == remap_every_ - 1) map(time_ns / remap_every_ + 1);
  }

  const stacks::AddressSpace* space_for(const wire::Sample& /*sample*/) override { return &space_; }
  arch::Arch arch() const override { return program_->identity().arch; }

  std::vector<Seen> all_samples() const {
    std::vector<Seen> all(kSamples);
    for (uint32_t time = 0; time < kSamples; ++time) all[time] = {time, time / remap_every_};
    return all;
  }

  std::shared_ptr<binaries::ElfFile> program_ = binaries::ElfFile::open("/proc/self/exe");
  unwind::RuleSource rules_{program_->identity().arch, [this] {
                              return binaries::BinaryFiles{program_, {program_}};
                            }};
  stacks::AddressSpace space_;
  uint32_t remap_every_ = UINT32_MAX;
  uint64_t fail_at_ = UINT64_MAX;
  std::vector<Seen> seen_;
  uint32_t came_unwound_ = 0;
};

TEST_P(RecordReaderTest, SamplesComeInOrderAndUnwoundOnceTheirRulesAreKnown) {
  EXPECT_EQ(read(packets()), 0);
  EXPECT_EQ(seen_, all_samples());
  EXPECT_GE(came_unwound_, kSamples / 2);
}

TEST_P(RecordReaderTest, ASampleUnwoundInAnOutdatedSpaceComesAgainWithItsBytes) {
  // In mid-packet, with no record to warn of it, and after a chunk that must guess right.
  remap_every_ = 167;
  read(packets());
  EXPECT_EQ(seen_, all_samples());
  EXPECT_GT(came_unwound_, 0);
}

TEST_P(RecordReaderTest, DamageCostsTheRestOfItsChunkOnly) {
  std::vector<std::string> damaged = packets();
  damaged[4].back() ^= 1;
  EXPECT_EQ(read(damaged), damaged[4].size() + damaged[5].size());
  std::vector<Seen> rest = all_samples();
  std::erase_if(rest, [](const Seen& seen) { return seen.time_ns >= 40 && seen.time_ns < 60; });
  EXPECT_EQ(seen_, rest);
}

TEST_P(RecordReaderTest, ABatchCutAnywhereIsReadExactlyWhenProtobufReadsIt) {
  const std::string whole = batch_of(0).SerializeAsString().substr(0, 700);
  size_t samples = 0;
  uint64_t damaged_bytes = 0;
  std::vector<std::string> cut;
  wire::DataPacketEncoder encoder;
  for (size_t length = 1; length < whole.size(); ++length) {
    cut.push_back(encoder.encode(whole.substr(0, length)));
    wire::Batch batch;
    if (batch.ParseFromString(whole.substr(0, length))) {
      samples += batch.records_size();
    } else {
      damaged_bytes += cut.back().size();
    }
  }
  EXPECT_EQ(read(cut), damaged_bytes);
  EXPECT_EQ(seen_.size(), samples);
  EXPECT_GT(samples, 0);
}

TEST_P(RecordReaderTest, ABatchThatIsMalformedAtItsEndLeavesNoSampleBehind) {
  std::vector<std::string> all = packets();
  wire::DataPacketEncoder encoder;
  all.resize(all.size() - kPacketsPerChunk);
  all.push_back(encoder.encode(batch_of(21).SerializeAsString()));
  wire::Batch spoiled = batch_of(0);
  for (wire::Record& record : *spoiled.mutable_records())
    record.mutable_sample()->clear_in_kernel();
  all.push_back(encoder.encode(spoiled.SerializeAsString() + "\xff"));
  all.push_back(encoder.encode(batch_of(22).SerializeAsString()));
  EXPECT_EQ(read(all), all[22].size());
  std::vector<Seen> rest = all_samples();
  rest.resize(rest.size() - kSamplesPerPacket);
  EXPECT_EQ(seen_, rest);
}

TEST_P(RecordReaderTest, ChunksLongerThanAThreadMayRunAheadComeWholeOrStopAtAFailure) {
  constexpr uint32_t kPackets = 1500;
  std::vector<std::string> all;
  std::optional<wire::DataPacketEncoder> encoder;
  for (uint32_t packet = 0; packet < 2 * kPackets; ++packet) {
    if (packet % kPackets == 0) encoder.emplace();
    wire::Batch batch = batch_of(packet);
    batch.add_records()->mutable_notice()->set_text(std::string(4000, 'x'));
    all.push_back(encoder->encode(batch.SerializeAsString()));
  }
  read(all);
  ASSERT_EQ(seen_.size(), all.size() * kSamplesPerPacket);
  EXPECT_TRUE(std::ranges::is_sorted(seen_, {}, &Seen::time_ns));
  fail_at_ = 35;
  EXPECT_THROW(read(all), base::Error);
}

TEST_P(RecordReaderTest, AReaderWorksOutRulesFromTablesOnlyInFilesThatAreOpen) {
  const unwind::ProgramCounter entry{unwind::entry_point(*program_)};
  const unwind::ProgramCounter next{entry.value + 4};
  unwind::RuleCache known;
  EXPECT_EQ(known.find(rules_, next).rule, nullptr);
  unwind::find_rule(rules_, entry);
  const unwind::Rule* rule = known.find(rules_, next).rule;
  EXPECT_EQ(rule, &unwind::find_rule(rules_, next));
}

TEST_P(RecordReaderTest, AFailureOfTheHandlerEndsTheReading) {
  fail_at_ = 35;
  EXPECT_THROW(read(packets()), base::Error);
  EXPECT_EQ(seen_.size(), 36);
}

INSTANTIATE_TEST_SUITE_P(Cores, RecordReaderTest, testing::Values(1, 2, 4));

}  // namespace
}  // namespace flame::host::flame_file
