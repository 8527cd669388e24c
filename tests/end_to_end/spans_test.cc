// flame_span.h as a user builds it, and the commands that take its spans.
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/eventually.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;

class MarkedSpans : public testing::Test {
 protected:
  void compile(Arguments command) const {
    command.insert(command.end(), {"-O2", "-Wall", "-Wextra", "-pedantic", "-Wshadow",
                                   "-Wconversion", "-Werror", "-I" + source_path("include")});
    const RunResult result = run(command, user.options());
    ASSERT_EQ(result.status, 0) << testing::PrintToString(command) << result;
  }

  std::map<std::string, int> counts_in(const std::string& recording, Arguments more = {}) const {
    more.insert(more.begin(), {"latency", recording, "--json"});
    const RunResult result = user.flamehost(more);
    EXPECT_EQ(result.status, 0) << result;
    const auto latency = nlohmann::json::parse(result.out);
    std::map<std::string, int> counts;
    for (const auto& span : latency.at("spans")) counts[span.at("name")] = span.at("count");
    return counts;
  }

  Workstation user;
  const std::string marks = stripped_workloads() + "/marks";
};

TEST_F(MarkedSpans, TheHeaderCompilesWithoutWarningsEverywhere) {
  write_file(user.home() / "use.c",
             "#include <flame_span.h>\n"
             "void use(const char* name) { FLAME_SPAN(\"a\"); FLAME_SPAN(name); }\n");
  for (Arguments command : std::vector<Arguments>{{"gcc", "-std=c99"},
                                                  {"gcc", "-std=c99", "-DFLAME_SPAN_DISABLE"},
                                                  {"g++", "-xc++", "-std=c++11"},
                                                  {"clang-19", "-std=c11"},
                                                  {"clang-19", "-xc++", "-std=c++20"},
                                                  {"riscv64-linux-gnu-gcc", "-std=c99"},
                                                  {"aarch64-linux-gnu-g++", "-xc++"},
                                                  {"arm-linux-gnueabihf-gcc", "-std=c99"}}) {
    command.insert(command.end(), {"-c", "use.c"});
    compile(command);
  }
}

TEST_F(MarkedSpans, ComeFromEveryFileAndLibraryOfAProgramThatEndsAtOnce) {
  const auto write_source = [&](const char* file, const std::string& text) {
    write_file(user.home() / file, "#include <flame_span.h>\n" + text + "\n");
  };
  write_source("plugin.c", "void plugin(void) { FLAME_SPAN(\"plugin\"); }");
  write_source("part.cc", R"(extern "C" void part() {
    try { FLAME_SPAN("a name that goes on for more than forty bytes"); throw 1; } catch (int) {} })");
  write_source("main.c", R"(#include <dlfcn.h>
    #include <unistd.h>
    void part(void);
    int main(void) {
      errno = 77;
      { FLAME_SPAN("main"); if (errno != 77) return 1; part(); }
      const int free_descriptor = dup(0);
      close(free_descriptor);
      for (int i = 0; i < 3; ++i) {
        void* library = dlopen("./plugin.so", RTLD_NOW);
        void (*plugin)(void);
        *(void**)&plugin = dlsym(library, "plugin");
        plugin();
        dlclose(library);
      }
      return dup(0) != free_descriptor;
    })");
  compile({"gcc", "-shared", "-fPIC", "plugin.c", "-o", "plugin.so"});
  compile({"gcc", "main.c", "part.cc", "-lstdc++", "-o", "app"});
  EXPECT_EQ(run({"./app"}, user.options()).status, 0);
  EXPECT_EQ(run({"sh", "-c", "ulimit -f 1 && ./app"}, user.options()).status, 0);

  const RunResult recorded =
      run({flameagent_path(), "record", "-o", "run.flame", "--", "./app"}, user.options());
  ASSERT_EQ(recorded.status, 0) << recorded;
  const std::map<std::string, int> truth = {
      {"main", 1}, {"plugin", 3}, {"a name that goes on for more than forty ", 1}};
  EXPECT_EQ(counts_in("run.flame"), truth);
  ASSERT_EQ(user.flamehost({"pack", "run.flame", "-o", "packed.flame"}).status, 0);
  EXPECT_EQ(counts_in("packed.flame"), truth);
  EXPECT_EQ(
      counts_in("run.flame", {"--span", "a name that goes on for more than forty bytes"}).size(),
      1);

  const RunResult unknown = user.flamehost({"report", "run.flame", "--span", "frame"});
  EXPECT_EQ(unknown.status, 1);
  EXPECT_THAT(unknown.err, HasSubstr("the spans are 'plugin' (3), "));
  EXPECT_EQ(user.flamehost({"diff", "run.flame"}).status, 2);
}

TEST_F(MarkedSpans, OutliveOneOfTwoRecordingsAndStopAfterBoth) {
  Process program({marks, "watch"});
  const auto is_now = [&](const char* state) {
    return eventually([&] { return program.out().ends_with(state); });
  };
  ASSERT_TRUE(is_now("idle\n"));
  const std::string pid = std::to_string(program.pid());
  Process doomed({flameagent_path(), "record", "-p", pid, "-o", "doomed.flame"}, user.options());
  ASSERT_TRUE(is_now("recorded\n"));
  ASSERT_EQ(user.flamehost({"connect", "local", "-p", pid, "-d", "1s", "-o", "run.flame"}).status,
            0);
  EXPECT_GT(counts_in("run.flame")["watch"], 10);
  EXPECT_TRUE(program.out().ends_with("recorded\n"));

  doomed.signal(SIGKILL);
  EXPECT_TRUE(is_now("idle\n"));
  EXPECT_TRUE(program.running());
}

}  // namespace
}  // namespace flame::test
