#include "host/scores/views/score_report.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "common/base/error.h"
#include "host/scores/views/regressions.h"
#include "proto/bench.pb.h"
#include "tests/host/scores/views/sample_boards.h"

namespace flame::host::scores::views {
namespace {

using namespace samples;
using enum ScoreFormat;
using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string report(const std::vector<BoardScores>& boards, ScoreFormat format = kFullTable) {
  std::ostringstream out;
  write_score_report(out, boards, format);
  return out.str();
}

json json_of(const BoardScores& board) {
  return json::parse(report({board}, kJson)).at("boards").at(0);
}

json result_of(const BoardScores& board, const std::string& metric, int threads = 1) {
  const json results = json_of(board).at("results");
  for (const json& result : results) {
    if (result.at("metric") == metric && result.at("threads") == threads) return result;
  }
  throw std::out_of_range(metric);
}

TEST(ScoreReport, ShowsTheArithmetic) {
  const std::string text = report({logged_board(), probed_board("a")});
  EXPECT_THAT(text, HasSubstr("7,020 DMIPS / 1,200 MHz = 5.85 DMIPS/MHz"));
  EXPECT_THAT(text, HasSubstr("2,500 MB/s / 1,000 MHz = 2.5 bytes/cycle"));
  EXPECT_THAT(text, HasSubstr("150 ns x 1,000 MHz = 150 cycles"));
}

TEST(ScoreReport, InATerminalLeadsWithTheUsersOwnResults) {
  const std::string text = report({probed_board("mine")}, kTable);
  EXPECT_THAT(text, ContainsRegex("^Headline figures\n +mine\n.*Verdict on mine"));
  EXPECT_THAT(text, HasSubstr("https://github.com/EntityFX/anybench\n"));
}

TEST(ScoreReport, SaysWhatIsDoubtfulInTheDescription) {
  BoardScores board = probed_board("a");
  board.description->hypervisor = "a flag";
  board.description->clusters = {
      {.caches = {{.level = 2, .size_bytes = 1024, .source = "cpuinfo"}}, .core_doubt = "Unsure."}};
  const std::string text = report({board});
  EXPECT_THAT(text, HasSubstr("L2 1 KiB (claimed by cpuinfo)"));
  EXPECT_THAT(text, ContainsRegex("Note +Unsure"));
  EXPECT_THAT(text, ContainsRegex("Virtual machine +a flag"));
}

TEST(ScoreReport, ShowsClaimsBesideMeasurements) {
  const std::string text = report({probed_board("a")});
  EXPECT_THAT(text, ContainsRegex("1,000 MHz +1,400 MHz \\(claimed by cpufreq\\)"));
  EXPECT_THAT(text, ContainsRegex("L2 size +CPU 0 +768 KiB +1 MiB"));
}

TEST(ScoreReport, GivesOnlyCoreBoundScoresPerMhz) {
  const BoardScores board = probed_board("a", 500);
  EXPECT_EQ(json_of(board).at("clock"), (json{{"mhz", 500}, {"source", "measured"}}));
  EXPECT_EQ(result_of(board, "dmips").at("per_mhz"), 4);
  EXPECT_EQ(result_of(board, "iterations_per_s").at("checks"), (json{{"seedcrc", "e9f5"}}));
  EXPECT_EQ(result_of(board, "triad").at("per_mhz"), nullptr);
  EXPECT_EQ(result_of(board, "triad").at("bytes_per_cycle"), 5);
  EXPECT_EQ(result_of(board, "l2_ns").at("per_mhz"), nullptr);
  EXPECT_EQ(result_of(board, "l2_ns").at("cycles"), 10);
}

TEST(ScoreReport, PrefersAScoresOwnClock) {
  BoardScores board = probed_board("a");
  board.scores[0].clock = CpuClock{250};
  EXPECT_EQ(result_of(board, "dmips").at("per_mhz"), 8);
}

TEST(ScoreReport, WithoutAClockGivesRawScoresAndSaysWhatIsMissing) {
  BoardScores board = logged_board();
  board.clock.reset();
  EXPECT_EQ(json_of(board).at("clock").at("mhz"), nullptr);
  EXPECT_EQ(result_of(board, "dmips").at("value"), 7020);
  EXPECT_EQ(result_of(board, "dmips").at("per_mhz"), nullptr);
  for (const ScoreFormat format : {kTable, kJson, kCsv, kMarkdown, kHtml}) {
    EXPECT_THAT(report({board}, format), HasSubstr("--mhz N"));
    EXPECT_THAT(report({board}, format), Not(HasSubstr("DMIPS/MHz")));
  }
}

TEST(ScoreReport, NeverShowsAnInvalidResultAsAScore) {
  const json result = result_of(logged_board(), "mwips");
  EXPECT_EQ(result.at("valid"), false);
  EXPECT_EQ(result.at("value"), nullptr);
  EXPECT_EQ(result.at("per_mhz"), nullptr);
  for (const ScoreFormat format : {kTable, kJson, kCsv, kMarkdown, kHtml}) {
    const std::string text = report({logged_board(), logged_board()}, format);
    EXPECT_THAT(text, HasSubstr("the run was too short"));
    EXPECT_THAT(text, Not(ContainsRegex("98,?765")));
  }
}

TEST(ScoreReport, TakesANonFiniteResultAsInvalid) {
  BoardScores board = probed_board("a");
  board.scores[0].value = INFINITY;
  EXPECT_EQ(result_of(board, "dmips").at("valid"), false);
  EXPECT_EQ(result_of(board, "dmips", 4).at("scaling"), nullptr);
}

TEST(ScoreReport, ShowsAnUnknownMetricRaw) {
  BoardScores board = probed_board("a");
  board.scores.push_back(own_score("later", "zips", 42, "zips/s"));
  EXPECT_THAT(report({board}), ContainsRegex("later zips +CPU 0 +42 zips/s +1.2%"));
  EXPECT_EQ(result_of(board, "zips").at("per_mhz"), nullptr);
}

TEST(ScoreReport, RanksByScorePerMhzAmongPublishedFigures) {
  const std::string text = report({probed_board("fast", 4000, 2), probed_board("able", 100)});
  EXPECT_THAT(text, ContainsRegex(" 1  able: CPU 0 +20 "));
  EXPECT_THAT(text, ContainsRegex(" 2  Cortex-A76 +8.22  "));
  EXPECT_THAT(text, ContainsRegex(" 9  fast: CPU 0 +1 "));
  EXPECT_THAT(report({logged_board()}, kMarkdown),
              HasSubstr("https://github.com/EntityFX/anybench/"));
}

TEST(ScoreReport, GivesAllCoreScoresScalingAndNoRank) {
  EXPECT_EQ(result_of(probed_board("a"), "dmips", 4).at("scaling"), 3.9);
  EXPECT_THAT(report({probed_board("a")}), HasSubstr("3.90x"));
  EXPECT_THAT(report({probed_board("a")}), Not(HasSubstr("a: all 4 cores")));
}

TEST(ScoreReport, MarksAnEmulatorAndGivesItNoRank) {
  const std::string text = report({emulated_board(), probed_board("a")});
  EXPECT_THAT(text, HasSubstr("-  virt (emulator, quick run): CPU 0"));
  EXPECT_THAT(text, HasSubstr("Emulators are not ranked"));
  EXPECT_THAT(text, ContainsRegex("Run +emulator, quick run\n"));
  EXPECT_THAT(text.substr(text.find("Verdict on")), Not(ContainsRegex("virt( [^(]|[^ ])")));
  EXPECT_EQ(json_of(emulated_board()).at("emulated"), true);
  EXPECT_EQ(json_of(emulated_board()).at("quick"), true);
}

TEST(ScoreReport, CallsOnlyTheReferenceProgramsResultCoreMark) {
  EXPECT_EQ(result_of(logged_board(), "iterations_per_s").at("title"), "CoreMark");
  EXPECT_EQ(result_of(probed_board("a"), "iterations_per_s").at("title"), "List/matrix/state");
  EXPECT_THAT(report({probed_board("a")}), HasSubstr("not a CoreMark score"));
  EXPECT_THAT(report({probed_board("a")}), Not(HasSubstr("CoreMark/MHz")));
  EXPECT_THAT(report({logged_board()}), HasSubstr("6.948 CoreMark/MHz"));
}

TEST(ScoreReport, PointsOutDifferentBuilds) {
  std::vector boards(2, BoardScores{.name = "a", .clock = CpuClock{1000}});
  for (BoardScores& board : boards) {
    board.scores = {own_score("linpack", "kflops", 5000, "KFLOPS")};
    board.scores[0].parameters = {{"order", "100"}};
  }
  EXPECT_THAT(report(boards), Not(HasSubstr("differ")));
  boards[1].scores[0].flags = "-O3";
  EXPECT_THAT(report(boards), HasSubstr("Compilers or flags differ"));
  EXPECT_THAT(report(boards, kFullTable), HasSubstr("B: GCC 12.2 -O3"));
  for (BoardScores& board : boards) board.clock.reset();
  EXPECT_THAT(report(boards), HasSubstr("Compilers or flags differ for linpack"));
}

TEST(ScoreReport, PutsBoardsSideBySide) {
  const std::string text = report({probed_board("a"), logged_board()}, kMarkdown);
  EXPECT_THAT(text, ContainsRegex("Dhrystone +\\| one +\\| +2,000 DMIPS \\(2/MHz\\) \\| +"
                                  "7,020 DMIPS \\(5.85/MHz\\) \\| +.\\+251.0% better \\|"));
  EXPECT_THAT(text, Not(ContainsRegex("Whetstone +\\| one")));
  EXPECT_THAT(report({probed_board("a"), logged_board(), logged_board()}, kMarkdown),
              ContainsRegex("Whetstone +\\| one +\\| +- \\| +invalid \\|"));
}

TEST(ScoreReport, WritesCsvThatASpreadsheetOpensAsText) {
  EXPECT_THAT(report({logged_board()}, kCsv), testing::StartsWith("\xef\xbb\xbf"
                                                                  "board,probe,metric,"));
  EXPECT_THAT(
      report({logged_board()}, kCsv),
      HasSubstr("\r\n\"logs\",\"dhrystone\",\"dmips\",1,,7020,\"DMIPS\",1200,\"user\",5.85,"));
  for (const std::string start : {"=", "+", "-", "@", " ="}) {
    const std::string csv = report({board_saying(start + "SUM(\"1\",2)")}, kCsv);
    EXPECT_THAT(csv, HasSubstr("\"'" + start + "SUM(\"\"1\"\",2)\","));
    EXPECT_THAT(csv, Not(HasSubstr("\"" + start + "SUM")));
  }
}

TEST(ScoreReport, KeepsNamesAsText) {
  const std::vector boards(2, board_saying("\x1b[2J\n<img>|[a](http://b)"));
  for (const ScoreFormat format : {kTable, kJson, kCsv, kMarkdown, kHtml}) {
    EXPECT_THAT(report(boards, format), Not(ContainsRegex("\x1b|2J\n")));
  }
  EXPECT_THAT(report(boards, kHtml), Not(HasSubstr("<img")));
  EXPECT_THAT(report(boards, kMarkdown), HasSubstr(R"(\<img\>\|\[a\](http:\//b))"));
  EXPECT_THAT(report(boards, kMarkdown), Not(HasSubstr("<img>")));
}

TEST(ScoreReport, DrawsOnlyACurvesSoundPoints) {
  BoardScores board = probed_board("a");
  board.curves = {{"CPU 0", {}, {0, 1024, 2048, 4096, INFINITY, 8192}, {1, 2, NAN, 2, 3}}, {}};
  const std::string page = report({board}, kHtml);
  EXPECT_THAT(page, ContainsRegex("<polyline points=\"[0-9.,]+ [0-9.,]+ \""));
}

TEST(ScoreReport, MarksAClaimedLevelThatWasNotFound) {
  BoardScores board = probed_board("a");
  board.description->clusters[0].caches.push_back({3, "unified", 8 << 20});
  EXPECT_THAT(report({board}, kHtml),
              ContainsRegex("<text class=\"claimed\"[^>]*>L3<.*claimed: .*L3 8 MiB"));
}

TEST(ScoreReport, SaysSoWhenABoardHasNoResults) {
  for (const ScoreFormat format : {kTable, kMarkdown, kHtml}) {
    EXPECT_THAT(report({{.name = "a"}, {.name = "b"}}, format), HasSubstr("No results."));
  }
  EXPECT_EQ(json_of({.name = "a"}).at("results"), json::array());
}

Score& score_of(BoardScores& board, const std::string& metric) {
  return *std::ranges::find(board.scores, metric, &Score::metric);
}

json verdict_on_last(const std::vector<BoardScores>& boards) {
  return json::parse(report(boards, kJson)).at("boards").back().at("verdict");
}

TEST(Verdict, SaysWhatWasMeasuredAndNothingElse) {
  EXPECT_EQ(verdict_on_last({surveyed_board("a")}), json::parse(R"json({
    "Board": "Example board, 4 x Cortex-A53, 2 GiB of memory. The clock is 1,000 MHz (measured).",
    "Processor": "Clock for clock, one core's integer work (3.1 per MHz) is above the T-Head C906 (2.2) and below the SiFive U74 (3.4), by published figures. One core gives 2 DMIPS/MHz in integer work. 4 threads do 3.9 times the work of one.",
    "Memory": "It moves up to 4,100 MB/s and answers in 150 ns.",
    "Storage": "Whole files are read at 80 MiB/s and written at 20 MiB/s.",
    "Network": "The link carries 940 Mbit/s to the host."})json"));
  EXPECT_EQ(verdict_on_last({{.name = "a"}}), (json{{"Board", "The clock is unknown."}}));
}

TEST(Verdict, SetsBoardsAgainstEachOtherButNoEmulatorAmongPublishedCores) {
  EXPECT_THAT(
      verdict_on_last({probed_board("a"), probed_board("b", 2000, 3)})
          .at("Compared")
          .get<std::string>(),
      HasSubstr("Against a, one core is 3.00 times as fast in integer work (1.50 per MHz)"));
  const std::string emulated = verdict_on_last({probed_board("a"), emulated_board()}).dump();
  EXPECT_THAT(emulated, ContainsRegex("This is an emulator.*quick run"));
  EXPECT_THAT(emulated, Not(HasSubstr("published")));
  EXPECT_THAT(verdict_on_last({logged_board()}).dump(), HasSubstr("no valid result for whetstone"));
}

TEST(Verdict, DoesNotPlaceATunedBuildAmongPlainOnes) {
  BoardScores board = logged_board();
  EXPECT_THAT(verdict_on_last({board}).dump(), Not(HasSubstr("published")));
  score_of(board, "iterations_per_s").flags = "-O2 -lrt";
  EXPECT_THAT(verdict_on_last({board}).dump(), HasSubstr("published"));
}

TEST(Verdict, MakesNoRatioOfAnApproximateIndexAndATrueOne) {
  BoardScores log = logged_board();
  log.scores.push_back({"nbench", "integer_index", 70, "index"});
  // The geometric mean of Dhrystone's 3.51 and CoreMark's 2.69.
  EXPECT_THAT(verdict_on_last({surveyed_board("a"), log}).dump(), HasSubstr("3.07 times as fast"));
}

TEST(Verdict, MarksALogsWhetstoneAndPrefersAGoodLogToABadOne) {
  BoardScores log = logged_board();
  log.scores.push_back({"whetstone", "mwips", 4800, "MWIPS"});
  const std::string verdict = verdict_on_last({probed_board("a"), log}).dump();
  EXPECT_THAT(verdict, HasSubstr("4 MWIPS/MHz in floating-point work (may have lost modules)"));
  EXPECT_THAT(verdict, HasSubstr("1.56 times as fast in memory"));
  EXPECT_THAT(verdict, Not(HasSubstr("no valid result")));
  EXPECT_THAT(report({log}, kHtml), Not(HasSubstr("<b>invalid</b>")));
}

TEST(Survey, CaveatsStandBesideTheirFiguresInEveryFormat) {
  BoardScores board = surveyed_board("a");
  score_of(board, "seq_write_mib_per_s").caveat = wire::CAVEAT_RAM_NOT_STORAGE;
  score_of(board, "seq_read_mib_per_s").caveat = wire::CAVEAT_PAGE_CACHE;
  for (const ScoreFormat format : {kTable, kMarkdown, kHtml}) {
    const std::string text = report({board}, format);
    EXPECT_THAT(text, HasSubstr("20 MiB/s (RAM, not storage)"));
    EXPECT_THAT(text, HasSubstr("80 MiB/s (from the page cache)"));
    EXPECT_THAT(text, HasSubstr("index/MHz (approximate)"));
  }
  EXPECT_THAT(report({board}, kCsv), HasSubstr(R"("Storage","in RAM","RAM, not storage")"));
  EXPECT_EQ(result_of(board, "integer_index").at("approximate"), true);
  EXPECT_EQ(result_of(board, "seq_read_mib_per_s").at("per_mhz"), nullptr);
  EXPECT_EQ(result_of(board, "to_host_mbit_per_s").at("per_mhz"), nullptr);
  EXPECT_EQ(json_of(board).at("rate_curves").at(0).at("values"), (json{1000, 500, 1000}));
}

TEST(Survey, ATerminalFoldsDetailsAndGivesARunsLatenciesOneRow) {
  EXPECT_THAT(report({surveyed_board("a")}, kTable), Not(HasSubstr("Huffman")));
  EXPECT_THAT(report({surveyed_board("a")}, kFullTable), HasSubstr("Huffman"));
  EXPECT_THAT(report({surveyed_board("a")}, kTable), ContainsRegex("primes +CPU 0 +2.5 ms +9 ms"));
}

TEST(Survey, OnlyTheSameWorkLinesUp) {
  const BoardScores log{.name = "log",
                        .clock = CpuClock{1000},
                        .scores = {{.probe = "linpack",
                                    .metric = "kflops",
                                    .value = 300'000,
                                    .unit = "KFLOPS",
                                    .parameters = {{"order", "200"}}},
                                   {.probe = "primes",
                                    .metric = "events_per_s",
                                    .value = 100,
                                    .unit = "events/s",
                                    .parameters = {{"limit", "20000"}}}}};
  const std::vector boards{surveyed_board("a"), log};
  const json results = json::parse(report(boards, kJson)).at("boards").at(1).at("results");
  EXPECT_EQ(results.at(0).at("metric"), "kflops");
  EXPECT_EQ(results.at(0).at("change").at("percent"), 100);
  EXPECT_EQ(results.at(1).at("change"), nullptr);
  const std::string text = report(boards, kFullTable);
  EXPECT_THAT(text, HasSubstr("Linpack, order 200, per MHz"));
  EXPECT_THAT(text, Not(ContainsRegex("(order 100|Primes), per MHz")));
  EXPECT_THAT(text, Not(ContainsRegex("Primes[^\n]* one ")));
  EXPECT_THAT(text, ContainsRegex("different work in [a-z, ]*primes"));
}

TEST(Changes, AreMarkedOnlyBeyondBothSpreads) {
  const auto against = [](double speed) {
    return report({probed_board("a"), probed_board("b", 1000, speed)});
  };
  EXPECT_THAT(against(1.02), HasSubstr("+2.0% ~"));
  EXPECT_THAT(against(1.03), HasSubstr("+3.0% better"));
  EXPECT_THAT(against(0.5), HasSubstr("-50.0% worse"));
  // The latencies have no spread.
  EXPECT_THAT(against(1.03), HasSubstr("-2.9% ?"));
  EXPECT_THAT(against(0.5), HasSubstr("+100.0% worse"));
}

class FailAbove : public testing::Test {
 protected:
  std::vector<std::string> failures(const RegressionLimit& limit = {5}) {
    after.input = 1;
    return find_regressions({surveyed_board("a"), after}, limit).failures;
  }

  BoardScores after = surveyed_board("b");
};

TEST_F(FailAbove, NamesWhatIsWorseInEitherDirection) {
  score_of(after, "dmips").value = 1800;
  score_of(after, "memory_ns").value = 180;
  score_of(after, "copy").value *= 2;
  score_of(after, "l1_ns").value /= 2;
  EXPECT_THAT(failures(),
              testing::ElementsAre(
                  "b: Dhrystone on CPU 0: 2,000 DMIPS to 1,800 DMIPS (-10.0%, spread 2.3%)",
                  HasSubstr("150 ns to 180 ns (+20.0%, spread unknown")));
  EXPECT_THAT(failures({25}), testing::IsEmpty());
}

TEST_F(FailAbove, PassesNoiseAndMaxima) {
  score_of(after, "dmips").value = 1800;
  score_of(after, "dmips").spread = 0.2;
  score_of(after, "latency_max_ms").value *= 10;
  EXPECT_THAT(failures(), testing::IsEmpty());
}

TEST_F(FailAbove, FailsWhatBecameInvalidOrVanishedUnlessItWasNotAskedFor) {
  score_of(after, "dmips").invalid_reason = "a check failed";
  after.scores.pop_back();
  EXPECT_THAT(failures(), testing::ElementsAre(HasSubstr("is invalid: a check failed"),
                                               HasSubstr("Board to host on CPU 0: is missing")));
  after.probes = {"dhrystone"};
  EXPECT_EQ(failures().size(), 1);
}

TEST_F(FailAbove, JudgesALowerClockUnlessToldToGoPerMhz) {
  after.clock = CpuClock{500};
  for (Score& score : after.scores) {
    if (score.probe == "dhrystone") score.value /= 2;
  }
  EXPECT_THAT(failures(), testing::Contains(HasSubstr("the clock went from 1,000 to 500 MHz")));
  EXPECT_THAT(failures({5, true}), testing::IsEmpty());
}

TEST_F(FailAbove, JudgesSlowStorageThatHadTimeForFewerFiles) {
  Score& score = score_of(after, "seq_write_mib_per_s");
  score.parameters = {{"files", "97"}, {"total_size", "48.5MiB"}};
  EXPECT_THAT(failures(), testing::ElementsAre(HasSubstr("is missing")));
  score.scaled_down = true;
  EXPECT_THAT(failures(), testing::IsEmpty());
  score.value = 4;
  EXPECT_THAT(failures(), testing::ElementsAre(HasSubstr("20 MiB/s to 4 MiB/s")));
}

TEST_F(FailAbove, RefusesWithNothingToCompare) {
  after.scores.clear();
  EXPECT_THROW(failures(), base::Error);
  EXPECT_THROW(find_regressions({after}, {5}), base::UsageError);
}

TEST_F(FailAbove, PairsTheBoardsOfTwoSurveysByName) {
  std::vector boards{surveyed_board("fast", 4), surveyed_board("slow"), surveyed_board("slow"),
                     surveyed_board("fast", 4)};
  boards[2].input = boards[3].input = 1;
  EXPECT_THAT(find_regressions(boards, {5}).failures, testing::IsEmpty());
  boards.pop_back();
  EXPECT_THAT(find_regressions(boards, {5}).failures,
              testing::ElementsAre("fast: the board is missing from the later results"));
}

}  // namespace
}  // namespace flame::host::scores::views
