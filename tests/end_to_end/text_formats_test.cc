#include <gmock/gmock.h>

#include <regex>
#include <sstream>

#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kFolded = "app;main;<[u8: 4]>::eq 30\napp;main;libz.so+0x10;read_[k] 12\n";
const std::string kPerfScript = "app 412 1.000000: 7 cycles: \n\t1200 main (/bin/app)\n\n";

class TextFormats : public testing::Test {
 protected:
  RunResult exported(const std::string& input, const std::string& format = "folded") const {
    return user_.flamehost({"export", "-", "-f", format}, {.input = input});
  }
  static std::string gzipped(const std::string& text) {
    return output_of({"gzip"}, {.input = text});
  }

  Workstation user_;
};

uint64_t total(const std::string& folded) {
  uint64_t sum = 0;
  std::istringstream in(folded);
  for (std::string line; std::getline(in, line);) sum += std::stoull(line.substr(line.rfind(' ')));
  return sum;
}

TEST_F(TextFormats, AnExportsFormatFollowsItsName) {
  for (const auto& [name, start] :
       {std::pair("a.pb.gz", "\x1f\x8b"), {"a.speedscope.json", "{"}, {"a.txt", "app;"}}) {
    user_.flamehost({"export", "-", "-o", name}, {.input = kFolded});
    EXPECT_THAT(read_file(user_.home() / name), testing::StartsWith(start));
  }
}

TEST_F(TextFormats, ContentTellsThemApartGzippedOrNot) {
  const std::pair<std::string, std::string> cases[] = {
      {kFolded, kFolded},
      {kPerfScript, "app;main 7\n"},
      {"@[\n\t1200 main+4 (/bin/app)\n, app]: 5\n", "app;main 5\n"}};
  for (const auto& [text, folded] : cases) {
    EXPECT_EQ(exported(text).out, folded);
    EXPECT_EQ(exported(gzipped(text)).out, folded);
    const std::string members = gzipped(text.substr(0, 9)) + gzipped(text.substr(9));
    EXPECT_EQ(exported(members + std::string(100, '\0')).out, folded);
  }
}

TEST_F(TextFormats, GzipMayHoldFarMoreThanOnePiece) {
  std::string text;
  for (int sample = 0; sample < 50'000; ++sample) text += kPerfScript;
  EXPECT_EQ(exported(gzipped(text)).out, "app;main 350000\n");
}

TEST_F(TextFormats, BadInputIsRefusedWithItsCause) {
  const std::string whole = gzipped(kFolded);
  const std::pair<std::string, std::string> cases[] = {
      {whole.substr(0, whole.size() - 3), "gzip data that is truncated"},
      {whole + "more", "gzip data that is damaged"},
      {gzipped(""), "is empty"},
      {gzipped("FLAMER"), "is truncated"},
      {"Dear reader\n", "perf script text, folded stacks"},
      {std::string("\177ELF\0", 5), "The supported formats"}};
  for (const auto& [input, cause] : cases) {
    const RunResult result = exported(input);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }
}

TEST_F(TextFormats, AReportClaimsOnlyWhatTheTextSays) {
  const RunResult result = user_.flamehost({"report", "-"}, {.input = kPerfScript});
  EXPECT_THAT(result.out, HasSubstr("perf script · cycles · 7 cycles"));
  EXPECT_THAT(result.out, Not(testing::AnyOf(HasSubstr("complete"), HasSubstr("lost"))));
}

TEST_F(TextFormats, FoldedStacksComeBackThroughPerfScript) {
  const RunResult text = exported(kFolded, "perf-script");
  EXPECT_THAT(text.err, HasSubstr("periods"));
  EXPECT_EQ(exported(text.out).out, kFolded);
}

// What the importers of FlameGraph, speedscope and the Firefox Profiler all rely on.
TEST_F(TextFormats, PerfScriptHasTheLinesThatOtherToolsExpect) {
  const std::regex first(R"(\S.+? +\d+(/\d+)? +(\[\d+\] +)?\d+\.\d+: +(\d+ )?\S+: )");
  const std::regex frame(R"(\t *[0-9a-f]+ .+ \(\S+\))");
  const std::string text =
      exported("a 1/2 [000] 1.000000: 3 cycles: \n\t12 f(int, int) (/my app)\n", "perf-script").out;
  ASSERT_TRUE(text.starts_with("# ========\n") && text.ends_with("\n\n")) << text;
  std::istringstream in(text.substr(text.find("\n#\n") + 3));
  for (const std::regex& expected : {first, frame}) {
    std::string line;
    std::getline(in, line);
    EXPECT_TRUE(std::regex_match(line, expected)) << line;
  }
}

TEST_F(TextFormats, FlamegraphPlDrawsOurFoldedStacks) {
  const RunResult svg =
      run({"perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"},
          {.input =
               exported(kPerfScript + "app 1 2.000000: 5 cycles: \n\t1 <[u8; 4]>::eq (/a)\n").out});
  EXPECT_EQ(svg.err, "");
  EXPECT_THAT(svg.out, HasSubstr("all (12 samples, 100%)"));
  EXPECT_THAT(svg.out, HasSubstr("main (7 samples"));
  EXPECT_THAT(svg.out, HasSubstr("([u8: 4])::eq (5 samples"));
}

TEST_F(TextFormats, EveryChoiceOfFieldsOfTheRealPerfGivesTheSameProfile) {
  const std::string data = user_.home() / "perf.data";
  const RunResult recorded =
      run({"perf", "record", "-N", "-g", "-e", "cpu-clock", "-c", "1000000", "--sample-cpu", "-o",
           data, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200000"},
          user_.options());
  if (recorded.status != 0) GTEST_SKIP() << "perf cannot record here: " << recorded.err;
  const auto script = [&](Arguments flags) {
    flags.insert(flags.begin(), {"perf", "script", "-i", data});
    return output_of(flags, user_.options());
  };
  const auto samples = static_cast<uint64_t>(std::ranges::count(script({"-F", "tid"}), '\n'));
  ASSERT_GT(samples, 0);

  const RunResult plain = exported(script({}));
  EXPECT_EQ(total(plain.out), samples * 1'000'000);
  for (const Arguments& flags :
       {Arguments{"--header", "--show-mmap-events", "--show-task-events", "--ns"},
        Arguments{"-F", "+pid,+misc"}, Arguments{"-F", "comm,period,ip,sym,dso"}}) {
    const RunResult result = exported(script(flags));
    EXPECT_EQ(result.out + result.err, plain.out) << flags.back();
  }
  for (const char* fields : {"ip,sym,dso", "comm,ip,sym", "tid,ip", "comm,tid,event,ip,sym,dso",
                             "cpu,time,ip,sym", "comm,pid,tid,cpu,ip,sym,symoff,dso"}) {
    for (const Arguments& flags : {Arguments{"-F", fields}, Arguments{"-G", "-F", fields}}) {
      const RunResult result = exported(script(flags));
      EXPECT_EQ(total(result.out), samples) << flags[0] << ' ' << fields << '\n' << result.err;
    }
  }
}

}  // namespace
}  // namespace flame::test
