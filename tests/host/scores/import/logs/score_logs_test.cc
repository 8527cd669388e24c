#include "host/scores/import/logs/score_logs.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/host/scores/import/logs/logs.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Pair;

host::scores::logs::LogScores read(std::string_view text) {
  return host::scores::logs::read_score_logs(text, "run.log");
}
host::scores::Score first(std::string_view text) {
  return read(text).scores.at(0);
}

std::string replaced(std::string_view original, std::string_view from, std::string_view to) {
  std::string text(original);
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string summary(std::string_view text) {
  const host::scores::logs::LogScores found = read(text);
  std::string lines;
  for (const host::scores::Score& score : found.scores) {
    lines += score.probe + " " + score.metric + " " + std::to_string(score.value) + " " +
             std::to_string(score.threads) + " " + score.invalid_reason + "\n";
  }
  for (const std::string& warning : found.warnings) lines += warning + "\n";
  return lines;
}

TEST(ScoreLogs, ReadsEveryProgram) {
  for (const Sample& sample : kSamples) {
    SCOPED_TRACE(sample.text);
    const host::scores::logs::LogScores found = read(sample.text);
    ASSERT_EQ(found.scores.size(), sample.scores);
    EXPECT_EQ(found.scores[0].probe, sample.probe);
    EXPECT_EQ(found.scores[0].metric, sample.metric);
    EXPECT_DOUBLE_EQ(found.scores[0].value, sample.value);
    for (const host::scores::Score& score : found.scores) EXPECT_EQ(score.invalid_reason, "");
    EXPECT_TRUE(found.warnings.empty());
  }
}

TEST(ScoreLogs, AShortDhrystoneOnAClockOfWholeSecondsIsDoubted) {
  EXPECT_THAT(read(replaced(kDhrystone, "3514000.0", "8785000.0")).warnings,
              testing::ElementsAre(HasSubstr("25% off")));
  EXPECT_THAT(read(replaced(kDhrystone, "3514000.0", "8763092.0")).warnings, testing::IsEmpty());
}

TEST(ScoreLogs, AnyTwoLogsInOneTextReadAsTheyDoApart) {
  for (const Sample& a : kSamples) {
    for (const Sample& b : kSamples) {
      EXPECT_EQ(summary(std::string(a.text).append(b.text)), summary(a.text) + summary(b.text));
    }
  }
}

TEST(ScoreLogs, PastedFormsReadAsCleanOnes) {
  for (const Sample& sample : kSamples) {
    const std::string text(sample.text);
    std::string upper = text;
    for (char& c : upper) c = static_cast<char>(std::toupper(c));
    for (const std::string& pasted :
         {upper, "\ufeff" + replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"),
          replaced(text, "\n", " \n\n"), replaced(text, " ", "\t"), replaced(text, " ", "\u00a0"),
          replaced(text, ":", " : "), replaced(text, ":", ":\x1b[1;32m"),
          replaced("\n" + text, "\n", "\n[   12.345678] "),
          replaced("\n" + text, "\n", "\n2024-03-01 10:20:30.123 -> "),
          replaced("\n" + text, "\n", "\n> "), text.substr(0, text.size() - 1),
          "CoreMark, STREAM and sysbench 1.0\n\x1b]0;board\aroot@board:~# ./run\n" + text + "# ",
          std::string(200'000, 'd') + "\n" + text}) {
      if (sample.text == kOldSysbenchFiles && pasted.ends_with("98304")) continue;
      EXPECT_EQ(summary(pasted), summary(text)) << pasted.substr(0, 300);
    }
  }
}

TEST(ScoreLogs, KeepsWhatTheLogSaysOfTheRun) {
  const host::scores::Score coremark = first(kCoremark);
  EXPECT_EQ(coremark.threads, 2);
  EXPECT_THAT(coremark.checks, Contains(Pair("crcfinal", "0cac")));
  for (const host::scores::Score& score :
       {coremark, first(kCoremark.substr(kCoremark.find("CoreMark 1.0")))}) {
    EXPECT_EQ(score.threads, 2);
    EXPECT_EQ(score.compiler, "GCC13.1.0");
    EXPECT_EQ(score.flags, "-O3 -I/opt/include");
  }
  EXPECT_EQ(first(kDhrystone11).program, "Dhrystone 1.1");
  EXPECT_EQ(first(kDhrystone22).program, "Dhrystone 2.2");
  EXPECT_EQ(first(kUnixbench).threads, 4);
  EXPECT_EQ(first(kStream).threads, 4);
  EXPECT_THAT(first(kStream).parameters, Contains(Pair("array_elements", "4000000")));
  EXPECT_THAT(first(kLinpack).parameters, Contains(Pair("order", "100")));
  EXPECT_THAT(first(kLinpackTable).parameters, Contains(Pair("order", "100")));
  EXPECT_THAT(first(kWhetstoneTable).notes, Contains(HasSubstr("N3 took no time")));
}

TEST(ScoreLogs, ConvertsUnitsAndOldHeadings) {
  EXPECT_DOUBLE_EQ(first(replaced(kWhetstone, "MIPS", "KIPS")).value, 0.8);
  EXPECT_DOUBLE_EQ(first(replaced(kLinpack, "98765 Kflops", "98.5 Mflops")).value, 98500);
  EXPECT_DOUBLE_EQ(first("DMIPS: 1500.5\nDMIPS/MHz: 1.5\n").value, 1500.5);
  EXPECT_EQ(
      summary(replaced(replaced(kStream, "Best Rate MB/s", "Rate (MB/s)"), "Copy", "Assignment")),
      summary(kStream));
}

TEST(ScoreLogs, ThreadedWhetstoneKeepsItsThreadsAndPrecision) {
  EXPECT_EQ(summary(kThreadedWhetstone), "whetstone mwips 1980.000000 2 \n");
  EXPECT_EQ(first(kThreadedWhetstone.substr(kThreadedWhetstone.find("  MWIPS MFLOPS"))).threads, 2);
  EXPECT_THAT(first(kThreadedWhetstone).parameters, Contains(Pair("precision", "single")));
  EXPECT_THAT(first(replaced(kThreadedWhetstone, "Single", "Double")).parameters,
              Contains(Pair("precision", "double")));
  EXPECT_FALSE(
      first(std::string(kThreadedWhetstone) + " Thread 2 IFMOPS Wrong Result Was 2.0\n").valid());
  EXPECT_EQ(read(kMpWhetstone).scores.at(2).threads, 4);
  EXPECT_EQ(read(kMpWhetstone).scores.at(2).value, 3600.5);
  EXPECT_THAT(summary("MWIPS 1980 Based on time for last thread to finish\n"),
              HasSubstr("how many threads"));
}

TEST(ScoreLogs, LinpacksSummaryKeepsItsOrderBuildAndResidual) {
  const host::scores::Score score = first(kLinpackSummary);
  EXPECT_THAT(score.parameters, Contains(Pair("order", "100")));
  EXPECT_THAT(score.parameters, Contains(Pair("precision", "single")));
  EXPECT_EQ(score.flags, "Opt 3 32 Bit");
  EXPECT_THAT(first(replaced(kLinpackSummary, " 1.9", " 5000.0")).invalid_reason,
              HasSubstr("residual is 5000.0"));
}

TEST(ScoreLogs, TinymembenchGivesLibcsRatesAndTheLatencyOfOrdinaryPages) {
  EXPECT_EQ(summary(kTinymembench),
            "tinymembench memcpy 1200.500000 1 \ntinymembench memset 4800.000000 1 \n"
            "tinymembench latency_ns 180.500000 1 \n");
}

TEST(ScoreLogs, SevenZipsRatingsAreFoundInEachLayout) {
  EXPECT_EQ(summary(kSevenZip9),
            "7zip mips 2550.000000 4 \n7zip compress_mips 1500.000000 4 \n"
            "7zip decompress_mips 3600.000000 4 \n");
  EXPECT_EQ(summary(kSevenZip23),
            "7zip mips 4000.000000 2 \n7zip compress_mips 3000.000000 2 \n"
            "7zip decompress_mips 5000.000000 2 \n");
  EXPECT_EQ(first(kSevenZip23).program, "7-Zip 23.01");
  EXPECT_THAT(summary(replaced(kSevenZip23, "175 ", " 60 ")), HasSubstr("only 60% of a CPU"));
  EXPECT_TRUE(read(replaced(kSevenZip23, "Dict ", "Method ")).scores.empty());
  EXPECT_TRUE(read(kSevenZip23.substr(kSevenZip23.find("Avr:"))).scores.empty());
}

TEST(ScoreLogs, TellsNbenchsTwoBaselinesApart) {
  EXPECT_THAT(summary(kNbench), HasSubstr("nbench integer_index 5.5"));
  EXPECT_THAT(summary(kNbench), HasSubstr("nbench original_integer_index 20.5"));
  EXPECT_THAT(summary(kNbench), HasSubstr("nbench bitfield 125000000"));
}

TEST(ScoreLogs, NamesAnUnnamedSysbenchTestByItsCommandOrSaysThatItInferred) {
  const std::string log = std::string(kSysbenchCpu.substr(0, kSysbenchCpu.find("Prime"))) +
                          "total time: 4.0s\ntotal number of events: 2\n";
  EXPECT_EQ(first(log).probe, "mutex");
  EXPECT_THAT(first(log).notes, Contains(HasSubstr("does not name its test")));
  EXPECT_EQ(summary("$ sysbench threads --events=2 run\n" + log),
            "threads events_per_s 0.500000 2 \n");
  EXPECT_EQ(first(replaced(log, "total time", "1024.00 MB transferred (256.00 MB/sec)\ntotal time"))
                .value,
            256);
}

TEST(ScoreLogs, JoinsALinpackResidualThatWasFlushedLast) {
  const size_t start = kLinpack.find("\nUnrolled");
  const std::string_view buffered = kLinpack.substr(start, kLinpack.find("\n    times") - start);
  const std::string log = replaced(kLinpack, buffered, "").append(buffered) + "\n";
  EXPECT_EQ(summary(log + log), summary(kLinpack) + summary(kLinpack));
  EXPECT_FALSE(first(replaced(log, "1.7", "9000.0")).valid());
}

struct Edit {
  std::string_view text, from, to, expected;
};

TEST(ScoreLogs, AFailedRunIsKeptAsInvalid) {
  for (const Edit& edit : std::initializer_list<Edit>{
           {kDhrystone, "Glob:            5", "Glob: 6", "Int_Glob: 6, not 5"},
           {kDhrystone, "35140010", "10", "Arr_2_Glob"},
           {kDhrystone, "3514000.0", "35140000.0", "too short"},
           {kDhrystone, "Dhrystones per Second", "Measured time too small", "too short"},
           {kDhrystoneLongbottom, "O.K.  1", "WRONG 0", "final value"},
           {kCoremark, "[1]crclist       : 0xe714", "[1]crclist : 0xe715", "crclist is e715"},
           {kCoremark, "2K performance", "2K validation", "validation run"},
           {kCoremark, "0xe9f5", "0x18f2", "seedcrc 18f2"},
           {kCoremark, "16.000000", "9.5", "too short"},
           {kCoremark, "200000", "20000", "does not follow"},
           {kCoremark, "Correct operation validated", "Errors detected", "Errors detected"},
           {kWhetstone, "25 sec", "1 sec", "too short"},
           {"Insufficient duration- Increase the LOOP count\n", "LOOP", "loop", "too short"},
           {kLinpack, "1.7", "51234.0", "residual"},
           {kLinpack, "1.7", "-nan", "residual"},
           {kLinpack, "98765", "inf", "finite"},
           {kStream, "Solution Validates", "Failed Validation on array a[]", "Failed Validation"},
           {kStream, "30000 clock", "3 clock", "too short"},
           {kNbench, "** WARNING: The", "Sort Error", "Sort Error"},
           {kSysbenchCpu, "CPU speed:", "FATAL: out of memory", "out of memory"}}) {
    EXPECT_THAT(first(replaced(edit.text, edit.from, edit.to)).invalid_reason,
                HasSubstr(edit.expected));
  }
}

TEST(ScoreLogs, ALogCutAnywhereIsNeverSilentOrFarOff) {
  for (const Sample& sample : kSamples) {
    // UnixBench's first line does not yet say which tests follow.
    const size_t start =
        sample.text == kUnixbench ? sample.text.find("lps") : sample.text.find('\n');
    for (size_t size = start; size < sample.text.size(); ++size) {
      const std::string_view text = sample.text.substr(0, size);
      host::scores::logs::LogScores found;
      const std::string error = error_of([&] { found = read(text); });
      if (error.starts_with("run.log, line")) continue;
      ASSERT_FALSE(found.scores.empty() && found.warnings.empty()) << text;
      if (found.warnings.empty() && found.scores[0].valid()) {
        ASSERT_NEAR(found.scores[0].value, sample.value, 1) << text;
      }
    }
  }
}

TEST(ScoreLogs, RefusesMangledNumbersByLine) {
  for (const Edit& edit :
       std::initializer_list<Edit>{{kDhrystone, "3514000.0", "3,514,000.0", "line 12:"},
                                   {kDhrystone, "3514000.0", "3\u202f514\u202f000", "line 12:"},
                                   {kDhrystone, "3514000.0", "3.514.000", "line 12:"},
                                   {kDhrystone, "3514000.0", "3.51E+06", "line 12:"},
                                   {kCoremark, "12500.000000", "12500,000000", "line 4:"},
                                   {kLinpack, "98765", "98.765", "line 8:"},
                                   {kLinpackTable, "64400.500", "64 400.500", "line 5:"},
                                   {kStream, "2000.5", "2 000.5", "line 6:"},
                                   {kLinpackSummary, "321.25", "321,25", "line 4:"},
                                   {kThreadedWhetstone, "1980", "1,980", "line 11:"},
                                   {kMpWhetstone, "1800.5", "1 800.5", "line 6:"},
                                   {kTinymembench, "1200.5", "1 200.5", "line 4:"},
                                   {kSevenZip9, "2550", "2 550", "line 6:"},
                                   {kNbench, "4.500", "4,500", "line 11:"},
                                   {kSysbenchCpu, "250.25", "250,25", "line 6:"}}) {
    EXPECT_THAT(error_of([&] { read(replaced(edit.text, edit.from, edit.to)); }),
                HasSubstr("run.log, " + std::string(edit.expected)));
  }
}

TEST(ScoreLogs, RefusesUtf16AndFindsNothingInOtherText) {
  std::string wide = "\xff\xfe";
  for (const char c : kWhetstone) wide += {c, '\0'};
  EXPECT_THAT(error_of([&] { read(wide); }), HasSubstr("UTF-16"));
  EXPECT_EQ(summary("processor : 0\nBogoMIPS : 48.00\nCopy: the file\n$ ./dhrystone\n"), "");
  EXPECT_EQ(summary(""), "");
}

TEST(ScoreLogs, DamagedTextGivesAnErrorOrFinitePositiveScores) {
  std::mt19937 random(1);
  constexpr std::string_view kBytes = " \n:.,-09e[(/\x1b\xe2";
  for (size_t round = 0; round < 3000; ++round) {
    std::string text(kSamples[round % kSamples.size()].text);
    for (int i = 0; i < 4; ++i) {
      text.replace(random() % text.size(), random() % 12, 1, kBytes[random() % kBytes.size()]);
    }
    host::scores::logs::LogScores found;
    error_of([&] { found = read(text); });
    for (const host::scores::Score& score : found.scores) {
      ASSERT_TRUE(!score.valid() || (score.value > 0 && std::isfinite(score.value))) << text;
    }
  }
}

class RealLogs : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(SAMPLES_DIR "/ice-evb")) GTEST_SKIP() << "no " SAMPLES_DIR;
  }
};

TEST_F(RealLogs, TheIceBoardHasItsKnownScoresPerMhz) {
  const auto per_mhz = [](const std::string& name) {
    const host::scores::Score score = first(read_file(SAMPLES_DIR "/ice-evb/" + name + ".txt"));
    EXPECT_EQ(score.invalid_reason, "");
    return score.value / 1200;
  };
  EXPECT_NEAR(per_mhz("dhrystone"), 5.85, 0.005);
  EXPECT_NEAR(per_mhz("coremark"), 6.948, 0.0005);
  EXPECT_NEAR(per_mhz("whetstone"), 4.21, 0.005);
  EXPECT_NEAR(per_mhz("linpack"), 542.5, 0.05);
}

TEST_F(RealLogs, OnlyShortAndValidationRunsAreInvalid) {
  for (const auto& entry : std::filesystem::directory_iterator(SAMPLES_DIR "/bench-logs")) {
    const std::string name = entry.path().filename();
    const bool bad = name.ends_with("too-short.txt") || name.ends_with("validation.txt");
    EXPECT_EQ(first(read_file(entry.path())).valid(), !bad) << name;
  }
}

TEST(ScoreLogs, AResultThatOverflowsIsInvalid) {
  EXPECT_FALSE(first("Rolled Double Precision 1" + std::string(307, '0') + " Mflops\n").valid());
}

}  // namespace
}  // namespace flame::test
