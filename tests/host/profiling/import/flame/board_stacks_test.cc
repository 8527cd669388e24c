#include <gmock/gmock.h>

#include "common/wire/packet.h"
#include "common/wire/stack_table.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "proto/recording.pb.h"

namespace flame::host::flame_file {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Field;
using testing::HasSubstr;

// Each batch is a zstd stream of its own, so that damage takes no other with it.
std::string packet_of(const wire::Batch& batch) {
  return wire::DataPacketEncoder().encode(batch.SerializeAsString());
}

std::string start_of_recording() {
  wire::Batch batch;
  wire::Header& header = *batch.add_records()->mutable_header();
  header.mutable_board()->set_arch(wire::ARCH_RISCV64);
  header.add_events()->set_name("cpu-clock");
  header.set_unwind(wire::UNWIND_BOARD);
  wire::Mapping& code = *batch.add_records()->mutable_mapping();
  code.set_pid(7);
  code.set_length(0x10000);
  code.set_name("[anon]");
  return wire::preamble() + packet_of(batch);
}

std::string sample_packet(wire::StackEncoder& encoder, const std::vector<wire::BoardFrame>& frames,
                          wire::BoardEnd end = wire::BoardEnd::kRoot) {
  wire::Batch batch;
  wire::Sample& sample = *batch.add_records()->mutable_sample();
  sample.set_pid(7);
  sample.set_tid(7);
  for (const uint64_t number : encoder.encode({frames, end})) sample.add_unwound_stack(number);
  return packet_of(batch);
}

// The frames of each sample, or 0 where its stack is marked as cut.
std::vector<size_t> depths_in(const model::Profile& profile) {
  std::vector<size_t> depths;
  for (model::StackId id : profile.measures[0].stack) {
    size_t& depth = depths.emplace_back();
    for (; id != model::kEmptyStack; id = profile.stacks[id].parent) {
      depth = profile.frames[profile.stacks[id].frame].kind == model::FunctionKind::kTruncated
                  ? 0
                  : depth + 1;
    }
  }
  return depths;
}

TEST(BoardStacks, ThoseThatMayBuildOnADamagedPacketAreMarkedUntilTheTreeStartsAgain) {
  wire::StackEncoder encoder;
  std::string bytes = start_of_recording() + sample_packet(encoder, {0x100});
  std::string damaged = sample_packet(encoder, {0x200, 0x101});
  damaged.back() ^= 1;
  bytes += damaged + sample_packet(encoder, {0x300, 0x101, 0x101, 0x101});
  bytes += sample_packet(encoder, {0x200, 0x101});
  encoder = wire::StackEncoder();
  bytes += sample_packet(encoder, {0x200, 0x101});

  for (const size_t cores : {1, 4}) {
    RecordingAnalyzer analyzer("run.flame", {.host_root = std::nullopt});
    analyzer.use_cores(cores);
    analyzer.feed(bytes);
    const model::Profile profile = analyzer.finish();
    EXPECT_EQ(depths_in(profile), (std::vector<size_t>{1, 0, 0, 2})) << cores;
    EXPECT_THAT(profile.warnings, Contains(Field(&model::Warning::code, "stacks-lost")));
  }
}

TEST(BoardStacks, AShortCopyGetsNoAdviceThatWouldSendStackMemory) {
  wire::StackEncoder encoder;
  RecordingAnalyzer analyzer("run.flame", {.host_root = std::nullopt});
  analyzer.feed(start_of_recording() +
                sample_packet(encoder, {0x100}, wire::BoardEnd::kCopyCameShort));
  EXPECT_THAT(analyzer.finish().warnings,
              Contains(AllOf(Field(&model::Warning::code, "stack-copy-came-short"),
                             Field(&model::Warning::text,
                                   AllOf(HasSubstr("needs root"),
                                         testing::Not(HasSubstr("--call-graph fp")))))));
}

}  // namespace
}  // namespace flame::host::flame_file
