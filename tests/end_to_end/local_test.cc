// The commands as a user types them, against the native agent.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kNamedChain = "gateway;...;main;run_event_loop";

class Local : public testing::Test {
 protected:
  // The gateway runs until it is ended.
  RunResult record(Arguments more = {}) const {
    more.insert(more.begin(), {"connect", "local", "-F", "499", "-d", "1s", "-o", "run.flame"});
    more.insert(more.end(), {"--", gateway});
    return user.flamehost(more);
  }

  FoldedStacks folded(Arguments more = {}) const {
    more.insert(more.begin(), {"export", "run.flame", "-f", "folded"});
    const RunResult result = user.flamehost(more);
    EXPECT_EQ(result.status, 0) << result;
    return FoldedStacks(result.out);
  }

  std::string file(std::string_view name) const { return read_file(user.home() / name); }

  Workstation user;
  const std::string gateway = stripped_workloads() + "/gateway";
  const std::string symbols = unstripped_workloads();
};

TEST_F(Local, ConnectPrintsTheHottestFunctionsAndDrawsThem) {
  const RunResult result = record({"-s", symbols});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("complete"));
  EXPECT_THAT(result.out, HasSubstr("gateway"));
  EXPECT_THAT(result.err, HasSubstr("Flame graph: run.html"));
  EXPECT_THAT(file("run.html"), HasSubstr("<canvas"));

  ASSERT_EQ(user.flamehost({"flame", "run.flame", "-s", symbols, "-o", "run.svg"}).status, 0);
  EXPECT_THAT(file("run.svg"), HasSubstr("run_event_loop"));
}

TEST_F(Local, FiltersSplitARecordingAndItsFoldedTextAlike) {
  ASSERT_EQ(record().status, 0);
  const FoldedStacks all = folded({"-s", symbols});
  EXPECT_EQ(folded({"--time", ",500ms"}).total() + folded({"--time", "0.5,"}).total(), all.total());

  const std::string text = user.flamehost({"export", "run.flame", "-s", symbols}).out;
  EXPECT_EQ(user.flamehost({"export", "-"}, {.input = text}).out, text);
  const RunResult focused = user.flamehost({"export", "-", "--focus", "^main$"}, {.input = text});
  EXPECT_EQ(FoldedStacks(focused.out).total(), all.with("main").total());
  EXPECT_THAT(focused.err, HasSubstr("filtered by --focus '^main$'"));
  const RunResult table = user.flamehost({"report", "-", "--focus", "main"}, {.input = text});
  EXPECT_THAT(table.out, HasSubstr("filtered by"));
  EXPECT_THAT(table.err, Not(HasSubstr("filtered by")));
  EXPECT_EQ(user.flamehost({"report", "-", "--time", "0,1"}, {.input = text}).status, 1);
  EXPECT_EQ(user.flamehost({"report", "-", "--focus", "("}, {.input = text}).status, 2);
}

TEST_F(Local, TheReportAndTheFoldedStacksAgree) {
  ASSERT_EQ(record().status, 0);
  const RunResult result =
      user.flamehost({"report", "-", "--json", "-s", symbols}, {.input = file("run.flame")});
  const auto report = nlohmann::json::parse(result.out);
  const FoldedStacks stacks = folded({"-s", symbols});
  EXPECT_GT(stacks.total(), 0);
  EXPECT_EQ(report.at("samples"), stacks.total());
  uint64_t self = 0;
  for (const auto& function : report.at("functions")) {
    self += function.at("self").get<uint64_t>();
    if (function.at("name") == "main") {
      EXPECT_EQ(function.at("total"), stacks.with("main").total());
    }
  }
  EXPECT_EQ(self, stacks.total());
}

TEST_F(Local, SymbolsCanBeSuppliedLater) {
  const RunResult result = record();
  EXPECT_THAT(result.err, HasSubstr("gateway has unnamed frames"));
  EXPECT_GT(folded().percent("gateway+0x*"), 80);
  EXPECT_EQ(folded().percent("main"), 0);
  EXPECT_GT(folded({"-s", symbols}).percent(kNamedChain), 80);
}

TEST_F(Local, AnotherBuildLendsNoNamesAndBothIdsAreGiven) {
  const std::string other = user.home() / "gateway";
  fs::copy_file(symbols + "/threads", other);
  const RunResult result = record({"-s", other});
  for (const std::string& program : {gateway, other}) {
    const std::string notes = output_of({"readelf", "-n", program});
    EXPECT_THAT(result.err, HasSubstr(notes.substr(notes.find("Build ID: ") + 10, 40)));
  }
  EXPECT_EQ(folded({"-s", other}).percent("main"), 0);
}

TEST_F(Local, AChildThatIsAlreadyRunningIsFollowed) {
  Process parent({"sh", "-c", R"(setpriv --pdeathsig KILL "$0" & echo started; wait)", gateway});
  parent.wait_for_line("started");
  const RunResult result = user.flamehost(
      {"connect", "local", "-p", std::to_string(parent.pid()), "-d", "1s", "-o", "run.flame"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_GT(folded({"-s", symbols}).percent(kNamedChain), 50);
}

TEST_F(Local, CtrlCEndsTheRecordingInGoodOrder) {
  Process connect({flamehost_path(), "connect", "local", "-o", "run.flame", "--", gateway},
                  user.options());
  connect.wait_for_line("samples, ");
  connect.signal(SIGINT);
  const RunResult result = connect.wait();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, Not(HasSubstr("breaks off")));
  EXPECT_GT(folded({"-s", symbols}).percent(kNamedChain), 50);
}

TEST_F(Local, ACommandsOutputStaysTextAndOffStandardOutput) {
  const RunResult result = user.flamehost(
      {"connect", "local", "--json", "--", "sh", "-c", R"(printf 'a\033[2Jb\n'; exit 3)"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_TRUE(nlohmann::json::accept(result.out)) << result;
  EXPECT_THAT(result.err, HasSubstr("a\\x1b[2Jb"));
  EXPECT_THAT(result.err, HasSubstr("exited with status 3"));
}

TEST_F(Local, ARecordingCutBeforeItsSamplesDoesNotBlameTheTarget) {
  const RunResult recorded =
      run({flameagent_path(), "record", "-o", "run.flame", "--", "true"}, user.options());
  ASSERT_EQ(recorded.status, 0) << recorded;
  std::string cut = file("run.flame");
  cut.pop_back();
  const RunResult result = user.flamehost({"report", "-"}, {.input = cut});
  EXPECT_THAT(result.err, testing::AnyOf(HasSubstr("breaks off"), HasSubstr("is truncated")));
  EXPECT_THAT(result.err, Not(HasSubstr("used too little")));
}

TEST_F(Local, JoinedRecordingsAreRefused) {
  ASSERT_EQ(user.flamehost({"connect", "local", "-o", "run.flame", "--", "true"}).status, 0);
  const RunResult result =
      user.flamehost({"report", "-"}, {.input = file("run.flame") + file("run.flame")});
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("several recordings"));
}

TEST_F(Local, NoCommandDestroysARecording) {
  ASSERT_EQ(record().status, 0);
  const std::string first = file("run.flame");
  EXPECT_EQ(user.flamehost({"export", "run.flame", "-o", "run.flame"}).status, 2);
  EXPECT_EQ(user.flamehost({"connect", "local", "-o", "run.flame", "--", "/no/such"}).status, 1);
  EXPECT_TRUE(file("run.flame") == first);

  EXPECT_THAT(record().err, HasSubstr("is now run.flame.old"));
  EXPECT_TRUE(file("run.flame.old") == first);
}

TEST_F(Local, WhatCannotBeShownIsRefusedBeforeTheCommandStarts) {
  fs::create_directory(user.home() / "taken.html");
  const std::vector<std::tuple<Arguments, int, std::string>> cases = {
      {{"--live", "--view", "wall"}, 2, "--view wall needs --off-cpu"},
      {{"--view", "off-cpu", "--alloc"}, 2, "--view off-cpu needs --off-cpu"},
      {{"--view", "leaks", "--keep", "1s"}, 2, "--view leaks needs --alloc"},
      {{"--view", "inuse_space", "--off-cpu"}, 2, "needs --alloc"},
      {{"--view", "cycles"}, 2, "add -e cycles"},
      {{"--view", "cpu-clock", "-e", "faults"}, 2, "add -e cpu-clock"},
      {{"--view", "wal", "--off-cpu"}, 2, "off-cpu, wall"},
      {{"-o", "taken.flame"}, 1, "taken.html: it is a directory"}};
  for (const auto& [flags, status, cause] : cases) {
    Arguments arguments = {"connect", "local"};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    arguments.insert(arguments.end(), {"--", "touch", user.home() / "started"});
    const RunResult result = user.flamehost(arguments);
    EXPECT_EQ(result.status, status) << result;
    EXPECT_THAT(result.err, HasSubstr(cause));
    EXPECT_FALSE(fs::exists(user.home() / "started")) << result;
  }
}

TEST_F(Local, AViewThatOnlyTheBoardCanJudgeEndsTheRecordingAtItsStart) {
  const auto connect = [&](const std::string& view, const std::string& seconds) {
    return user.flamehost(
        {"connect", "local", "-e", "faults/period=5/", "--view", view, "--", "sleep", seconds});
  };
  const RunResult refused = connect("cpu-clock", "9999");
  EXPECT_EQ(refused.status, 1) << refused;
  EXPECT_THAT(refused.err, HasSubstr("no view 'cpu-clock', only page-faults"));
  EXPECT_EQ(connect("faults", "0").status, 0);
}

TEST_F(Local, ARefusalNamesItsCauseAndHasTheRightStatus) {
  write_file(user.home() / "notes.txt", "not a recording\n");
  const std::vector<std::tuple<Arguments, int, std::string>> cases = {
      {{"conect", "local"}, 2, "no command 'conect'"},
      {{"connect"}, 2, "BOARD"},
      {{"connect", "local", "-d", "soon"}, 2, "'soon' is not a duration"},
      {{"connect", "local", "-p", ""}, 2, "empty"},
      {{"connect", "local", "-o", "run.svg"}, 2, "-o names the file"},
      {{"connect", "local", "-o", "no/directory/run.flame"}, 1, "no/directory/run.flame"},
      {{"connect", "local", "-s", "no-such-build"}, 1, "no-such-build"},
      {{"connect", "local", "--name", "no-such-name"}, 1, "no-such-name"},
      {{"report", "missing.flame"}, 1, "cannot open missing.flame"},
      {{"report", "notes.txt"}, 1, "notes.txt is not"},
      {{"flame", "notes.txt", "-o", "graph.png"}, 2, ".html or .svg"},
      {{"export", "notes.txt", "-o", "graph.svg"}, 2, "use flamehost flame"},
      {{"connect", "local", "./gateway"}, 2, "goes after --"},
      {{"agent-path", "mips"}, 2, "riscv64"}};
  for (const auto& [arguments, status, cause] : cases) {
    const RunResult result = user.flamehost(arguments);
    EXPECT_EQ(result.status, status) << result;
    EXPECT_THAT(result.err, HasSubstr(cause));
    EXPECT_EQ(result.out, "");
  }
}

}  // namespace
}  // namespace flame::test
