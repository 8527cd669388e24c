// bench and compare as a user types them.
#include <gmock/gmock.h>

#include <csignal>
#include <list>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/support/programs.h"

namespace flame::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr const char* kDhrystoneLog =
    "Dhrystone Benchmark, Version 2.1 (Language: C)\n"
    "Execution starts, 50000000 runs through Dhrystone\n"
    "Microseconds for one run through Dhrystone:    0.2\n"
    "Dhrystones per Second:                      4392500.0\n";  // 2500 DMIPS
constexpr const char* kCpuinfo =
    "processor : 0\nhart : 0\nisa : rv64imafdc\nmmu : sv39\ncpu-freq : 1.25Ghz\n";

class Scores : public testing::Test {
 protected:
  json boards(Arguments arguments) const {
    arguments.emplace_back("--json");
    const RunResult result = user.flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return json::parse(result.out).at("boards");
  }

  Workstation user;
};

TEST_F(Scores, CompareReadsBackWhatBenchMeasured) {
  const json measured =
      boards({"bench", "local", "--quick", "--probes", "dhrystone", "-o", "a.bench"});
  const json& result = measured.at(0).at("results").at(0);
  EXPECT_EQ(measured.at(0).at("clock").at("source"), "measured");
  EXPECT_EQ(result.at("valid"), true);
  EXPECT_GT(result.at("per_mhz"), 0);
  EXPECT_THAT(read_file(user.home() / "a.html"), HasSubstr("DMIPS"));
  EXPECT_EQ(boards({"compare", "a.bench"}), measured);

  const json overridden = boards({"compare", "a.bench", "--mhz", "1GHz"}).at(0);
  EXPECT_EQ(overridden.at("clock").at("source"), "user");
  EXPECT_NEAR(overridden.at("results").at(0).at("per_mhz"), result.at("value").get<double>() / 1000,
              0.01);

  write_file(user.home() / "c910.txt", kDhrystoneLog);
  const json mixed = boards({"compare", "a.bench", "c910.txt", "--mhz", "1000"});
  EXPECT_EQ(mixed.at(0).at("clock").at("source"), "measured");
  EXPECT_EQ(mixed.at(1).at("clock").at("source"), "user");
  EXPECT_THAT(user.flamehost({"report", "a.bench"}).err, HasSubstr("flamehost compare reads it"));
}

TEST_F(Scores, CtrlCKeepsWhatHasFinished) {
  Process bench({flamehost_path(), "bench", "local", "--quick", "--json", "--probes",
                 "dhrystone,coremark,stream,cache"},
                user.options());
  bench.wait_for_line(": coremark");
  bench.signal(SIGINT);
  const RunResult result = bench.wait();
  EXPECT_THAT(result.err, HasSubstr("was interrupted"));
  EXPECT_EQ(json::parse(result.out).at("boards").at(0).at("results").at(0).at("probe"),
            "dhrystone");
}

TEST_F(Scores, AnUnknownProbeIsRefusedWithThoseThatExist) {
  const RunResult result =
      user.flamehost({"bench", "local", "--probes", "drystone", "-o", "a.bench"});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("dhrystone"));
  EXPECT_FALSE(std::filesystem::exists(user.home() / "a.bench"));
}

TEST_F(Scores, ALogsClockIsTheUsersOrItsCpuinfosOrUnknown) {
  write_file(user.home() / "c910/dhrystone.txt", kDhrystoneLog);
  write_file(user.home() / "c910/cpuinfo.txt", kCpuinfo);
  write_file(user.home() / "pasted.txt", std::string(kCpuinfo) + kDhrystoneLog);
  const auto per_mhz = [&](const Arguments& arguments) {
    const json found = boards(arguments);
    EXPECT_EQ(found.size(), 1);
    return found.at(0).at("results").at(0).at("per_mhz");
  };
  EXPECT_EQ(per_mhz({"compare", "c910/dhrystone.txt"}), nullptr);
  EXPECT_EQ(per_mhz({"compare", "pasted.txt"}), 2);
  EXPECT_EQ(per_mhz({"compare", "pasted.txt", "--mhz", "1000"}), 2.5);
  EXPECT_EQ(per_mhz({"compare", "c910"}), 2);
  EXPECT_EQ(per_mhz({"compare", "c910/cpuinfo.txt", "c910/dhrystone.txt"}), 2);
}

TEST_F(Scores, SeveralBoardsAreNamedAsTheyWereTyped) {
  const json found = boards({"bench", "local", "local", "--quick", "--probes", "dhrystone"});
  EXPECT_THAT(found.at(1).at("name").get<std::string>(), testing::StartsWith("local"));
}

TEST_F(Scores, FailAboveExitsWith3AndNamesTheFigure) {
  std::string slower = kDhrystoneLog;
  slower.replace(slower.find("4392500"), 7, "3514000");
  write_file(user.home() / "old.txt", kDhrystoneLog);
  write_file(user.home() / "new.txt", slower);
  const auto compare = [&](const char* first, const char* second, const char* limit) {
    return user.flamehost({"compare", first, second, "--fail-above", limit});
  };
  const RunResult failed = compare("old.txt", "new.txt", "10");
  EXPECT_EQ(failed.status, 3);
  EXPECT_THAT(failed.err, HasSubstr("new: Dhrystone on 1 thread: 2,500 DMIPS to 2,000 DMIPS"));
  EXPECT_EQ(compare("old.txt", "new.txt", "25%").status, 0);
  EXPECT_EQ(compare("new.txt", "old.txt", "0").status, 0);
  EXPECT_EQ(compare("old.txt", "new.txt", "much").status, 2);
}

TEST_F(Scores, WhatTheAgentFindsBecomesAMarkOnTheFigure) {
  const json found = boards({"bench", "local", "--quick", "--probes", "memory,fileio,network",
                             "--memory-block-size", "1K", "--dir", "/dev/shm"});
  std::map<std::string, std::string> marks;
  for (const json& result : found.at(0).at("results")) {
    marks[result.at("metric")] = result.at("caveat").dump();
  }
  EXPECT_THAT(marks["mib_per_s"], HasSubstr("cache, not RAM"));
  EXPECT_THAT(marks["seq_read_mib_per_s"], HasSubstr("RAM, not storage"));
  EXPECT_THAT(marks["to_host_mbit_per_s"], HasSubstr("within one machine"));
}

// The first release would take these words, once they are in a note, for a mark.
TEST_F(Scores, ADirectorysNameIsNoMark) {
  const std::filesystem::path directory = user.home() / "writing was slow and is in RAM";
  std::filesystem::create_directory(directory);
  const auto caveat = [&](const std::string& place) {
    return boards({"bench", "local", "--quick", "--probes", "fileio", "--dir", place,
                   "--file-test-mode", "seqwr"})
        .at(0)
        .at("results")
        .at(0)
        .at("caveat");
  };
  EXPECT_EQ(caveat(directory), caveat(user.home().path()));
}

TEST_F(Scores, NowhereToWriteFailsOnlyARunThatAskedForStorage) {
  if (run({"unshare", "-rm", "true"}).status != 0) GTEST_SKIP() << "no mount namespaces here";
  const auto read_only = [&](const std::string& flag, const std::string& value) {
    constexpr const char* kScript = R"(mount --bind "$HOME" "$HOME"
        for d in /tmp /var/tmp; do mount --rbind $d $d; mount -o remount,bind,ro $d; done
        cd /tmp; exec "$@" -o "$HOME/a.bench")";
    return run({"unshare", "-rm", "sh", "-ec", kScript, "sh", flamehost_path(), "bench", "local",
                "--quick", flag, value},
               user.options());
  };
  const RunResult survey = read_only("--threads", "1");
  EXPECT_EQ(survey.status, 0) << survey;
  EXPECT_THAT(survey.out + survey.err, HasSubstr("fileio could not run"));
  EXPECT_EQ(read_only("--probes", "fileio").status, 1);
}

// Two agents on loopback. Each is a copy, since an agent's own file is its lock.
class TwoBoards : public Scores {
 protected:
  void SetUp() override {
    for (const std::string host : {"127.0.0.1", "127.0.0.2"}) {
      const std::string copy = user.home() / ("agent-" + host);
      std::filesystem::copy_file(flameagent_path(), copy);
      Process& agent = agents.emplace_back(Arguments{copy, "--listen", host + ":0"}, options);
      const std::string line = agent.wait_for_line("listening on ");
      names.push_back(line.substr(line.find(host)));
    }
  }

  Arguments bench(const std::string& probes) const {
    return {flamehost_path(), "bench", names[0], names[1], "--quick",
            "--probes",       probes,  "-o",     "a.bench"};
  }

  // Until both have a result, and work for seconds more.
  void await_first_results(Process& host) const {
    for (const std::string& name : names) host.wait_for_line(name + ": 2 of ");
  }

  void expect_both_kept(const std::string& warning_of_first) const {
    const json kept = boards({"compare", "a.bench"});
    ASSERT_EQ(kept.size(), 2);
    for (const size_t index : {0, 1}) {
      EXPECT_EQ(kept.at(index).at("name"), names[index]);
      EXPECT_EQ(kept.at(index).at("results").at(0).at("probe"), "dhrystone");
    }
    EXPECT_THAT(kept.at(0).at("warnings").dump(), HasSubstr(warning_of_first));
  }

  RunOptions options = user.options({.environment = {{"FLAME_TOKEN", "a-token-0123456789"}}});
  std::list<Process> agents;
  std::vector<std::string> names;
};

TEST_F(TwoBoards, OneCtrlCStopsBothAndKeepsWhatHasFinished) {
  Process host(bench("dhrystone,cache"), options);
  await_first_results(host);
  host.signal(SIGINT);
  EXPECT_EQ(host.wait().status, 0);
  expect_both_kept("was interrupted");
  EXPECT_THAT(boards({"compare", "a.bench"}).at(1).at("warnings").dump(), HasSubstr("interrupted"));
}

TEST_F(TwoBoards, AKilledHostLeavesTheResultsOfBoth) {
  Process host(bench("dhrystone,cache"), options);
  await_first_results(host);
  host.signal(SIGKILL);
  host.wait();
  expect_both_kept("broke off");
}

TEST_F(TwoBoards, OneThatIsLostDoesNotStopTheOther) {
  Process host(bench("dhrystone,cache"), options);
  await_first_results(host);
  agents.front().signal(SIGKILL);
  const RunResult result = host.wait();
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr(names[1] + ": done"));
  expect_both_kept("broke off");
}

TEST_F(TwoBoards, ThatShareOneLockRunOneAfterTheOther) {
  Process& twin = agents.emplace_back(
      Arguments{user.home() / "agent-127.0.0.1", "--listen", "127.0.0.2:0"}, options);
  const std::string line = twin.wait_for_line("listening on ");
  names[1] = line.substr(line.find("127.0.0.2"));
  const RunResult result = run(bench("dhrystone"), options);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, HasSubstr("is busy"));
  EXPECT_EQ(boards({"compare", "a.bench"}).size(), 2);
}

TEST_F(TwoBoards, TakeTurnsOnTheNetworkAndStillMakeOneRunEach) {
  const RunResult result = run(bench("dhrystone,network"), options);
  ASSERT_EQ(result.status, 0) << result;
  for (const std::string& name : names) {
    EXPECT_LT(result.err.find(name + ": waiting for its turn"),
              result.err.find(name + ": network"));
  }
  const json kept = boards({"compare", "a.bench"});
  ASSERT_EQ(kept.size(), 2);
  for (const json& board : kept) {
    EXPECT_EQ(board.at("rate_curves").size(), 3);
    EXPECT_THAT(board.at("warnings").dump(), testing::Not(HasSubstr("the run")));
  }
}

TEST_F(Scores, WritingAReportStillWarnsOfInvalidRunsAndDoubtfulCores) {
  write_file(user.home() / "log.txt", std::string(kCpuinfo) + "model name : T-HEAD C910\n" +
                                          kDhrystoneLog +
                                          "Dhrystone Benchmark, Version 2.1 (Language: C)\n"
                                          "Measured time too small to obtain meaningful results\n");
  const std::string warnings = user.flamehost({"compare", "log.txt", "-o", "a.html"}).err;
  EXPECT_THAT(warnings, HasSubstr("is invalid: too short"));
  EXPECT_THAT(warnings, HasSubstr("leaves the core in doubt (T-Head C906 or C910)"));
}

TEST_F(Scores, CompareRefusesWhatItCannotUse) {
  write_file(user.home() / "notes.txt", "nothing to see\n");
  write_file(user.home() / "log.txt", kDhrystoneLog);
  EXPECT_THAT(user.flamehost({"compare", "notes.txt"}).err, HasSubstr("has no benchmark results"));
  EXPECT_EQ(user.flamehost({"compare", "log.txt", "--mhz", "1.2"}).status, 2);
  EXPECT_EQ(user.flamehost({"compare", "log.txt", "-o", "log.txt"}).status, 2);
  EXPECT_EQ(read_file(user.home() / "log.txt"), kDhrystoneLog);
}

}  // namespace
}  // namespace flame::test
