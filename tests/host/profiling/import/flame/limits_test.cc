#include <gmock/gmock.h>

#include <functional>

#include "common/wire/packet.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "host/scores/import/bench_run.h"
#include "tests/support/errors.h"
#include "tests/support/packets.h"

namespace flame::host::flame_file {
namespace {

using test::error_of;
using testing::HasSubstr;

std::string packet_with(const std::function<void(wire::Record&)>& fill) {
  wire::Batch batch;
  fill(*batch.add_records());
  return wire::DataPacketEncoder().encode(batch.SerializeAsString());
}

std::string header_packet() {
  return packet_with([](wire::Record& record) { record.mutable_header()->add_events(); });
}

std::string packet_of_a_sample() {
  return packet_with([](wire::Record& record) { record.mutable_sample()->add_kernel_chain(1); });
}

std::string packet_of_a_later_kind() {
  std::string packet = wire::control_packet("from a later release");
  packet[test::kPacketKindAt] = 9;
  return test::resealed(packet);
}

model::Profile analyze_packets(const std::string& packets) {
  RecordingAnalyzer analyzer("run.flame", {.host_root = std::nullopt});
  analyzer.feed(wire::preamble() + packets);
  return analyzer.finish();
}

std::string refusal_of(const std::function<void(wire::Record&)>& fill) {
  return error_of([&] { analyze_packets(header_packet() + packet_with(fill)); });
}

TEST(RecordingLimits, WhatNoAgentWritesIsRefusedByName) {
  EXPECT_THAT(refusal_of([](auto& record) { record.set_time_delta_ns(INT64_MAX); }),
              HasSubstr("ten years"));
  EXPECT_THAT(refusal_of([](auto& record) { record.mutable_lost()->set_count(UINT64_MAX); }),
              HasSubstr("records lost at once"));
  EXPECT_THAT(refusal_of([](auto& record) {
                record.mutable_off_cpu()->set_start_ns(UINT64_MAX);
                record.mutable_off_cpu()->add_spans()->set_duration_ns(2);
              }),
              HasSubstr("its clock has left"));
  EXPECT_THAT(refusal_of([](auto& record) {
                record.mutable_sample()->mutable_kernel_chain()->Resize(8193, 1);
              }),
              HasSubstr("run.flame exceeds the limit of 8192 frames in a callchain"));
  EXPECT_THAT(
      refusal_of([](auto& record) { record.mutable_binary()->set_path(std::string(20000, 'x')); }),
      HasSubstr("16384 bytes in a path"));
  EXPECT_THAT(refusal_of([](auto& record) {
                for (int count = 0; count <= 1024; ++count) record.mutable_binary()->add_segments();
              }),
              HasSubstr("1024 segments"));
  EXPECT_THAT(refusal_of([](auto& record) {
                for (int count = 0; count <= 4096; ++count) record.mutable_header()->add_events();
              }),
              HasSubstr("4096 events"));
  EXPECT_THAT(refusal_of([](auto& record) {
                record.mutable_thread_name()->set_name(std::string(3 << 20, 'x'));
              }),
              HasSubstr("2097152 bytes of records in a packet"));
}

TEST(RecordingLimits, ANoticeForEachOfVeryManyProcessesIsNoReasonToRefuse) {
  wire::Batch batch;
  for (int count = 0; count < 20'000; ++count) batch.add_records()->mutable_notice();
  const std::string notices = wire::DataPacketEncoder().encode(batch.SerializeAsString());
  EXPECT_EQ(
      analyze_packets(header_packet() + notices + packet_of_a_sample()).measures.front().size(), 1);
}

TEST(RecordingLimits, FalseHeadersThatOverlapAreSteppedOverInLinearTime) {
  std::string false_header = wire::control_packet("");
  false_header[test::kPacketLengthAt + 2] = 0x7F;  // 8 MB: 16 terabytes of checksums in all.
  std::string bytes = header_packet();
  for (int count = 0; count < 2'500'000; ++count) bytes += false_header;
  EXPECT_EQ(analyze_packets(bytes + packet_of_a_sample()).measures.front().size(), 1);
}

TEST(LaterReleases, AnUnknownKindOfPacketIsSteppedOverButHidesNoDamage) {
  const auto is_damaged = [](const std::string& between) {
    const model::Profile profile =
        analyze_packets(header_packet() + between + packet_of_a_sample());
    EXPECT_EQ(profile.measures.front().size(), 1);
    return std::ranges::count(profile.warnings, "damaged", &model::Warning::code) > 0;
  };
  EXPECT_FALSE(is_damaged(packet_of_a_later_kind()));
  EXPECT_TRUE(is_damaged("noise" + packet_of_a_later_kind()));
}

std::string bench_packet_with(const std::function<void(wire::BenchRecord&)>& fill) {
  wire::BenchRecord record;
  fill(record);
  return wire::bench_packet(record.SerializeAsString());
}

class BenchPackets : public testing::Test {
 protected:
  static std::vector<scores::importer::BenchRun> read(const std::string& packets) {
    return scores::importer::read_bench_runs(wire::preamble() + packets, "a.bench");
  }

  std::string header_ = bench_packet_with([](auto& record) { record.mutable_header(); });
  std::string result_ = bench_packet_with([](auto& record) { record.mutable_result(); });
  std::string end_ = bench_packet_with([](auto& record) { record.mutable_end(); });
  std::string run_ = header_ + result_ + end_;
};

TEST_F(BenchPackets, FromALaterReleaseOrAJoinedFileAreNoDamage) {
  const std::string unknown = packet_of_a_later_kind() + wire::bench_packet("\xA2\x06\x03new");
  const auto runs =
      read(unknown + header_ + unknown + result_ + end_ + unknown + wire::preamble() + run_);
  ASSERT_EQ(runs.size(), 2);
  for (const scores::importer::BenchRun& run : runs) {
    EXPECT_EQ(run.results.size(), 1);
    EXPECT_FALSE(run.damaged);
  }
}

TEST_F(BenchPackets, AWholeRunIsNotLostInSilence) {
  const std::string zeros(run_.size(), '\0');
  EXPECT_TRUE(read(zeros + run_).at(0).damaged);
  EXPECT_TRUE(read(run_ + zeros + run_).at(0).damaged);
  EXPECT_TRUE(read(run_ + zeros).at(0).damaged);
}

TEST_F(BenchPackets, ThatWouldCopyALongNoteForEachOfManyScoresAreRefused) {
  const std::string bomb = bench_packet_with([](auto& record) {
    record.mutable_result()->add_notes(std::string(100'000, 'x'));
    for (int count = 0; count < 10'000; ++count) record.mutable_result()->add_measurements();
  });
  EXPECT_THAT(error_of([&] { read(header_ + bomb); }), HasSubstr("bytes of memory"));
}

}  // namespace
}  // namespace flame::host::flame_file
