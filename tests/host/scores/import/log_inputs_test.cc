#include <fmt/format.h>
#include <gmock/gmock.h>

#include "host/scores/import/score_inputs.h"
#include "host/scores/model/metrics.h"
#include "tests/host/scores/import/logs/logs.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

using host::scores::BoardScores;
using host::scores::ClockSource;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class LogInputs : public testing::Test {
 protected:
  static std::string edited(std::string_view original, std::string_view from, std::string_view to) {
    std::string text(original);
    for (size_t at = text.find(from); at != std::string::npos;
         at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
    }
    return text;
  }

  // Each of the metric's scores, with the clock that a report divides it by.
  static std::vector<std::string> runs_of(const BoardScores& board, std::string_view metric) {
    std::vector<std::string> runs;
    for (const host::scores::Score& score : board.scores) {
      if (score.metric != metric) continue;
      const auto clock = figures_of(score, board).clock;
      runs.push_back(fmt::format("{} on {} x{} at {}", score.value, score.cores, score.threads,
                                 clock ? fmt::format("{:.0f}", clock->mhz) : "?"));
    }
    return runs;
  }

  std::string file(const std::string& name, std::string_view text) const {
    write_file(dir_ / name, text);
    return dir_ / name;
  }

  static std::vector<BoardScores> boards(const std::vector<std::string>& inputs,
                                         std::optional<double> mhz = {}) {
    return host::scores::importer::read_score_inputs(inputs, mhz);
  }

  BoardScores board_of(std::string_view text, std::optional<double> mhz = {}) const {
    return boards({file("run.txt", text)}, mhz).at(0);
  }

  static std::string one_cluster(std::string_view check) {
    return fmt::format("sbc-bench v0.9.9 Small (Mon)\nChecking cpufreq OPP (Cortex-A7):\n{}\n{}",
                       check, kSevenZip9);
  }

  TempDir dir_;
};

TEST_F(LogInputs, ABadFileCostsADirectoryOnlyItsOwnResults) {
  file("b/whetstone.log", kWhetstone);
  file("b/empty.log", "");
  file("b/cut.log", kCoremark.substr(0, 70));
  file("b/late.log", kCoremark.substr(0, kCoremark.find("Correct")));
  file("b/mangled.log", edited(kStream, "2000.5", "2000,5"));
  file("b/notes.txt", "It gets warm.\n");
  file("b/wide.txt", std::string("\xff\xfe"
                                 "a\0b\0",
                                 6));
  file("b/photo.jpg", "JFIF");
  const std::vector<BoardScores> found = boards({dir_ / "b"}, 1000);
  ASSERT_EQ(found.size(), 1);
  EXPECT_THAT(runs_of(found[0], "mwips"), ElementsAre("800 on  x1 at 1000"));
  for (const char* part :
       {"empty.log is empty", "cut.log is cut short", "late.log is cut short",
        "mangled.log, line 6", "notes.txt holds no output", "wide.txt, line 1", "photo.jpg"}) {
    EXPECT_THAT(found[0].warnings, Contains(HasSubstr(part)));
  }
}

TEST_F(LogInputs, SoDoesOneAmongFilesNamedForTheirPrograms) {
  const std::string good = file("b/whetstone.log", kWhetstone);
  EXPECT_THAT(boards({file("b/linpack.log", ""), good}).at(0).warnings,
              Contains(HasSubstr("linpack.log is empty")));
  EXPECT_THAT(error_of([&] { boards({good, dir_ / "b/stream.log"}); }), HasSubstr("cannot open"));
  EXPECT_THAT(error_of([&] { boards({good, file("other.log", "")}); }), HasSubstr("is empty"));
}

TEST_F(LogInputs, ADirectoryWithNoResultSaysWhatBecameOfItsFiles) {
  file("b/a.log", "");
  file("b/b.log", "hello\n");
  const std::string error = error_of([&] { boards({file("good.log", kWhetstone), dir_ / "b"}); });
  EXPECT_THAT(error, HasSubstr("has no benchmark results"));
  EXPECT_THAT(error, HasSubstr("a.log is empty"));
}

TEST_F(LogInputs, ACpuinfoThatIsCutShortCostsNoResult) {
  const std::string entry = "CPU implementer : 0x41\nCPU architecture: 8\nCPU part : 0xd03\n";
  const BoardScores cut =
      board_of("Processor : AArch64 Processor rev 4 (aarch64)\nprocessor : 0\n" + entry +
               "processor : 1\nFeatures : fp asi\n" + std::string(kWhetstone));
  EXPECT_EQ(cut.scores.at(0).value, 800);
  EXPECT_EQ(cut.description.value_or(host::board::BoardDescription()).cpus.at(0).core,
            "Cortex-A53");
  const BoardScores headless =
      board_of(entry + "processor : 1\n" + entry + std::string(kWhetstone));
  EXPECT_EQ(headless.scores.at(0).value, 800);
  EXPECT_THAT(headless.warnings, Contains(HasSubstr("beginning is missing")));
}

TEST_F(LogInputs, SbcBenchNamesTheBoardAndGivesEachRunItsCoresClock) {
  for (const std::string& text : {std::string(kSbcBench), edited(kSbcBench, "\n", "\r\n\r\n"),
                                  "My results:\n" + edited(kSbcBench, "\n", "\n> ")}) {
    const BoardScores board = board_of(text);
    EXPECT_EQ(board.name, "Acme Board (rev 2)");
    EXPECT_EQ(summarize_cores(board.description.value_or(host::board::BoardDescription())),
              "3 x Cortex-A53, 1 x Cortex-A73");
    const host::scores::CpuClock clock = board.clock.value_or(host::scores::CpuClock());
    EXPECT_EQ(clock.mhz, 1600);
    EXPECT_EQ(clock.source, ClockSource::kMeasured);
    EXPECT_THAT(runs_of(board, "mips"), ElementsAre("2000 on Cortex-A73 (CPU 3) x1 at 1600",
                                                    "1500 on Cortex-A53 (CPU 0) x1 at 2000",
                                                    "5700 on CPUs 0-3 x4 at 1900"));
    EXPECT_THAT(runs_of(board, "memcpy"), ElementsAre("4000 on Cortex-A73 (CPU 3) x1 at 1600",
                                                      "2000 on Cortex-A53 (CPU 0) x1 at 2000"));
    EXPECT_EQ(figures_of(board.scores.at(0), board).per_mhz, 1.25);
    EXPECT_THAT(board.warnings, testing::IsEmpty());
  }
}

TEST_F(LogInputs, AnOldSbcBenchsRunsAreToldApartByTheirOrder) {
  const BoardScores board = board_of(kOldSbcBench);
  EXPECT_EQ(board.name, "oldboard");
  EXPECT_THAT(runs_of(board, "mips"),
              ElementsAre("1600 on one of CPUs 4-5 x1 at 1600", "750 on one of CPUs 0-3 x1 at 1000",
                          "5400 on  x6 at 1200"));
  // One clock cannot be right for both.
  EXPECT_THAT(runs_of(board_of(kOldSbcBench.substr(kOldSbcBench.find("####")), 1700), "mips"),
              ElementsAre("1600 on a big core x1 at 1700", "750 on a little core x1 at ?",
                          "5400 on  x6 at ?"));
}

TEST_F(LogInputs, SbcBenchsClockIsTheMeasuredOneInEachSpelling) {
  for (const char* check :
       {"Cpufreq OPP: 1400    ThreadX: 1200    Measured: 1199 @ 1.2000V/1.1990V  (-14.3%)",
        "Cpufreq OPP: 1400    ThreadX: 1200    Measured: 1199.2/1199.0/1100.0",
        "No cpufreq support available. Measured on cpu1: 1200 Mhz (1199.2/1199.0/1198.9)",
        "No cpufreq support. Measured: 1199 (1199.2/1199.0/1198.9)"}) {
    EXPECT_THAT(runs_of(board_of(one_cluster(check)), "mips"), ElementsAre("2550 on  x4 at 1199"));
  }
  const BoardScores disturbed =
      board_of(one_cluster("Cpufreq OPP:  720    Measured:  580 (700.0/-8000.0/400.0)"));
  EXPECT_EQ(disturbed.clock.value_or(host::scores::CpuClock()).source, ClockSource::kCpufreq);
  EXPECT_THAT(
      board_of(one_cluster("No cpufreq support. Measured: 925 (998.7/904.9/872.9)")).warnings,
      Contains(HasSubstr("too unsteady")));
  EXPECT_FALSE(
      board_of(one_cluster("No cpufreq support available. Measured on cpu1: 0 MHz ()")).clock);
}

TEST_F(LogInputs, ARunDuringWhichTheClockFellHasNoFigurePerMhz) {
  const BoardScores board =
      board_of(edited(edited(kSbcBench, "10: 1608", "10: 1200"), "20: 1608", "20: 1008"));
  EXPECT_EQ(runs_of(board, "mips").at(0), "2000 on Cortex-A73 (CPU 3) x1 at 1600");
  EXPECT_EQ(runs_of(board, "mips").at(2), "5700 on CPUs 0-3 x4 at ?");
  EXPECT_THAT(board.warnings, ElementsAre(HasSubstr("7-Zip on all cores")));
  EXPECT_THAT(board_of(edited(kSbcBench, "1990.000", "1500.000")).warnings,
              ElementsAre(HasSubstr("2000 MHz measured 1500 MHz")));
}

TEST_F(LogInputs, TheUsersClockIsForTheLogsThatMeasuredNone) {
  const std::string small = file("small.txt", one_cluster("Cpufreq OPP: 1200 Measured: 1199"));
  const std::vector<BoardScores> found = boards({small, file("plain.txt", kWhetstone)}, 500);
  EXPECT_THAT(runs_of(found.at(0), "mips"), ElementsAre("2550 on  x4 at 1199"));
  EXPECT_THAT(runs_of(found.at(1), "mwips"), ElementsAre("800 on  x1 at 500"));
  EXPECT_THAT(runs_of(boards({small}, 500).at(0), "mips"), ElementsAre("2550 on  x4 at 500"));

  const BoardScores mixed = board_of(kSbcBench, 500);
  EXPECT_EQ(runs_of(mixed, "mips"), runs_of(board_of(kSbcBench), "mips"));
  EXPECT_THAT(mixed.warnings, ElementsAre(HasSubstr("--mhz is not used")));
  const std::string with_other = std::string(kSbcBench).append(kWhetstone);
  EXPECT_THAT(runs_of(board_of(with_other), "mwips"), ElementsAre("800 on  x1 at ?"));
  EXPECT_THAT(runs_of(board_of(with_other, 1600), "mwips"), ElementsAre("800 on  x1 at 1600"));
}

TEST_F(LogInputs, EachOfSeveralBoardsKeepsOrGetsItsOwnClock) {
  const std::vector<std::string> inputs = {
      file("c910.txt",
           std::string("processor : 0\nisa : rv64gc\ncpu-freq : 1.2Ghz\n\n").append(kWhetstone)),
      file("pi.txt", kWhetstone), file("rock.txt", kWhetstone)};
  const auto clocks = [](const std::vector<BoardScores>& found) {
    std::vector<double> all;
    all.reserve(found.size());
    for (const BoardScores& board : found) all.push_back(board.clock ? board.clock->mhz : 0);
    return all;
  };
  const std::vector<BoardScores> alike = boards(inputs, 1500);
  EXPECT_THAT(clocks(alike), ElementsAre(1200, 1500, 1500));
  EXPECT_THAT(alike.at(2).warnings, Contains(HasSubstr("give --mhz pi=N,rock=N")));
  EXPECT_THAT(clocks(boards({inputs[0]}, 1500)), ElementsAre(1500));

  using host::scores::importer::read_score_inputs;
  EXPECT_THAT(clocks(read_score_inputs(inputs, {}, {{"c910", 1000}, {"rock", 2260}})),
              ElementsAre(1000, 0, 2260));
  EXPECT_THAT(error_of([&] {
                read_score_inputs(inputs, {}, {{"pie", 1500}});
              }),
              HasSubstr("called c910, pi, rock"));
}

TEST_F(LogInputs, AStreamOfSmallArraysMayHaveMeasuredACache) {
  EXPECT_EQ(caveat_of(board_of(kStream).scores.at(0)), "");
  EXPECT_EQ(caveat_of(board_of(edited(kStream, "4000000", "200000")).scores.at(0)),
            "may be a cache");
}

TEST_F(LogInputs, LogsOfSeveralBoardsAreNeverMixed) {
  file("all/a.txt", kSbcBench);
  file("all/b.txt", kOldSbcBench);
  file("all/c.txt", "");
  const std::vector<BoardScores> found = boards({dir_ / "all"});
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[1].name, "oldboard");
  EXPECT_THAT(found[0].warnings, ElementsAre(HasSubstr("c.txt is empty")));
  EXPECT_THAT(error_of([&] { board_of(std::string(kSbcBench).append(kOldSbcBench)); }),
              HasSubstr("another board"));
}

TEST_F(LogInputs, ADirectoryWhoseCpuinfosDifferIsABoardForEach) {
  const auto arm = [](const char* part) {
    return fmt::format(
        "processor : 0\nCPU implementer : 0x41\nCPU architecture: 8\nCPU part : {}\n\n", part);
  };
  file("all/a53.txt", arm("0xd03").append(kWhetstone));
  file("all/a53_more.txt", arm("0xd03").append(kCoremark));
  file("all/a_cut.txt", "processor : 0\nFeatures : fp asi\n" + std::string(kCoremark));
  file("all/empty.txt", "");
  EXPECT_EQ(boards({dir_ / "all"}).size(), 1);

  file("all/a72.txt", arm("0xd08").append(kWhetstone));
  EXPECT_THAT(error_of([&] { boards({dir_ / "all"}); }), HasSubstr("a_cut.txt does not say which"));
  file("all/a_cut.txt", "Notes\n");
  const std::vector<BoardScores> found = boards({dir_ / "all"});
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].scores.size(), 2);
  EXPECT_THAT(found[0].warnings, Contains(HasSubstr("empty.txt is empty")));
  EXPECT_EQ(found[1].name, "a72");
  EXPECT_EQ(found[1].scores.size(), 1);

  file("pair/a.txt", kSbcBench);
  file("pair/b.txt", "processor : 0\nhart : 0\nisa : rv64imafdc\n\n" + std::string(kCoremark));
  EXPECT_EQ(boards({dir_ / "pair"}).size(), 2);
}

TEST_F(LogInputs, ManyFilesThatGiveNothingAreAFewWarnings) {
  file("b/whetstone.log", kWhetstone);
  for (int number = 10; number < 50; ++number) {
    file(fmt::format("b/empty{}.log", number), "");
    file(fmt::format("b/other{}.log", number), "Pi took 3 s\n");
  }
  const std::vector<std::string> warnings = boards({dir_ / "b"}, 1000).at(0).warnings;
  EXPECT_EQ(warnings.size(), 7);
  EXPECT_THAT(warnings, Contains(HasSubstr("other14.log, and 35 more hold no output")));
  EXPECT_THAT(warnings, Contains(HasSubstr("empty10.log is empty")));
  EXPECT_THAT(warnings, Contains(HasSubstr("40 files in all")));
}

TEST_F(LogInputs, AnSbcBenchLogCutAnywhereNeverGivesARunAnotherClock) {
  for (const std::string_view log : {kSbcBench, kOldSbcBench}) {
    const std::vector<std::string> whole = runs_of(board_of(log), "mips");
    for (size_t size = log.find("Tot:"); size < log.size(); size += 7) {
      const BoardScores board = board_of(log.substr(0, size));
      for (const std::string& run : runs_of(board, "mips")) {
        if (run.starts_with("0 ") || run.find(" x1 ") == std::string::npos) continue;
        ASSERT_THAT(whole, Contains(run)) << size;
      }
    }
  }
}

TEST_F(LogInputs, SbcBenchsSummaryIsRefusedByName) {
  EXPECT_THAT(error_of([&] { board_of("7-zip total scores (3 consecutive runs): 900,910,905\n"); }),
              HasSubstr("summary is not read"));
}

}  // namespace
}  // namespace flame::test
