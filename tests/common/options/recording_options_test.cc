#include "common/options/recording_options.h"

#include <gmock/gmock.h>

#include "common/wire/packet.h"
#include "common/wire/recording_file.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::options {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal(const RecordingFlags& flags) {
  return test::error_of<base::UsageError>([&] { parse_recording_flags(flags); });
}

TEST(RecordingFlags, BecomeARequest) {
  const wire::StartRecording request = parse_recording_flags({.pids = {"4,5", "6 7"},
                                                              .frequency = "999",
                                                              .duration = "1.5m",
                                                              .cpus = "3,0-1,1",
                                                              .call_graph = "dwarf,1001",
                                                              .ring_pages = "100"});
  EXPECT_THAT(request.pids(), ElementsAre(4, 5, 6, 7));
  EXPECT_EQ(request.frequency_hz(), 999);
  EXPECT_EQ(request.duration_ms(), 90000);
  EXPECT_THAT(request.cpus(), ElementsAre(0, 1, 3));
  EXPECT_EQ(request.stack_copy_bytes(), 1008);
  EXPECT_EQ(request.ring_pages(), 128);
  EXPECT_EQ(parse_recording_flags({.call_graph = "dwarf,65536"}).stack_copy_bytes(), 65528);
}

TEST(RecordingFlags, EventsSplitAtCommasOutsideSlashes) {
  EXPECT_THAT(parse_recording_flags({.events = {"cycles, pmu/a=1,b=2/u,cs", "r22"}}).events(),
              ElementsAre("cycles", "pmu/a=1,b=2/u", "cs", "r22"));
  EXPECT_THAT(refusal({.events = {"pmu/a=1,cs"}}), HasSubstr("not 'pmu/a=1,cs'"));
  EXPECT_THAT(refusal({.events = {"cycles,"}}), HasSubstr("not 'cycles,'"));
}

TEST(RecordingFlags, ABareDurationIsSeconds) {
  EXPECT_EQ(parse_duration_ms("30"), 30000);
  EXPECT_EQ(parse_duration_ms("250ms"), 250);
}

TEST(RecordingFlags, ARefusalQuotesTheValue) {
  for (const char* duration : {"ten", "0s", "-1s", "1.2.3s", "5x", "s", "99999999999999h"}) {
    EXPECT_THAT(refusal({.duration = duration}), HasSubstr(duration + std::string("' is not a")));
  }
  EXPECT_THAT(refusal({.pids = {"gateway"}}), HasSubstr("not 'gateway'"));
  EXPECT_THAT(refusal({.frequency = "0"}), HasSubstr("not '0'"));
  EXPECT_THAT(refusal({.cpus = "3-1"}), HasSubstr("'3-1'"));
  EXPECT_THAT(refusal({.unwind = "agent"}), HasSubstr("host, board or both, not 'agent'"));
  EXPECT_THAT(refusal({.call_graph = "fp", .unwind = "board"}), HasSubstr("--call-graph fp"));
  EXPECT_THAT(refusal({.call_graph = "lbr"}), HasSubstr("not 'lbr'"));
  EXPECT_THAT(refusal({.call_graph = "dwarf,70000"}), HasSubstr("not '70000'"));
}

TEST(RecordingFlags, ThatContradictEachOtherAreRefused) {
  EXPECT_THAT(refusal({.pids = {"1"}, .name = "init"}), HasSubstr("choose one"));
  EXPECT_THAT(refusal({.frequency = "99", .period = "1000"}), HasSubstr("only one"));
  EXPECT_TRUE(parse_recording_flags({.whole_system = true, .command = {"true"}}).whole_system());
}

TEST(RecordingFile, KeepsEveryEarlierRecording) {
  const test::TempDir dir;
  for (const char* packet : {"first", "second", "third"}) {
    wire::RecordingFile(dir / "run.flame", false).append(packet);
  }
  EXPECT_EQ(test::read_file(dir / "run.flame.old"), wire::preamble() + "first");
  EXPECT_EQ(test::read_file(dir / "run.flame.old-2"), wire::preamble() + "second");
  EXPECT_EQ(test::read_file(dir / "run.flame"), wire::preamble() + "third");
}

TEST(RecordingFile, IsPrivateEvenWhereItReplacesAPublicFile) {
  const test::TempDir dir;
  test::write_file(dir / "run.flame", "earlier");
  EXPECT_EQ(wire::RecordingFile(dir / "run.flame", true).earlier_moved_to(), "");
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(dir / "run.flame").permissions(),
            perms::owner_read | perms::owner_write);
}

}  // namespace
}  // namespace flame::options
