// Programs built, stripped and packaged as distributions do it, and then really recorded.
#include <gmock/gmock.h>

#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kFunctions = "main;run_round;...;spin";
constexpr const char* kInlined = "call_inlined;inlined_outer;inlined_inner";

class Symbols : public testing::Test {
 protected:
  void shell(const std::string& script) const { output_of({"sh", "-ec", script}, user.options()); }

  // Writes output/build/app, and a stripped ./app.
  void build(const std::string& compiler) const {
    const std::string sources = source_path("tests/workloads");
    shell("mkdir -p output/build; " + compiler +
          " -O2 -g -DPLUGIN_IS_LINKED -o output/build/app '" + sources + "/shares.c' '" + sources +
          "/plugin.c'; strip -o app output/build/app");
  }

  void record() const {
    const RunResult result = user.flamehost(
        {"connect", "local", "-F", "999", "-o", "run.flame", "--", user.home() / "app", "0.7"});
    ASSERT_EQ(result.status, 0) << result;
  }

  FoldedStacks folded(Arguments more = {}) const {
    more.insert(more.begin(), {"export", "run.flame", "-f", "folded"});
    const RunResult result = user.flamehost(more);
    EXPECT_EQ(result.status, 0) << result;
    return FoldedStacks(result.out);
  }

  Workstation user;
};

class Toolchain : public Symbols, public testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(Each, Toolchain,
                         testing::Values("gcc", "gcc -static", "musl-gcc", "musl-gcc -static"));

TEST_P(Toolchain, AProgramWithNoSectionHeadersOrBuildIdHasWholeStacks) {
  build(std::string(GetParam()) + " -Wl,--build-id=none -Wl,--eh-frame-hdr");
  shell("llvm-objcopy --strip-sections app");
  record();
  const FoldedStacks bare = folded();
  const FoldedStacks named = folded({"-s", "output"});
  EXPECT_GT(100 - bare.percent("[[]truncated]"), 80) << bare;
  EXPECT_GT(named.without("[[]truncated]").percent(kFunctions), 80) << named;
  EXPECT_GT(named.percent(kFunctions), 80) << named;
  EXPECT_GT(named.percent(kInlined), 0) << named;
}

TEST_F(Symbols, MiniDebugInfoNamesFunctionsAndAPackedDebugFileAddsTheRest) {
  build("gcc");
  shell(R"(
    objcopy --only-keep-debug output/build/app app.debug; rm output/build/app
    objcopy --strip-debug app.debug mini; xz mini; objcopy --add-section .gnu_debugdata=mini.xz app
    mkdir -p output/app-dbg/usr/bin/.debug output/common; cp app.debug twin.debug
    dwz -m common -M /usr/lib/debug/.dwz/app app.debug twin.debug; mv common output/common/app
    objcopy --compress-debug-sections=zstd app.debug output/app-dbg/usr/bin/.debug/app
    rm app.debug)");
  record();
  EXPECT_GT(folded().percent(kFunctions), 80);
  EXPECT_EQ(folded().percent(kInlined), 0);
  EXPECT_GT(folded({"-s", "output"}).percent(kInlined), 0);

  const Arguments report = {"report", "run.flame", "-s", "output/app-dbg", "-s", "output/build"};
  for (const char* form : {"--modules", "--json"}) {
    Arguments arguments = report;
    arguments.emplace_back(form);
    EXPECT_THAT(user.flamehost(arguments).out,
                AllOf(HasSubstr("needs the dwz file /usr/lib/debug/.dwz/app"),
                      HasSubstr("-s output/build: it has no file of this build")));
  }
}

TEST_F(Symbols, ALocalRecordingOutlivesARebuild) {
  build("gcc");
  shell("mv output/build/app app");
  record();
  build("gcc -fno-inline");
  EXPECT_GT(folded().percent(kInlined), 0);
}

// debuginfod cannot be bound to one address, so it gets a network of its own with only loopback.
class Debuginfod : public Symbols {
 protected:
  static constexpr const char* kUrl = "http://127.0.0.1:8002";

  void SetUp() override {
    if (run({"unshare", "-rn", "true"}).status != 0) GTEST_SKIP() << "no network namespaces here";
    build("gcc");
    record();
    shell("rm -r cache; mkdir served; objcopy --only-keep-debug output/build/app served/app.debug");
    shell("cp served/app.debug twin; dwz -m served/common -M /absent served/app.debug twin");
    shell("mv app served/app");
    server.emplace(Arguments{"unshare", "-rn", "sh", "-ec",
                             "ip link set lo up; exec debuginfod -vvv -p 8002 -d db -F served"},
                   user.options());
    server->wait_for_line("started http server");
    for (const char* file : {"served/app ", "served/app.debug ", "served/common "}) {
      server->wait_for_line(std::string(file) + "mtime=");
    }
  }

  RunResult beside_server(Arguments arguments, const std::string& urls_variable = "") const {
    arguments.insert(arguments.begin(), {"nsenter", "-t", std::to_string(server->pid()), "-U", "-n",
                                         "--preserve-credentials", flamehost_path()});
    return run(arguments, user.options({.environment = {{"DEBUGINFOD_URLS", urls_variable},
                                                        {"DEBUGINFOD_CACHE_PATH", std::nullopt},
                                                        {"no_proxy", "*"}}}));
  }

  std::optional<Process> server;
};

TEST_F(Debuginfod, IsAskedOnlyWithTheFlag) {
  EXPECT_EQ(FoldedStacks(beside_server({"export", "run.flame"}, kUrl).out).percent("main"), 0);
  EXPECT_THAT(server->out() + server->err(), Not(HasSubstr("GET /buildid")));

  const RunResult result = beside_server({"export", "run.flame", "--debuginfod", kUrl});
  EXPECT_GT(FoldedStacks(result.out).percent(kFunctions), 80) << result << server->err();
  EXPECT_GT(FoldedStacks(result.out).percent(kInlined), 0);
  server->wait_for_line("GET /buildid");
}

TEST_F(Debuginfod, WhatItSendsIsCheckedAndItsAbsenceIsExplained) {
  // The server knows a file by its path and time, and so now sends another build.
  build("gcc -fno-inline");
  shell("touch -r served/app.debug output/build/app; mv output/build/app served/app.debug");
  const auto modules = [&](const std::string& url) {
    return beside_server({"report", "run.flame", "--modules", "--debuginfod", url});
  };
  EXPECT_THAT(modules("http://127.0.0.1:8003").out, HasSubstr("no server answered"));
  EXPECT_THAT(modules(kUrl).out, HasSubstr("the download was refused: its build id is"));
  EXPECT_EQ(modules("localhost").status, 2);
}

}  // namespace
}  // namespace flame::test
