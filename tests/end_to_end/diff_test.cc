#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class DiffCommand : public testing::Test {
 protected:
  DiffCommand() {
    put("old", "main;parse 600\nmain;gone 400\n");
    put("new", "main;parse.isra.0 1240\nmain;fresh 760\n");
  }

  void put(std::string_view name, std::string_view text) { write_file(user.home() / name, text); }

  RunResult diff(Arguments more = {}) const {
    more.insert(more.begin(), {"diff", "old", "new"});
    return user.flamehost(more);
  }

  Workstation user;
};

TEST_F(DiffCommand, PrintsATableOfTheLargestChanges) {
  const RunResult result = diff({"--limit", "3"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out,
              testing::StartsWith("Shrank beyond noise: gone, from 40.00% to 0.00% (-40.00).\n"
                                  "Grew beyond noise: fresh, from 0.00% to 38.00% (+38.00).\n"));
  EXPECT_THAT(result.out, testing::EndsWith(R"(
------ total -------   ------- self -------
before  after change   before  after change   status   function
40.00%  0.00% -40.00   40.00%  0.00% -40.00   removed  gone
 0.00% 38.00% +38.00    0.00% 38.00% +38.00   added    fresh
60.00% 62.00% ~+2.00   60.00% 62.00% ~+2.00   noise    parse
... and 1 more; --limit 0 shows all
)"));
  EXPECT_THAT(diff({"--by", "stack"}).out, HasSubstr("removed  main;gone\n"));
}

TEST_F(DiffCommand, KeepsSharesInTheJsonBesideAbsoluteFigures) {
  const RunResult result = user.flamehost({"diff", "-", "new", "--json", "--absolute"},
                                          {.input = read_file(user.home() / "old")});
  ASSERT_EQ(result.status, 0) << result;
  const auto parse = nlohmann::json::parse(result.out)["functions"][2];
  EXPECT_EQ(parse["name"], "parse");
  EXPECT_EQ(parse["before"], 60);
  EXPECT_EQ(parse["after"], 62);
  EXPECT_EQ(parse["change"], 2);
  EXPECT_EQ(parse["status"], "changed");
  EXPECT_EQ(parse["absolute_change"], 640);
  EXPECT_EQ(parse["within_noise"], false);
}

TEST_F(DiffCommand, WritesACsvWhoseNamesStayText) {
  put("new", "=1+1 1\n处理,\"x\" 1\n");
  ASSERT_EQ(diff({"-o", "d.CSV"}).status, 0);
  const std::string csv = read_file(user.home() / "d.CSV");
  EXPECT_THAT(csv, testing::StartsWith("\xef\xbb\xbfname,before,after,change,status,"));
  EXPECT_THAT(csv, HasSubstr("\r\n\"'=1+1\",0,50,50,\"added\","));
  EXPECT_THAT(csv, HasSubstr("\r\n\"处理,\"\"x\"\"\",0,50,50,"));
  EXPECT_THAT(csv, HasSubstr("\r\n\"gone\",40,0,-40,\"removed\",true,"));
}

TEST_F(DiffCommand, FailsAboveALimitAfterWritingItsOutput) {
  EXPECT_EQ(diff({"--fail-above", "38"}).status, 0) << "a fall of 40 and a rise of 38 pass";
  const RunResult result = diff({"--fail-above", "1.5", "-o", "d.svg"});
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.err, HasSubstr("fresh: 0.00% to 38.00% (+38.00)\n"));
  EXPECT_THAT(result.err, Not(HasSubstr("parse"))) << "its 2 points are noise";
  EXPECT_THAT(result.out, HasSubstr("Grew beyond noise: fresh"));
  EXPECT_THAT(result.err, Not(HasSubstr("gone")));
  EXPECT_THAT(read_file(user.home() / "d.svg"), HasSubstr("fresh"));
}

TEST_F(DiffCommand, PassesNoiseAndSaysSo) {
  put("old", "main;parse 100\n");
  put("new", "main;parse 96\nmain;rare 4\n");
  const RunResult result = diff({"--fail-above", "0.5", "-o", "d.svg"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, testing::StartsWith("No function's share changed beyond noise.\n"));
  EXPECT_THAT(result.err, HasSubstr("but within noise, so --fail-above passes"));
  const std::string svg = read_file(user.home() / "d.svg");
  EXPECT_THAT(svg, testing::ContainsRegex("<g class=\"noise\"[^>]*data-names=\"rare&#10;rare\""));
}

TEST_F(DiffCommand, TakesSeveralRunsForEachSide) {
  put("old", "main;f 3000\nmain;g 7000\n");
  put("old2", "main;f 5000\nmain;g 5000\n");
  put("new", "main;f 4000\nmain;g 6000\n");
  put("new2", "main;f 6000\nmain;g 4000\n");
  EXPECT_EQ(diff({"--fail-above", "1"}).status, 3);
  const RunResult result = user.flamehost({"diff", "--before", "old", "old2", "--after", "new",
                                           "--after", "new2", "--fail-above", "1", "--json"});
  ASSERT_EQ(result.status, 0) << result;
  const auto json = nlohmann::json::parse(result.out);
  EXPECT_EQ(json["after"]["runs"], 2);
  EXPECT_EQ(json["functions"][0]["change"], 10);
  EXPECT_TRUE(json["verdict"]["changes"].empty());
  EXPECT_THAT(diff({"new2"}).err, HasSubstr("--before INPUT... --after INPUT..."));
  EXPECT_EQ(user.flamehost({"diff", "--before", "old", "./old", "--after", "new"}).status, 2);
  EXPECT_EQ(user.flamehost({"diff", "--before", "old", "old2"}).status, 2);
}

TEST_F(DiffCommand, LimitsTheTotalOfFoldedTextOnlyIfItIsSaidToBeTheSameWork) {
  const RunResult result = diff({"--fail-slower", "50"});
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("add --absolute if both sides cover the same work"));
  EXPECT_EQ(diff({"--fail-slower", "50", "--fail-above", "1"}).status, 3);
  EXPECT_EQ(diff({"--fail-slower", "99%", "--absolute"}).status, 3);
  EXPECT_EQ(diff({"--fail-slower", "100", "--absolute"}).status, 0);
  EXPECT_EQ(diff({"--fail-slower", "-1"}).status, 2);
}

TEST_F(DiffCommand, ComparesFoldedTextOfWhichOnlySomeHasAFraction) {
  put("old", "main;f 10.0\nmain;g 10.0\n");
  put("new", "main;f 10.0\nmain;g 20.5\n");
  put("new2", "main;f 10.0\nmain;g 19.0\n");
  EXPECT_THAT(diff().err, Not(HasSubstr("different things")));
  EXPECT_THAT(diff({"--absolute"}).out, HasSubstr("rose by 52.5%"));
  EXPECT_EQ(user.flamehost({"diff", "--before", "old", "--after", "new", "new2"}).status, 0);
}

TEST_F(DiffCommand, KnowsTheTotalCostOfAWholeCommandOnly) {
  const auto record = [&](const std::string& name, const std::string& script,
                          Arguments flags = {}) {
    flags.insert(flags.begin(), {flameagent_path(), "record", "-o", name});
    flags.insert(flags.end(), {"--", "sh", "-c", script});
    const RunResult result = run(flags, user.options());
    EXPECT_EQ(result.status, 0) << result;
  };
  const auto counting_to = [](const std::string& count) {
    return "i=0; while [ $i -lt " + count + " ]; do i=$((i+1)); done";
  };
  record("short.flame", counting_to("40000"), {"-F", "999"});
  record("long.flame", counting_to("400000"));
  record("cut.flame", "while :; do :; done", {"-d", "1s"});
  const auto gate = [&](const char* before, const char* after) {
    return user.flamehost({"diff", before, after, "--fail-slower", "100"});
  };
  const RunResult slower = gate("short.flame", "long.flame");
  EXPECT_EQ(slower.status, 3) << slower;
  EXPECT_THAT(slower.out, HasSubstr("The total CPU time rose by"));
  EXPECT_EQ(gate("long.flame", "short.flame").status, 0);
  const RunResult cut = gate("long.flame", "cut.flame");
  EXPECT_EQ(cut.status, 1) << cut;
  EXPECT_THAT(cut.err, HasSubstr("cut.flame only a stretch of time"));
}

TEST_F(DiffCommand, LimitsTheBytesOfAHeap) {
  const auto heap_of = [](const std::string& bytes) {
    return "# ========\n# weight unit : bytes\n# ========\n#\napp 1/1 1.000000: " + bytes +
           " leaks: \n\t10 leak (/bin/app)\n\n";
  };
  EXPECT_EQ(diff({"--fail-above", "1KiB"}).status, 2) << "these are not heaps";
  put("old", heap_of("10240"));
  put("new", heap_of("20480"));
  EXPECT_EQ(diff({"--fail-above", "10KiB"}).status, 0);
  EXPECT_EQ(diff({"--fail-above", "100"}).status, 0);
  EXPECT_EQ(diff({"--fail-above", "99"}).status, 3);
  const RunResult result = diff({"--view", "leaks", "--fail-above", "9KiB"});
  EXPECT_EQ(result.status, 3) << result;
  EXPECT_THAT(result.err, HasSubstr("leak: 10,240 to 20,480 (+10,240)\n"));
}

TEST_F(DiffCommand, SaysWhoseEachWarningIs) {
  put("old", "app;[truncated];f 1\napp;main 1\n");
  EXPECT_THAT(diff().err, HasSubstr("warning: Before: 50.0% of stacks are truncated"));
  const RunResult same = user.flamehost({"diff", "old", "old"});
  EXPECT_THAT(same.err, HasSubstr("warning: Both: 50.0% of stacks are truncated"));
  EXPECT_THAT(same.err, Not(HasSubstr("After")));
}

TEST_F(DiffCommand, FiltersBothSidesByTheNameThatItShows) {
  const RunResult result = diff({"--ignore", "^parse$", "--json"});
  ASSERT_EQ(result.status, 0) << result;
  const auto json = nlohmann::json::parse(result.out);
  EXPECT_EQ(json["before"]["total"], 400);
  EXPECT_EQ(json["after"]["total"], 760);
}

TEST_F(DiffCommand, SaysWhenItsOutputIsNotWhatWasAskedFor) {
  EXPECT_THAT(diff({"-o", "d.xlsx"}).err, HasSubstr("d.xlsx (a text table"));
  EXPECT_THAT(diff({"-o", "d.svg", "--by", "stack"}).err, HasSubstr("not to d.svg"));
  EXPECT_EQ(diff({"-o", "d.csv", "--by", "stack"}).err, "Diff: d.csv\n");
}

TEST_F(DiffCommand, SaysWhenItTakesFirstFramesForThreads) {
  put("old", "sha-1;f 5\n");
  put("new", "sha-256;f 5\n");
  EXPECT_THAT(diff().err, HasSubstr("as sha-1 into sha-*"));
}

TEST_F(DiffCommand, RefusesWrongUsage) {
  for (const char* points : {"", "-1", "nan", "inf", "2%", "1,5"}) {
    EXPECT_EQ(diff({"--fail-above", points}).status, 2) << points;
  }
  EXPECT_EQ(diff({"--by", "file"}).status, 2);
  EXPECT_EQ(diff({"-o", "old"}).status, 2);
  EXPECT_EQ(user.flamehost({"diff", "-", "-"}).status, 2);
}

TEST_F(DiffCommand, NamesAnEmptySide) {
  for (const char* text : {"", "main;parse 0\n"}) {
    put("new", text);
    const RunResult result = diff({"--json", "--fail-above", "1"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("new "));
    EXPECT_EQ(result.out, "");
  }
}

}  // namespace
}  // namespace flame::test
