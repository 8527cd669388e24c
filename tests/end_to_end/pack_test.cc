#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "proto/recording.pb.h"
#include "tests/end_to_end/stand_alone.h"

namespace flame::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Pack = StandAlone;

std::vector<wire::Record> records_of(const std::string& file) {
  wire::PacketSplitter splitter("the file");
  splitter.feed(file);
  wire::DataPacketDecoder decoder;
  std::vector<wire::Record> records;
  while (const std::optional<wire::Packet> packet = splitter.next()) {
    wire::Batch batch;
    if (packet->kind != wire::PacketKind::kData) continue;
    EXPECT_TRUE(batch.ParseFromString(std::string(decoder.decode(*packet).value_or("?"))));
    records.insert(records.end(), batch.records().begin(), batch.records().end());
  }
  return records;
}

TEST_F(Pack, KeepsEveryViewAndNoRegistersStackMemoryMappingsOrBinaries) {
  record_on_board({"--off-cpu", "--embed-binaries", "--unwind", "both"});
  flamehost({"pack", "run.flame", "-s", "build", "-o", "packed.flame"});
  const std::string samples = exported("run.flame", {"-s", "build", "-f", "perf-script"});
  const std::string wall = exported("run.flame", {"-s", "build", "--view", "wall"});
  ASSERT_GT(FoldedStacks(wall).with(kInlined).total(), 0) << wall;
  leave_only_recordings();
  EXPECT_EQ(exported("packed.flame", {"-f", "perf-script"}), samples);
  EXPECT_EQ(exported("packed.flame", {"--view", "wall"}), wall);

  const auto holds_memory = [](const wire::Record& record) {
    const wire::Sample& sample = record.sample();
    return !sample.registers().empty() || !sample.stack().empty() ||
           sample.outer_stack_size() > 0 || sample.user_chain_size() > 0 ||
           sample.unwound_stack_size() > 0 || record.has_mapping() || record.has_binary_content();
  };
  EXPECT_GT(std::ranges::count_if(records_of(file("run.flame")), holds_memory), 100);
  EXPECT_EQ(std::ranges::count_if(records_of(file("packed.flame")), holds_memory), 0);
}

TEST_F(Pack, IsImprovedByLaterSymbolsAndCanBePackedAgain) {
  record_on_board({});
  const std::string named = exported("run.flame", {"-s", "build"});
  flamehost({"pack", "run.flame", "-o", "bare.flame"});
  shell("rm app libplugin.so");
  EXPECT_THAT(exported("bare.flame"), Not(HasSubstr("run_round")));
  EXPECT_EQ(exported("bare.flame", {"-s", "build"}), named);
  flamehost({"pack", "bare.flame", "-s", "build", "-o", "named.flame"});
  leave_only_recordings();
  EXPECT_EQ(exported("named.flame"), named);
}

TEST_F(Pack, SaysWhenStacksWillStayTruncated) {
  record_on_board({});
  leave_only_recordings();
  EXPECT_THAT(flamehost({"pack", "run.flame", "-o", "packed.flame"}).err,
              HasSubstr("so keep run.flame"));
  EXPECT_THAT(flamehost({"report", "packed.flame"}).err, HasSubstr("pack the original again"));
}

TEST_F(Pack, JoinsRecordingsInTheOrderOfTheirTimes) {
  record_on_board({"--off-cpu"}, "first.flame");
  connect({"--off-cpu"}, "second.flame");
  flamehost({"pack", "second.flame", "first.flame", "-s", "build", "-o", "both.flame"});
  for (const char* view : {"cpu", "wall"}) {
    FoldedStacks sum = folded("first.flame", {"-s", "build", "--view", view});
    sum.add(folded("second.flame", {"-s", "build", "--view", view}));
    const FoldedStacks both = folded("both.flame", {"--view", view});
    // Each end of a wait is rounded to a microsecond.
    const double room = std::string(view) == "cpu" ? 0 : 0.01 * static_cast<double>(sum.total());
    EXPECT_NEAR(both.total(), sum.total(), room) << view;
    EXPECT_NEAR(both.with(kInlined).total(), sum.with(kInlined).total(), room) << view;
  }
  const auto first = nlohmann::json::parse(flamehost({"report", "first.flame", "--json"}).out);
  const uint64_t first_us = first.at("origin").at("duration_ns").get<uint64_t>() / 1000 + 1;
  EXPECT_EQ(exported("both.flame", {"--time", "," + std::to_string(first_us) + "us"}),
            exported("first.flame", {"-s", "build"}));
}

TEST_F(Pack, RefusesWhatItCannotJoinAndLosesNoFile) {
  record_on_board({});
  record_on_board({"--off-cpu"}, "waits.flame");
  write_file(user.home() / "stacks.txt", "app;main 3\n");
  const std::string original = file("run.flame");
  const auto refusal = [&](Arguments arguments, int status) {
    arguments.insert(arguments.begin(), "pack");
    const RunResult result = user.flamehost(arguments);
    EXPECT_EQ(result.status, status) << result;
    EXPECT_FALSE(std::filesystem::exists(user.home() / "out.flame"));
    return result.err;
  };
  EXPECT_THAT(refusal({"run.flame", "run.flame", "-o", "out.flame"}, 1), HasSubstr("overlap"));
  EXPECT_THAT(refusal({"run.flame", "waits.flame", "-o", "out.flame"}, 1), HasSubstr("off-cpu"));
  EXPECT_THAT(refusal({"stacks.txt", "-o", "out.flame"}, 1), HasSubstr("export -f pprof"));
  EXPECT_THAT(refusal({"run.flame"}, 2), HasSubstr("-o OUT.flame"));
  EXPECT_THAT(refusal({"run.flame", "-o", "./run.flame"}, 2), HasSubstr("also an input"));
  flamehost({"pack", "waits.flame", "-o", "run.flame"});
  EXPECT_EQ(file("run.flame.old"), original);
}

TEST_F(Pack, SurvivesDamageToEitherCopyOfItsNames) {
  record_on_board({});
  flamehost({"pack", "run.flame", "-s", "build", "-o", "packed.flame"});
  leave_only_recordings();
  const std::string expected = exported("packed.flame");
  const std::string whole = file("packed.flame");
  std::string both = whole;
  for (const PacketPlace& copy : packets_of(whole, wire::PacketKind::kAnalysis)) {
    std::string one = whole;
    both[copy.end - 1] = one[copy.end - 1] ^= 1;
    write_file(user.home() / "damaged.flame", one);
    EXPECT_EQ(exported("damaged.flame"), expected);
  }
  write_file(user.home() / "damaged.flame", both);
  const RunResult result = flamehost({"export", "damaged.flame"});
  EXPECT_EQ(FoldedStacks(result.out).percent(kTruncated), 100);
  EXPECT_THAT(result.err, HasSubstr("names are damaged; copy the file again"));
}

}  // namespace
}  // namespace flame::test
