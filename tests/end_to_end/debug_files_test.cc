// Real recordings whose debug data is split off, or is at other addresses than the program's.
#include <gmock/gmock.h>

#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kLibrary = R"(
volatile unsigned long sink;
static inline __attribute__((always_inline)) void stir(long count) {
  while (count-- > 0) sink = sink * 5 + count;
}
__attribute__((noinline)) static void churn(long count) {
  volatile char frame[200];
  frame[0] = 0;
  stir(count + frame[0]);
}
void enter(long count) { churn(count); sink++; }
)";
constexpr const char* kProgram = R"(
#include <time.h>
void enter(long count);
int main(void) { while (clock() < CLOCKS_PER_SEC / 4) enter(1000000); }
)";
constexpr const char* kWholeStack = "_start;...;main;enter;churn;stir";

class DebugFiles : public testing::Test {
 protected:
  DebugFiles() {
    write_file(user.home() / "library.c", kLibrary);
    write_file(user.home() / "app.c", kProgram);
  }

  void shell(const std::string& script) const { output_of({"sh", "-ec", script}, user.options()); }

  RunResult flamehost(const Arguments& arguments) const {
    RunResult result = user.flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return result;
  }

  void record() const {
    flamehost({"connect", "local", "-F", "999", "-o", "run.flame", "--", user.home() / "app"});
  }

  void expect_chain(const std::string& chain, const std::string& input, const Arguments& symbols) {
    Arguments arguments = {"export", input, "-f", "folded", "--all-warnings"};
    for (const std::string& path : symbols) arguments.insert(arguments.end(), {"-s", path});
    const RunResult result = flamehost(arguments);
    messages = result.err;
    EXPECT_GT(FoldedStacks(result.out).percent(chain), 80)
        << input << " " << testing::PrintToString(symbols) << result;
  }

  Workstation user;
  std::string messages;
};

TEST_F(DebugFiles, MissingSplitDwarfIsAWarningAndItsPackageTheRemedy) {
  shell(R"(gcc -O2 -g -gdwarf-4 -gsplit-dwarf -c app.c library.c; gcc app.o library.o -o app
           mkdir kept; dwp -e app -o kept/app.dwp; rm *.dwo)");
  record();
  expect_chain("main;enter;churn", "run.flame", {});
  EXPECT_THAT(messages, ContainsRegex("app may lack inlined frames in .*%.*give -s this build's"));
  EXPECT_THAT(flamehost({"report", "run.flame", "--modules"}).out,
              HasSubstr("2 of the 2 split units"));
  for (const char* given : {"kept", "kept/app.dwp"}) {
    expect_chain(kWholeStack, "run.flame", {given});
    EXPECT_THAT(messages, AllOf(Not(HasSubstr("inlined")), Not(HasSubstr("none of the binaries"))));
  }
  shell("mv kept/app.dwp .");
  expect_chain(kWholeStack, "run.flame", {});
}

// The board's copy is linked at the first address, and the workstation's at the second.
class Prelink : public DebugFiles,
                public testing::WithParamInterface<std::pair<std::string, std::string>> {
 protected:
  // Only .debug_frame describes the library's frames.
  void SetUp() override {
    shell("board=" + GetParam().first + " other=" + GetParam().second + R"(
      gcc -O2 -g -fPIC -fno-asynchronous-unwind-tables -c library.c
      link() { gcc -shared library.o -Wl,--build-id=0x0123456789abcdef,-Ttext-segment=$1 -o $2; }
      link $board libwork.so; strip libwork.so
      link $other whole; objcopy --only-keep-debug whole debug; strip -o stripped whole
      gcc -O2 app.c -L. -lwork -Wl,-rpath,'$ORIGIN' -o app)");
  }

  void expect_every_mix(const std::string& input) {
    expect_chain(kWholeStack, input, {"whole"});
    expect_chain(kWholeStack, input, {"debug"});
    EXPECT_THAT(flamehost({"annotate", input, "churn", "-s", "debug"}).out,
                AllOf(HasSubstr("sink * 5"), HasSubstr("lea")));
    flamehost({"export", input, "-f", "pprof", "-o", "unnamed.pprof"});
    shell("rm -rf libwork.so .cache");
    expect_chain(kWholeStack, input, {"whole"});
    expect_chain(kWholeStack, input, {"debug"});
    expect_chain(kWholeStack, input, {"stripped", "debug"});
    expect_chain("churn;stir", "unnamed.pprof", {"whole"});
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Prelink,
                         testing::Values(std::pair("0x41000000", "0"),
                                         std::pair("0", "0x41000000")));

TEST_P(Prelink, ARecordingIsNamedAndUnwoundFromAnyCopy) {
  record();
  expect_every_mix("run.flame");
}

TEST_P(Prelink, SoIsPerfData) {
  const RunResult perf = run({"perf", "record", "--no-bpf-event", "-N", "--buildid-all", "-e",
                              "cpu-clock:u", "-F", "999", "--call-graph=dwarf", "./app"},
                             user.options());
  if (perf.status != 0) GTEST_SKIP() << "perf cannot record here: " << perf.err;
  expect_every_mix("perf.data");
}

}  // namespace
}  // namespace flame::test
