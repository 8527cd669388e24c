#include "host/profiling/import/text/folded_reader.h"

#include <gmock/gmock.h>

#include <sstream>

#include "host/profiling/export/folded.h"
#include "tests/support/errors.h"

namespace flame::host::text {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

const std::string kClean = "main;bar;operator new(unsigned long) 2000\nmain;foo;malloc 1000\n";

// A byte at a time, as a pipe may deliver it.
model::Profile read(std::string_view text) {
  FoldedReader reader("in.folded");
  for (const char byte : text) reader.feed({&byte, 1});
  model::Profile profile = reader.finish();
  model::check_valid(profile);
  return profile;
}

std::string rewritten(std::string_view text) {
  const model::Profile profile = read(text);
  std::ostringstream out;
  exporter::write_folded(out, profile, profile.measures.front());
  return out.str();
}

TEST(FoldedReader, GivesBackTheSameStacksAndWeights) {
  for (const std::string& text :
       {kClean, "a;[truncated];libz.so+0x10;read_[k];f_[j] 3\n"s, "a 18446744073709551615\n"s,
        " 4\na;b 0\n"s, "Web Content 5\nWeb Content;main 1\n"s, "a;b 2\na;worker 1 20\n"s,
        "read the file 7\n"s, "int f(int) 1\nstd::vector<int> g();处理 2\n"s}) {
    EXPECT_EQ(rewritten(text), text);
  }
}

TEST(FoldedReader, RepeatedStacksAddUpInOneRow) {
  EXPECT_EQ(read("a;b 1\na 5\na;b 2.0\n").measures[0].weight, (std::vector<uint64_t>{3, 5}));
}

TEST(FoldedReader, FractionsAreKeptToAMillionth) {
  const model::Measure measure = read("a;b 1.5\na;c 0.25\na;b 2\na;d 1e-05\n").measures[0];
  EXPECT_EQ(measure.weight, (std::vector<uint64_t>{3'500'000, 250'000, 10}));
  EXPECT_EQ(measure.unit.name(), "millionths");
  for (const char* text : {"a;b 3.5\na;c 0.000001\na;d 10\n", "idle 0.5\nmain 1.25\n",
                           "idle 0.5\nmain;f 1.2340\nmain;g 7\n"}) {
    EXPECT_EQ(rewritten(text), text);
    EXPECT_TRUE(read(text).warnings.empty()) << text;
  }
  EXPECT_EQ(rewritten("a;b 0.9999999\na;c .5\n"), "a;b 1\na;c 0.5\n");
  EXPECT_EQ(rewritten("a;b 9000000000000000001.5\n"), "a;b 9000000000000000001\n");
}

TEST(FoldedReader, WholeWeightsWithAPointStaySamples) {
  const model::Measure measure = read("a;b 31.0\na;c 2.00\na;d 1.5e3\n").measures[0];
  EXPECT_EQ(measure.weight, (std::vector<uint64_t>{31, 2, 1500}));
  EXPECT_EQ(measure.unit, support::Unit::kSamples);
}

TEST(FoldedReader, TheOtherWeightsSayWhetherThreeDecimalsAreThousands) {
  EXPECT_TRUE(read("a;b 1.250\na;c 7\na;d 0.125\n").warnings.empty());
  EXPECT_EQ(rewritten("a;b 1.250\na;c 7\na;d 1500\n"), "a;b 1.25\na;c 7\na;d 1500\n");
  EXPECT_THAT(read("a;b 1.250\na;c 2.000\n").warnings.at(0).text, HasSubstr("decimal points"));
  EXPECT_EQ(rewritten("a;b 1.250\na;c 0\n"), "a;b 1.25\na;c 0\n");
}

TEST(FoldedReader, MarksKernelUnnamedAndCutFrames) {
  const model::Profile profile = read("app;[truncated];libz.so+0x10;read_[k] 1\napp;operator+ 3\n");
  EXPECT_EQ(profile.frames[1].kind, model::FunctionKind::kTruncated);
  EXPECT_EQ(profile.frames[2].kind, model::FunctionKind::kUnnamed);
  EXPECT_TRUE(profile.frames[3].kernel);
  EXPECT_EQ(profile.strings[profile.frames[3].function], "read");
  EXPECT_EQ(profile.frames[4].kind, model::FunctionKind::kCode);
  EXPECT_EQ(model::complete_share(profile, profile.measures[0]), 0.75);
}

TEST(FoldedReader, ReadsTextAsItIsSavedOrPasted) {
  for (const std::string& text :
       {"\xEF\xBB\xBF" + kClean, "```\n" + kClean + "```",
        "\n# by hand; run 2\n\n" + kClean + "\n  \n",
        "main;foo;malloc\u00a0\t1000\r\n  main;bar;operator new(unsigned long)   2000 \r\n"s,
        "main; foo; malloc 1000\rmain;bar;operator new(unsigned long); 2000"s}) {
    EXPECT_EQ(rewritten(text), kClean) << text;
    EXPECT_TRUE(read(text).warnings.empty()) << text;
  }
}

TEST(FoldedReader, SkipsATitleOrPromptAndSaysWhichLine) {
  for (const char* title : {"CPU profile", "Profile of release 2", "Test run 3\n", "Release 1.2",
                            "$ head -n 20", "me@pc:~$ cd x;head -n 20", "#main;old 5"}) {
    const std::string text = "\r\n"s + title + "\n" + kClean;
    EXPECT_EQ(rewritten(text), kClean) << title;
    EXPECT_THAT(read(text).warnings.at(0).text, HasSubstr("skipped line 2 of in.folded"));
  }
}

TEST(FoldedReader, SaysWhenItCountsWhatMayBeATitle) {
  const std::string text = "Web Content 5\n" + kClean;
  EXPECT_EQ(rewritten(text), text);
  EXPECT_THAT(read(text).warnings.at(0).text, HasSubstr("counted line 1"));
}

TEST(FoldedReader, ARefusalNamesItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a;b 1\r\n\r\noops\r\na 2\r\n", "line 3 of in.folded (oops) does not end in"},
      {"a;b\na;c 1\n", "line 1 of in.folded (a;b) does not end in"},
      {"a;b 1,5\n", "write a fraction with a point"},
      {"a;b 1.2E+07\n", "not a plain number"},
      {"a;b 1.234.567\n", "thousands"},
      {"a;b 1.5 2.5\na;c 3.5 0.5\n", "flamehost diff"},
      {"period = 10\n", "holds no stack"},
      {"a;b 1,000\n", "thousands"},
      {"a;b 1.000\na;c 20\n", "line 1 of in.folded (a;b 1.000) has a point that may be"},
      {"a;b -1\n", "negative"},
      {"a;b 18446744073709551616\n", "does not fit in 64 bits"},
      {"a 18446744073709551615\nb 1\n", "sum of the weights"},
      {"a;b 1 2\na;c 3 0\n", "flamehost diff"},
      {"\xFF\xFEm\0"s, "is UTF-16"},
      {"\x1f\x8b\x08\0"s, "binary"},
      {"# nothing\n\n", "in.folded has only blank lines"},
      {"nothing\n", "holds no stack"}};
  for (const auto& refused : cases) {
    EXPECT_THAT(test::error_of([&] { read(refused.first); }), HasSubstr(refused.second));
  }
}

TEST(FoldedReader, RefusesALineWithoutEnd) {
  const std::string line(FoldedReader::kMaxLineBytes + 1, 'a');
  EXPECT_THAT(test::error_of([&] { FoldedReader("in").feed(line); }), HasSubstr("over 16 MiB"));
}

}  // namespace
}  // namespace flame::host::text
