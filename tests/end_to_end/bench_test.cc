// bench and compare as a user types them.
#include <gmock/gmock.h>

#include <csignal>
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
  EXPECT_NE(result.status, 0);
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
