#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "host/scores/views/regressions.h"
#include "host/scores/views/score_report.h"
#include "proto/bench.pb.h"
#include "tests/host/scores/views/sample_boards.h"

namespace flame::host::scores::views {
namespace {

using namespace samples;
using enum ScoreFormat;
using nlohmann::json;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Boards = std::vector<BoardScores>;
using Texts = std::vector<std::string>;

std::string written(const Boards& boards, ScoreFormat format = kTable) {
  std::ostringstream out;
  write_score_report(out, boards, format);
  return out.str();
}

json comparison_of(const Boards& boards) {
  return json::parse(written(boards, kJson)).at("comparison");
}

Texts titles_of(const Boards& boards) {
  const json rows = comparison_of(boards).at("rows");
  Texts titles;
  for (const json& row : rows) titles.push_back(row.at("title"));
  return titles;
}

json cells_of(const Boards& boards, const std::string& title) {
  const json rows = comparison_of(boards).at("rows");
  for (const json& row : rows) {
    if (row.at("title") == title) return row.at("cells");
  }
  throw std::out_of_range(title);
}

Texts marks_on(const Boards& boards, const std::string& title, size_t board) {
  return cells_of(boards, title).at(board).at("marks");
}

// The index of the row's winner, or -1.
int winner_of(const Boards& boards, const std::string& title, const char* key = "wins") {
  const json cells = cells_of(boards, title);
  int winner = -1;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].is_null() || cells[i].at(key) != true) continue;
    EXPECT_EQ(winner, -1);
    winner = static_cast<int>(i);
  }
  return winner;
}

enum LeadIndex { kIntegerLead, kFloatLead, kMemoryLead };

std::string lead_of(const Boards& boards, LeadIndex area = kIntegerLead) {
  return comparison_of(boards).at("leads").at(static_cast<size_t>(area)).at("text");
}

BoardScores board_with(const std::string& name, std::vector<Score> scores, double mhz = 1000) {
  return {.name = name, .clock = CpuClock{mhz}, .scores = std::move(scores)};
}

Score our_dhrystone(double dmips) {
  return own_score("dhrystone", "dmips", dmips, "DMIPS");
}

Score our_primes(double events) {
  return own_score("primes", "events_per_s", events, "events/s");
}

Score logged_dhrystone(double dmips) {
  return {"dhrystone", "dmips", dmips, "DMIPS"};
}

TEST(Opening, IsOneTableWithRatiosAndWinnersRawAndPerMhz) {
  const Boards boards{board_with("a", {our_dhrystone(2000)}),
                      board_with("b", {our_dhrystone(3000)}, 2000)};
  EXPECT_THAT(written(boards), testing::StartsWith(R"(Headline figures
                       a                    b
    Clock              1,000 MHz, measured  2,000 MHz, measured
  Integer
    Dhrystone (DMIPS)  2,000 1.00x          3,000 1.50x ★
      per MHz              2 1.00x ★          1.5 0.75x

Who leads
  Integer         b leads, 1.50 times as fast as a, by Dhrystone. Per MHz, a leads, 1.33 times as
                  fast as b.
  Floating point  No two boards have a benchmark in common.
)"));
  EXPECT_THAT(written(boards, kMarkdown),
              ContainsRegex("\\| Dhrystone \\(DMIPS\\) +\\| 2,000 1.00x +\\| 3,000 1.50x ★ +\\|"));
}

TEST(Opening, FoldsEverythingElseAwayIfItComparesAnything) {
  const Boards boards{surveyed_board("a"), surveyed_board("b", 2)};
  EXPECT_THAT(written(boards), Not(ContainsRegex("Verdict|Side by side|Stream copy|published")));
  EXPECT_THAT(written(boards, kFullTable), ContainsRegex("Verdict.*Side by side.*published"));
  for (const ScoreFormat format : {kMarkdown, kHtml}) {
    const std::string text = written(boards, format);
    EXPECT_LT(text.find("b leads"), text.find("<details"));
    EXPECT_LT(text.find("<details"), text.find("Verdict on"));
  }
  const Score mutex = own_score("mutex", "events_per_s", 12, "events/s");
  EXPECT_THAT(written({board_with("a", {mutex}), board_with("b", {mutex})}),
              ContainsRegex("Mutex +one +12 events/s +12 events/s"));
  EXPECT_THAT(written({probed_board("a")}), ContainsRegex("^Headline.*L2 size"));
}

TEST(Opening, MarksNoWinnerWithinTheSpread) {
  const auto against = [](Score first, Score second) {
    return Boards{board_with("a", {std::move(first)}), board_with("b", {std::move(second)})};
  };
  const Boards close = against(our_dhrystone(1000), our_dhrystone(1020));
  EXPECT_EQ(winner_of(close, "Dhrystone"), -1);
  EXPECT_THAT(written(close), ContainsRegex("1,000 1.00x ≈ +1,020 1.02x ≈"));
  EXPECT_THAT(lead_of(close), HasSubstr("b and a are level within the runs' spread"));
  EXPECT_EQ(comparison_of(close).at("leads").at(0).at("leader"), nullptr);
  EXPECT_EQ(winner_of(against(our_dhrystone(1000), our_dhrystone(1030)), "Dhrystone"), 1);
  EXPECT_EQ(winner_of(against(logged_dhrystone(1040), logged_dhrystone(1000)), "Dhrystone"), -1);
  EXPECT_EQ(winner_of(against(logged_dhrystone(1060), logged_dhrystone(1000)), "Dhrystone"), 0);

  Boards steady = against(our_dhrystone(1000), our_dhrystone(1002));
  for (BoardScores& board : steady) board.scores[0].spread = 0;
  EXPECT_EQ(winner_of(steady, "Dhrystone"), -1);
}

TEST(Opening, AWinnerIsClearOfEveryBoardAndNotOnlyOfTheNext) {
  Boards boards{board_with("a", {our_dhrystone(1000)}), board_with("b", {our_dhrystone(900)}),
                board_with("c", {our_dhrystone(850)})};
  EXPECT_EQ(winner_of(boards, "Dhrystone"), 0);
  boards[2].scores[0].spread = 0.3;
  EXPECT_EQ(winner_of(boards, "Dhrystone"), -1);
  EXPECT_THAT(lead_of(boards), HasSubstr("a and c are level"));
}

TEST(Opening, ALowerLatencyWinsAndMemoryHasNoWinnerPerMhz) {
  const Boards boards{probed_board("a"), probed_board("b", 4000, 2)};
  EXPECT_EQ(cells_of(boards, "Memory latency").at(1).at("ratio"), 2);
  EXPECT_EQ(winner_of(boards, "Memory latency"), 1);
  EXPECT_EQ(winner_of(boards, "Stream triad", "wins_per_mhz"), -1);
  EXPECT_EQ(lead_of(boards, kMemoryLead),
            "On one core, b leads, 2.00 times as fast as a, by Stream triad and Memory latency. On "
            "several threads, b leads, 2.00 times as fast as a.");
}

TEST(Opening, PutsOurProbeAndTheReferenceProgramOnOneRowAndMarksBoth) {
  const Boards boards{probed_board("a"), logged_board()};
  const std::string title = "CoreMark or list/matrix/state";
  EXPECT_THAT(titles_of(boards), ElementsAre("Dhrystone", title, "Stream triad"));
  EXPECT_NEAR(cells_of(boards, title).at(1).at("ratio"), 8337.75 / 3100, 1e-9);
  EXPECT_THAT(marks_on(boards, title, 0), ElementsAre(HasSubstr("not a CoreMark score")));
  EXPECT_THAT(marks_on(boards, title, 1),
              ElementsAre("Built with GCC 8.4 -O3 -funroll-all-loops -finline-limit=500; our "
                          "probes use -O2."));
  EXPECT_THAT(marks_on(boards, "Stream triad", 0), ElementsAre(HasSubstr("independent")));
  EXPECT_THAT(marks_on(boards, "Stream triad", 1), ElementsAre(HasSubstr("does not give")));
  EXPECT_THAT(written(boards), HasSubstr("Memory latency"));
  EXPECT_THAT(written(boards, kFullTable),
              ContainsRegex(title + " +one +3,100 [^\n]* 8,338 [^\n]*169.0% better"));
  EXPECT_THAT(titles_of({probed_board("a"), probed_board("b")}),
              Not(Contains(HasSubstr("CoreMark"))));
  EXPECT_THAT(titles_of({logged_board(), logged_board()}), Contains("CoreMark"));
}

TEST(Opening, MarksTheUsersOwnBuild) {
  BoardScores mine = logged_board();
  mine.start_unix_s = 1'700'000'000;
  const Boards boards{mine, logged_board()};
  EXPECT_THAT(marks_on(boards, "CoreMark", 0), ElementsAre(HasSubstr("Your own build")));
  EXPECT_THAT(marks_on(boards, "CoreMark", 1), IsEmpty());
  EXPECT_THAT(written({mine}, kMarkdown), HasSubstr("flamehost ran your program"));
  EXPECT_THAT(written({mine}, kMarkdown), Not(HasSubstr("did not run it")));
}

Score users_dhrystone(double dmips, const std::string& command = "./dhry") {
  Score score = logged_dhrystone(dmips);
  score.parameters = {{"command", command}};
  return score;
}

BoardScores run_of(const std::string& name, std::vector<Score> scores) {
  BoardScores board = board_with(name, std::move(scores));
  board.start_unix_s = 1'700'000'000;
  return board;
}

TEST(Opening, NeverTakesOurProbeAndTheUsersBuildForTwoRunsOfOneProgram) {
  const BoardScores both = run_of("a", {our_dhrystone(2000), users_dhrystone(1500)});
  EXPECT_EQ(cells_of({both, board_with("b", {logged_dhrystone(3000)})}, "Dhrystone")[1].at("ratio"),
            2);
  EXPECT_THAT(marks_on({both, both}, "Dhrystone", 0),
              ElementsAre(HasSubstr("Your own build"), "Our probe gave 2,000 DMIPS on a."));

  const Boards probed{run_of("a", {our_dhrystone(2000), users_dhrystone(5000)}),
                      run_of("b", {our_dhrystone(3000)})};
  EXPECT_EQ(winner_of(probed, "Dhrystone"), 1);
  EXPECT_THAT(marks_on(probed, "Dhrystone", 0),
              ElementsAre("Your own build gave 5,000 DMIPS on a."));

  const BoardScores two = run_of("a", {users_dhrystone(1000), users_dhrystone(1200, "./tuned")});
  EXPECT_THAT(marks_on({two, two}, "Dhrystone", 0), Contains("Of your builds, ./tuned did best."));
}

TEST(Opening, AUsersBuildIsJudgedAgainstTheSameBuild) {
  const Score plain = users_dhrystone(1000);
  const Score tuned = users_dhrystone(3000, "./tuned");
  const Boards unchanged{run_of("a", {tuned, plain}),
                         run_of("b", {our_dhrystone(500), plain, tuned})};
  EXPECT_THAT(find_regressions(unchanged, {5}).failures, IsEmpty());
  EXPECT_THAT(written(unchanged, kFullTable),
              ContainsRegex("Dhrystone +one +3,000 DMIPS[^\n]* 3,000 DMIPS[^\n]*0.0%"));

  const Boards slower{run_of("a", {plain}),
                      run_of("b", {our_dhrystone(2000), users_dhrystone(500)})};
  EXPECT_THAT(find_regressions(slower, {5}).failures, ElementsAre(HasSubstr("-50.0%")));
  const Boards renamed{run_of("a", {tuned}), run_of("b", {our_dhrystone(500), plain})};
  EXPECT_THAT(find_regressions(renamed, {5}).failures, ElementsAre(HasSubstr("-66.7%")));
}

TEST(Opening, RunsOfOneBuildAreJudgedInTheirOrder) {
  const Boards boards{
      run_of("a", {users_dhrystone(1000), users_dhrystone(2000), users_dhrystone(4000)}),
      run_of("b", {users_dhrystone(1000), users_dhrystone(1500)})};
  EXPECT_THAT(find_regressions(boards, {5}).failures,
              ElementsAre(HasSubstr("-25.0%"), HasSubstr("is missing")));
}

TEST(Opening, EachGroupOfBoardsThatShareBenchmarksHasItsLeader) {
  const auto zipped = [](double mips) { return Score{"7zip", "mips", mips, "MIPS"}; };
  EXPECT_EQ(
      lead_of({board_with("a", {our_dhrystone(4000)}, 2000), board_with("b", {our_dhrystone(1000)}),
               board_with("c", {zipped(1000)}, 2000), board_with("d", {zipped(3000)})}),
      "a leads, 4.00 times as fast as b, by Dhrystone. Per MHz, it is 2.00 times as fast. c "
      "and d could not be compared with a. Among those, d leads, 3.00 times as fast as c, by "
      "7-Zip. Per MHz, it is 6.00 times as fast.");
}

TEST(Opening, MarksOtherFlagsButNotAnotherArchitecturesOwn) {
  Boards boards{probed_board("a"), probed_board("b")};
  boards[0].scores[0].flags = "-march=armv8-a -O2";
  boards[1].scores[0].flags = "-march=rv64gc -O2";
  EXPECT_THAT(marks_on(boards, "Dhrystone", 1), ElementsAre(HasSubstr("-O2 -march=rv64gc")));
  boards[1].description.value().arch = "riscv64";
  EXPECT_THAT(marks_on(boards, "Dhrystone", 1), IsEmpty());
  boards[1].scores[0].flags = "-O2 -fa -fb -fc -fd -fe -O3";
  EXPECT_THAT(marks_on(boards, "Dhrystone", 1),
              ElementsAre("Built with GCC 12.2 -O3 -fa -fb -fc and 2 more flags."));
}

TEST(Opening, DhrystonesInliningIsMarkedWhereverTheTwoAreCompared) {
  Boards boards{board_with("a", {our_dhrystone(2000)}), board_with("b", {logged_dhrystone(4000)})};
  const auto note = HasSubstr("forbids inlining, and runs 1.15 times");
  EXPECT_THAT(marks_on(boards, "Dhrystone", 0), ElementsAre(note));
  EXPECT_THAT(lead_of(boards), HasSubstr("forbids inlining"));
  const json second = json::parse(written(boards, kJson)).at("boards").at(1);
  EXPECT_THAT(second.at("verdict").dump(), note);
  EXPECT_THAT(second.at("results").at(0).at("notes").dump(), note);
  EXPECT_THAT(written(boards, kCsv), note);
  EXPECT_THAT(written(boards, kFullTable), ContainsRegex("Side by side[^#]*forbids inlining"));
  EXPECT_THAT(written({boards[0]}), ContainsRegex("our probe, no inlining.*forbids inlining"));
  EXPECT_THAT(find_regressions(boards, {5}).warnings, ElementsAre(note));

  boards[1].scores[0].flags = "-O2 -fno-inline";
  EXPECT_THAT(written(boards), Not(HasSubstr("inlining")));
  boards[1].scores[0] = our_dhrystone(4000);
  EXPECT_THAT(written(boards), Not(HasSubstr("inlining")));
}

TEST(Opening, TakesABoardsBestCoreOrRunAndSaysSo) {
  Score big = logged_dhrystone(3000);
  big.cores = "CPU 4";
  big.clock = CpuClock{2000};
  const Boards boards{board_with("a", {logged_dhrystone(1000), big}),
                      board_with("b", {logged_dhrystone(1500), logged_dhrystone(2000)})};
  EXPECT_EQ(cells_of(boards, "Dhrystone").at(0).at("per_mhz"), 1.5);
  EXPECT_THAT(marks_on(boards, "Dhrystone", 0), ElementsAre(HasSubstr("On CPU 4")));
  EXPECT_THAT(marks_on(boards, "Dhrystone", 1), ElementsAre("The best of 2 runs."));
  // Its own runs are 12.5% from their median, which is more than it leads by.
  EXPECT_EQ(winner_of({boards[1], board_with("c", {logged_dhrystone(1800)})}, "Dhrystone"), -1);
}

TEST(Opening, NeitherAnInvalidFigureNorOneOfSomethingElseCompetes) {
  Boards boards{surveyed_board("a"), surveyed_board("b", 2), surveyed_board("c", 3)};
  boards[2].scores[0].invalid_reason = "a check failed";
  EXPECT_EQ(winner_of(boards, "Dhrystone"), 1);
  EXPECT_EQ(cells_of(boards, "Dhrystone").at(2).at("value"), nullptr);
  boards[2].scores[4].caveat = wire::CAVEAT_CACHE_NOT_RAM;
  EXPECT_EQ(winner_of(boards, "Stream triad"), 1);
  EXPECT_THAT(marks_on(boards, "Stream triad", 2), ElementsAre(HasSubstr("cache, not RAM")));
}

TEST(Opening, SetsASingleCoreAgainstAllOfAnotherBoards) {
  Boards boards{probed_board("quad"), probed_board("single", 1000, 1.2)};
  std::erase_if(boards[1].scores, [](const Score& score) { return score.threads > 1; });
  EXPECT_THAT(titles_of(boards), Not(Contains(HasSubstr("threaded"))));
  boards[1].description.value().cpus.resize(1);
  EXPECT_EQ(winner_of(boards, "Stream triad"), 1);
  EXPECT_EQ(winner_of(boards, "Stream triad, threaded"), 0);
  EXPECT_THAT(written(boards), ContainsRegex("threads +4 +1\n"));
}

TEST(Opening, HasRowsForSevenZipAndTinymembench) {
  const auto survey = [](const std::string& name, double speed) {
    return board_with(name, {{"7zip", "mips", 1000 * speed, "MIPS"},
                             {"7zip", "mips", 3800 * speed, "MIPS", 4},
                             {"tinymembench", "memcpy", 2000 / speed, "MB/s"},
                             {"tinymembench", "latency_ns", 100 * speed, "ns"}});
  };
  const Boards boards{survey("a", 1), survey("b", 2)};
  EXPECT_THAT(titles_of(boards), ElementsAre("7-Zip", "7-Zip, threaded", "tinymembench latency",
                                             "tinymembench memcpy"));
  EXPECT_THAT(lead_of(boards), HasSubstr("b leads, 2.00 times as fast as a, by 7-Zip"));
  EXPECT_THAT(lead_of(boards, kMemoryLead), HasSubstr("a leads, 2.00 times"));
  const Boards mixed{probed_board("a"), probed_board("b", 1000, 2), survey("c", 1)};
  EXPECT_THAT(titles_of(mixed), Contains("7-Zip"));
  EXPECT_THAT(lead_of(mixed), HasSubstr("c could not be compared with b."));
}

TEST(Opening, ContinuesInAnotherTableAgainstTheSameFirstBoard) {
  Boards boards;
  for (int i = 1; i <= 8; ++i) {
    boards.push_back(board_with("b" + std::to_string(i), {our_dhrystone(100.0 * i)}));
  }
  EXPECT_THAT(written(boards), ContainsRegex("b4\n.* b5 .*800 8.00x ★"));
}

TEST(Leads, AreTheGeometricMeanAndNameWhatTheLeaderLoses) {
  const Boards boards{board_with("a", {our_dhrystone(100), our_primes(200)}),
                      board_with("b", {our_dhrystone(800), our_primes(100)}),
                      board_with("c", {our_dhrystone(10), our_primes(10)})};
  EXPECT_EQ(lead_of(boards),
            "b leads, 2.00 times as fast as the next, a, by Dhrystone and Primes. Per MHz, it is "
            "2.00 times as fast. a is faster than b in Primes.");
  EXPECT_NEAR(comparison_of(boards).at("leads").at(0).at("ratio"), 2, 1e-9);
}

TEST(Leads, RestOnALogsWhetstoneOnlyIfThereIsNothingElse) {
  Boards boards{board_with("a", {own_score("whetstone", "mwips", 1000, "MWIPS")}),
                board_with("b", {{"whetstone", "mwips", 2500, "MWIPS"}})};
  EXPECT_THAT(lead_of(boards, kFloatLead), ContainsRegex("^b leads, 2.50 .*This is rough"));
  boards[0].scores.push_back(own_score("linpack", "kflops", 300, "KFLOPS"));
  boards[1].scores.push_back({"linpack", "kflops", 200, "KFLOPS"});
  EXPECT_THAT(lead_of(boards, kFloatLead),
              ContainsRegex("^a leads, 1.50 times as fast as b, by Linpack.*builds may differ"));
}

TEST(Leads, GoToNobodyWhereEachBoardIsBehindAnother) {
  const auto coremark = [](double rate) {
    return own_score("coremark", "iterations_per_s", rate, "iterations/s");
  };
  EXPECT_THAT(lead_of({board_with("a", {our_dhrystone(2), our_primes(1)}),
                       board_with("b", {our_dhrystone(1), coremark(2)}),
                       board_with("c", {coremark(1), our_primes(2)})}),
              ContainsRegex("^a, c and b are each behind another board"));
}

TEST(Leads, SayWhatIsEmulatedOrHasNoClock) {
  Boards boards{probed_board("a"), probed_board("b", 1000, 2), emulated_board()};
  EXPECT_THAT(lead_of(boards), HasSubstr("virt (emulator) leads"));
  EXPECT_THAT(written(boards), HasSubstr("virt is emulated"));
  boards[2].clock.reset();
  EXPECT_THAT(lead_of(boards), HasSubstr("Per MHz, where the clock is known, b leads"));
}

TEST(Leads, DoNotDependOnTheOrderOfTheBoards) {
  std::mt19937 random(24);
  std::uniform_real_distribution<double> score(900, 1100);
  int with_leader = 0;
  for (int round = 0; round < 40; ++round) {
    Boards boards;
    for (const char* name : {"a", "b", "c"}) {
      boards.push_back(board_with(name, {our_dhrystone(score(random)), our_primes(score(random))}));
    }
    const json before = comparison_of(boards).at("leads").at(0);
    std::ranges::shuffle(boards, random);
    EXPECT_EQ(comparison_of(boards).at("leads").at(0), before);
    with_leader += before.at("leader").is_null() ? 0 : 1;
  }
  EXPECT_THAT(with_leader, testing::AllOf(testing::Gt(0), testing::Lt(40)));
}

}  // namespace
}  // namespace flame::host::scores::views
