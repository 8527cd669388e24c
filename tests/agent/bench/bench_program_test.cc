// The real agent running benchmarks: by itself, and for a host.

#include <gmock/gmock.h>

#include <csignal>

#include "tests/agent/support/fake_host.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

std::vector<wire::BenchRecord> read_records(const std::string& path) {
  wire::PacketSplitter splitter(path);
  splitter.feed(read_file(path));
  std::vector<wire::BenchRecord> records;
  while (const auto packet = splitter.next()) {
    EXPECT_TRUE(records.emplace_back().ParseFromString(std::string(packet->payload)));
  }
  return records;
}

class BenchCommand : public testing::Test {
 protected:
  RunResult quick(const std::string& probes, const std::string& agent = flameagent_path()) {
    return run({agent, "bench", "--quick", "--probes", probes, "-o", file});
  }

  // A copy of the agent with the first `text` in it replaced, as bad flash might.
  std::string damaged_agent(const std::string& text, const std::string& damaged) {
    std::string program = read_file(flameagent_path());
    write_file(directory / "agent", program.replace(program.find(text), text.size(), damaged));
    std::filesystem::permissions(directory / "agent", std::filesystem::perms::owner_all);
    return directory / "agent";
  }

  TempDir directory;
  std::string file = directory / "board.bench";
};

TEST_F(BenchCommand, PrintsAndSavesCheckedScoresWithTheirBuild) {
  const RunResult result = quick("dhrystone,coremark");
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, testing::ContainsRegex("dmips +[0-9.]+ DMIPS +[0-9.]+ /MHz +spread"));
  EXPECT_THAT(result.out, HasSubstr("independent implementations"));

  const auto records = read_records(file);
  EXPECT_THAT(records.at(0).header().flags(), HasSubstr("-O2"));
  EXPECT_TRUE(records.at(0).header().quick());
  EXPECT_TRUE(records.back().has_end() && !records.back().end().interrupted());
  std::vector<std::string> checks;
  for (const wire::BenchRecord& record : records) {
    for (const auto& check : record.result().checks()) {
      checks.push_back(check.name() + " " + check.value());
    }
  }
  EXPECT_THAT(checks, testing::IsSupersetOf({"record_1_int 17", "seedcrc e9f5", "crclist e714",
                                             "crcmatrix 1fd7", "crcstate 8e3a",
                                             "validation_crclist e3c1"}));
}

TEST_F(BenchCommand, ACorruptedCoremarkIsInvalidAndHasNoScore) {
  const RunResult result = quick("coremark", damaged_agent("5.500e+3", "5.500x+3"));
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.out, HasSubstr("INVALID"));
  EXPECT_THAT(result.out, testing::ContainsRegex("crcstate is ...., not 8e3a"));
  EXPECT_THAT(result.out, Not(HasSubstr("iterations_per_s")));
}

TEST_F(BenchCommand, ACorruptedDhrystoneIsInvalidAndHasNoScore) {
  const RunResult result = quick("dhrystone", damaged_agent("1'ST", "9'TH"));
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.out, HasSubstr("INVALID"));
  EXPECT_THAT(result.out, Not(HasSubstr("dmips")));
}

TEST_F(BenchCommand, AnUnknownProbeIsWrongUsageAndLeavesNoFile) {
  const RunResult result = quick("drystone");
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("'drystone'; the probes are dhrystone, coremark"));
  EXPECT_FALSE(std::filesystem::exists(file));
}

TEST_F(BenchCommand, CtrlCKeepsWhatFinished) {
  Process agent({flameagent_path(), "bench", "--quick", "-o", file});
  agent.wait_for_line("[2/");
  agent.signal(SIGINT);
  const RunResult result = agent.wait();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("dmips"));
  const auto records = read_records(file);
  EXPECT_EQ(records.at(1).result().probe(), "dhrystone");
  EXPECT_TRUE(records.back().end().interrupted());
}

void start_bench(FakeHost& host, const std::string& probe, bool quick) {
  wire::Request request;
  request.mutable_start_bench()->add_probes(probe);
  request.mutable_start_bench()->set_quick(quick);
  host.heard.replies.clear();
  host.heard.failure.clear();
  host.send(request);
}

wire::Reply await(FakeHost& host, const std::function<bool(const wire::Reply&)>& wanted) {
  const auto& replies = host.heard.replies;
  host.read_until([&] { return std::ranges::any_of(replies, wanted); });
  return *std::ranges::find_if(replies, wanted);
}

bool is_end(const wire::Reply& reply) {
  return reply.bench_record().has_end();
}

wire::Failure refusal(FakeHost& host, const std::string& probe) {
  start_bench(host, probe, true);
  return await(host, &wire::Reply::has_failure).failure();
}

TEST(StartBench, AnUnknownProbeIsRefusedWithThoseThatExist) {
  FakeHost host;
  const wire::Failure failure = refusal(host, "drystone");
  EXPECT_THAT(failure.text(), HasSubstr("dhrystone, coremark"));
  EXPECT_FALSE(failure.busy());
}

TEST(StartBench, TheBoardIsBusyForOthersButRecordsUntilAStopFreesIt) {
  FakeHost host;
  start_bench(host, "coremark", false);
  EXPECT_THAT(await(host, &wire::Reply::has_bench_progress).bench_progress().step(),
              HasSubstr("coremark on CPU"));
  {
    FakeHost other;
    EXPECT_TRUE(refusal(other, "dhrystone").busy());
  }
  EXPECT_TRUE(refusal(host, "dhrystone").busy());
  EXPECT_EQ(host.record({.command = {"echo", "hi"}}).command_output, "hi\n");
  host.stop();
  EXPECT_TRUE(await(host, is_end).bench_record().end().interrupted());

  start_bench(host, "dhrystone", true);
  EXPECT_FALSE(await(host, is_end).bench_record().end().interrupted());
  EXPECT_TRUE(await(host, &wire::Reply::has_bench_record).bench_record().has_header());
  EXPECT_THAT(host.heard.replies, Contains(testing::Truly([](const wire::Reply& reply) {
                return reply.bench_record().result().measurements_size() == 1;
              })));
}

TEST(StartBench, ALostLinkEndsTheProbe) {
  FakeHost host;
  start_bench(host, "coremark", false);
  await(host, &wire::Reply::has_bench_progress);
  const time_t start_s = std::time(nullptr);
  EXPECT_EQ(host.hang_up(), 0);
  EXPECT_LT(std::time(nullptr) - start_s, 8) << "the first run alone takes over 10 s";
}

}  // namespace
}  // namespace flame::test
