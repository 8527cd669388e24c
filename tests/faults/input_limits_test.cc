#include <gmock/gmock.h>

#include "tests/host/profiling/import/perf_data/perf_file.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string repeated(const std::string& part, size_t times) {
  std::string whole;
  whole.reserve(part.size() * times);
  while (times-- > 0) whole += part;
  return whole;
}

// A protobuf field that has a length.
std::string field(int number, const std::string& bytes) {
  std::string encoded(1, static_cast<char>(number << 3 | 2));
  size_t length = bytes.size();
  for (; length >= 128; length >>= 7) encoded += static_cast<char>(length | 128);
  return encoded + static_cast<char>(length) + bytes;
}

// One sample type, function 1 of that name, and location 1 with so many lines of it.
std::string pprof_tables(const std::string& name = "f", size_t lines = 1) {
  return field(1, "") + field(6, "") + field(6, name) + field(5, "\x08\x01\x10\x01") +
         field(4, "\x08\x01" + repeated(field(4, "\x08\x01"), lines));
}

std::string pprof_sample(size_t depth) {
  return field(2, field(1, std::string(depth, 1)) + "\x10\x01");
}

class InputLimits : public testing::Test {
 protected:
  // `source` is a shell command, and may never end. "$in" is the file of given().
  void expect_refusal(const std::string& source, const std::string& cause,
                      const std::string& command = "report", int cap_mib = 512) {
    const std::string script = "in=input; { " + source + "; } 2>/dev/null | prlimit --as=" +
                               std::to_string(cap_mib * (1L << 20)) + " \"$0\" " + command + " -";
    const RunResult result = run({"sh", "-c", script, flamehost_path()},
                                 user_.options({.environment = {{"TMPDIR", user_.home() / ""}}}));
    EXPECT_EQ(result.status, 1) << source << result;
    EXPECT_THAT(result.err, HasSubstr("standard input")) << source;
    EXPECT_THAT(result.err, HasSubstr(cause)) << source;
    EXPECT_THAT(result.err, Not(HasSubstr("\x1b"))) << source;
    EXPECT_LT(result.err.size(), 1000) << source;
  }

  void given(const std::string& bytes) { write_file(user_.home() / "input", bytes); }

  Workstation user_;
};

TEST_F(InputLimits, EndlessInputIsRefused) {
  expect_refusal("cat /dev/zero", "zero byte");
  expect_refusal("tr '\\0' a </dev/zero", "over 16 MiB");
  expect_refusal("yes", "hold no stack");
  expect_refusal("printf PERFILE2; cat /dev/zero", "damaged header");
  expect_refusal("printf gmon; cat /dev/zero", "another version");
  expect_refusal("printf 'gmon\\1'; cat /dev/zero", "over 256 MiB", "report", 1024);
  expect_refusal("echo 'a;b 1' | gzip; cat /dev/zero", "over 64 MiB of zeros");
  expect_refusal("cat /dev/zero", "over 16 MiB", "info");
  expect_refusal("cat /dev/zero", "over 64 MiB", "compare");
}

TEST_F(InputLimits, RunningOutOfMemoryIsAnErrorThatNamesTheInput) {
  given(pprof_tables() + repeated(pprof_sample(1), 10'000));
  expect_refusal("cat $in /dev/zero", "needs more memory", "report", 256);
}

TEST_F(InputLimits, GzipBombsAreRefused) {
  given(PerfFile().pipe_form());
  const std::string bomb = "{ cat $in; head -c 80M /dev/zero; } | gzip";
  expect_refusal(bomb + " | tee bomb.gz", "over 1000 times its size");
  expect_refusal("gzip <bomb.gz", "over 1000 times its size");
  expect_refusal("echo 'a;b 1' | gzip | gzip | gzip | gzip", "more than 3 times over");
}

TEST_F(InputLimits, ZstdBombsInPerfDataAreRefused) {
  for (const size_t body_bytes : {0, 65'000}) {
    PerfFile file;
    const std::string records =
        repeated(record(70, 0, std::string(body_bytes, 0)), (16 << 20) / (body_bytes + 8));
    file.data = repeated(compressed(records, 81, 60'000), 100);
    given(file.file_form());
    expect_refusal("cat $in", "each compressed byte unpacks to over");
  }
}

TEST_F(InputLimits, EveryFormatHasTheSameLimitOfDepth) {
  const std::string limit = "past the limit of 100000 frames";
  expect_refusal("yes 'f;' | head -n 100001 | tr -d '\\n'; echo ' 1'", limit);
  expect_refusal("echo 'app 1 1.000000: cycles:'; yes '\t11a6 f (/app)'", limit);
  expect_refusal("echo '@['; yes f+1", limit);
  expect_refusal("echo '@['; yes ,", limit);
  given(pprof_tables() + pprof_sample(100'001));
  expect_refusal("cat $in", limit);

  given(repeated("f;", 99'999) + "f 1\n");
  EXPECT_EQ(user_.flamehost({"export", "input"}).out, read_file(user_.home() / "input"));
}

TEST_F(InputLimits, ViewsAreLimited) {
  expect_refusal("seq -f 'app 1 1.000000: e%g:' inf", "over 8192 different events");
  expect_refusal("echo 'Attaching 1 probe'; seq -f '@m%g[a]: 1' inf", "over 8192 different maps");
  given(pprof_tables() + repeated(field(1, ""), 8192));
  expect_refusal("cat $in", "over 8192 sample types");
  given(PerfFile{.events = std::vector(8193, software_event(0))}.file_form());
  expect_refusal("cat $in", "over 8192 events");
}

TEST_F(InputLimits, ASmallPprofProfileCannotUnfoldToAHugeOne) {
  given(pprof_tables("f", 10'000) + repeated(pprof_sample(9), 1000));
  expect_refusal("cat $in", "expand to over 1000 times");
  given(pprof_tables(std::string(50'000, 'f'), 10'000) + pprof_sample(1));
  expect_refusal("cat $in", "one location expands to over 64 MiB");
  given(pprof_tables() + field(13, std::string(100'001, '\0')));
  expect_refusal("cat $in", "over 100000 comments");
  given(pprof_tables() + field(2, repeated(repeated(field(3, ""), 1000), 30'001)));
  expect_refusal("cat $in", "over 30000000 samples, labels");
}

TEST_F(InputLimits, WeightsThatOverflowAreRefused) {
  PerfFile file;
  for (uint64_t index = 0; index < 66'000; ++index) file.sample(1, 0x10, (1UL << 48) - index % 2);
  given(file.file_form());
  expect_refusal("cat $in", "more than 64 bits");
  given(pprof_tables() + repeated(field(2, "\x10" + std::string(8, '\xff') + "\x7f"), 3));
  expect_refusal("cat $in", "more than 64 bits");
}

TEST_F(InputLimits, LogsAndCpuinfoAreLimited) {
  expect_refusal("yes | head -n 2000001", "over 2000000 lines", "compare");
  expect_refusal("yes 'Copy: 1 1 1 1' | head -n 21000", "over 100000 results", "compare");
  expect_refusal("head -c 4M /dev/zero | tr '\\0' '\\377'", "has no cpuinfo", "info");
  expect_refusal("seq -f 'processor : %g' 70000", "over 65536 entries", "info");
  expect_refusal("printf 'processor : 0\\nisa : rv64%020000d' 0", "bytes in one field", "info");
  expect_refusal("echo 'Processor : ARMv7'; seq -f 'processor : %g' 300; echo 'CPU part : 1'",
                 "over 256 CPUs", "info");
  expect_refusal("seq 300 | sed 's/.*/processor : &\\nisa : rv64i_z&/'", "over 256 kinds", "info");
}

TEST_F(InputLimits, QuotedInputCannotDriveTheTerminal) {
  expect_refusal("printf 'a;b 1\\n\\033]0;title\\007\\n'", "\\x1b]0;title\\x07");
  expect_refusal("printf '@[\\n f+1\\n]: -\\033[2J\\n'", "\\x1b[2J");
}

}  // namespace
}  // namespace flame::test
