// What comes with the programs: help, man pages, completion and the agent's services.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "common/base/strings.h"
#include "tests/support/eventually.h"
#include "tests/support/programs.h"
#include "tests/support/tmux.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

std::string shared(const std::string& name) {
  return build_path("packaging/share/" + name);
}

std::vector<std::string> commands() {
  const std::string help = output_of({flamehost_path(), "--help"});
  const size_t start = help.find('\n', help.find("Commands:"));
  const std::string list = help.substr(start, help.find("\n\n", start) - start);
  std::vector<std::string> names;
  for (const std::string_view line : base::split(list, "\n"))
    names.emplace_back(base::split(line, " ").at(0));
  return names;
}

void expect_page_says_all_of(const std::string& help, const std::string& name) {
  const RunResult page = run({"man", "--warnings", "-l", shared("man/man1/" + name + ".1.gz")},
                             {.environment = {{"MANWIDTH", "200"}, {"LC_ALL", "C"}}});
  EXPECT_EQ(page.err, "") << name;
  for (const std::string_view line : base::split(help, "\n")) {
    if (!line.starts_with('-') && !line.starts_with(name.substr(0, name.find('-')))) continue;
    for (const std::string_view word : base::split(line, " ,."))
      EXPECT_THAT(page.out, HasSubstr(word));
  }
}

TEST(Help, OfEveryCommandHasExamplesAndAManPageThatAgrees) {
  ASSERT_GE(commands().size(), 13U);
  for (const std::string& command : commands()) {
    const std::string help = output_of({flamehost_path(), command, "--help"});
    EXPECT_THAT(help.substr(help.find("\nExamples:\n")), HasSubstr("flamehost " + command));
    EXPECT_THAT(help, Not(HasSubstr("\x1b")));
    expect_page_says_all_of(help, "flamehost-" + command);
  }
}

TEST(Help, OfTheAgentHasAManPageThatAgrees) {
  expect_page_says_all_of(output_of({flameagent_path(), "--help"}), "flameagent");
}

TEST(Help, SuggestsWhatAMistypedWordMeant) {
  for (const auto& [arguments, ending] : std::vector<std::pair<Arguments, std::string>>{
           {{"conect"}, "did you mean connect?"},
           {{"tpo"}, "did you mean top?"},
           {{"anno"}, "did you mean annotate?"},
           {{"record"}, "did you mean connect?"},
           {{"version"}, "did you mean --version?"},
           {{"xyz"}, "flamehost --help lists them"},
           {{"report", "run.flame", "--symbol=build"}, "--symbol; did you mean --symbols?"},
           {{"connect", "--duraton", "1s"}, "did you mean --duration?"},
           {{"report", "run.flame", "--xyzzy"}, "see flamehost report --help"}}) {
    const RunResult result = Workstation().flamehost(arguments);
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, EndsWith(ending + "\n"));
  }
}

TEST(Console, DrivesNeitherAPipeNorADumbTerminal) {
  const Workstation user;
  const std::string command = flamehost_path() + " connect local -- sleep 2.5";
  const auto on_terminal = [&](const std::string& kind) {
    return output_of({"script", "-qec", command, "/dev/null"},
                     user.options({.environment = {{"TERM", kind}}}));
  };
  EXPECT_THAT(on_terminal("xterm"), HasSubstr("\x1b[K"));
  EXPECT_THAT(on_terminal("dumb"), Not(HasSubstr("\x1b")));
  EXPECT_THAT(output_of({"sh", "-c", command + " 2>&1"}, user.options()), Not(HasSubstr("\x1b")));
}

void expect_completion(const Arguments& shell, const std::string& setup) {
  const Workstation user;
  write_file(user.home() / "recorded.flame", "");
  const Tmux terminal(shell, user.options());
  terminal.press({setup + "; echo set''up", "Enter"});
  terminal.wait_for("setup");
  terminal.press({"flamehost repo", "Tab", "recor", "Tab", " --sysr", "Tab"});
  terminal.wait_for("flamehost report recorded.flame ");
  terminal.wait_for(" --sysroot");
}

TEST(Completion, InBashKnowsCommandsFilesAndFlags) {
  expect_completion({"bash", "--norc"}, ". " + shared("bash-completion/completions/flamehost"));
}

TEST(Completion, InZshKnowsCommandsFilesAndFlags) {
  expect_completion({"zsh", "-f"},
                    "fpath+=" + shared("zsh/site-functions") + "; autoload compinit; compinit -uD");
}

TEST(Completion, InFishKnowsCommandsAndFlags) {
  const Workstation user;
  const std::string script =
      "source " + shared("fish/vendor_completions.d/flamehost.fish") +
      "; complete -C 'flamehost repo'; complete -C 'flamehost report --sysr'";
  EXPECT_THAT(output_of({"fish", "--no-config", "-c", script}, user.options()),
              ::testing::MatchesRegex("report\t[^\n]*\n--sysroot\t[^\n]*\n"));
}

class InitScript : public ::testing::Test {
 protected:
  void TearDown() override { service("stop"); }

  RunResult service(const std::string& action, const std::string& listen = "127.0.0.1:0") const {
    return run({"busybox", "sh", source_path("packaging/flameagent.init"), action},
               user.options({.environment = {{"AGENT", flameagent_path()},
                                             {"LISTEN", listen},
                                             {"TOKEN_FILE", token_file},
                                             {"PID_FILE", user.home() / "pid"},
                                             {"LOG_FILE", user.home() / "log"}}}));
  }

  Workstation user;
  std::string token_file = user.home() / "token";
};

TEST_F(InitScript, RunsAnAgentWhoseTokenIsOnlyInAPrivateFile) {
  const RunResult started = service("start");
  ASSERT_EQ(started.status, 0) << started;
  const std::string address(base::split(started.out, " ").back());
  EXPECT_EQ(user.flamehost({"info", address, "--token-file", token_file}).status, 0);
  EXPECT_EQ(fs::status(token_file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  const std::string token = read_file(token_file);
  EXPECT_THAT(read_file(user.home() / "log"), Not(HasSubstr(token)));

  const std::string pid = read_file(user.home() / "pid");
  EXPECT_EQ(service("start").status, 0);
  EXPECT_THAT(service("status").out, EndsWith("process " + pid));
  EXPECT_EQ(service("restart").status, 0);
  EXPECT_NE(read_file(user.home() / "pid"), pid);
  EXPECT_EQ(read_file(token_file), token);
  EXPECT_EQ(service("stop").status, 0);
  EXPECT_EQ(service("status").status, 3);
}

TEST_F(InitScript, SaysWhyTheAgentDidNotStart) {
  const RunResult result = service("start", "nowhere");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("--listen takes PORT"));
}

TEST_F(InitScript, LeavesAloneAProgramThatHasTheOldPid) {
  Process other({"sleep", "100"});
  write_file(user.home() / "pid", std::to_string(other.pid()));
  EXPECT_EQ(service("stop").status, 0);
  EXPECT_TRUE(other.running());
}

class RecorderInitScript : public ::testing::Test {
 protected:
  void TearDown() override { service("stop"); }

  RunResult service(const std::string& action, const std::string& flags = "--keep 5s") const {
    return run({"busybox", "sh", source_path("packaging/flamerecorder.init"), action},
               user.options({.environment = {{"AGENT", flameagent_path()},
                                             {"RECORD_FLAGS",
                                              "-p " + std::to_string(target.pid()) + " " + flags},
                                             {"DIRECTORY", user.home() / directory},
                                             {"PID_FILE", user.home() / "pid"},
                                             {"LOG_FILE", user.home() / "log"}}}));
  }

  Workstation user;
  Process target{{"sleep", "1000"}};
  std::string directory = "saved";
};

TEST_F(RecorderInitScript, TakesQuotedFlagsAndKnowsItsAgentAfterTheDirectoryChanges) {
  const RunResult started = service("start", "--keep 5s --trigger 'cpu>80'");
  ASSERT_EQ(started.status, 0) << started;
  const std::string first = std::exchange(directory, "elsewhere");
  EXPECT_EQ(service("status").status, 0);
  directory = first;
}

TEST_F(RecorderInitScript, SavesOnlyWhenAskedAndNumbersOnAfterARestart) {
  for (const char* const name : {"saved/event-1.flame", "saved/event-2.flame"}) {
    const RunResult started = service("restart");
    ASSERT_EQ(started.status, 0) << started;
    EXPECT_FALSE(fs::exists(user.home() / name));
    EXPECT_EQ(service("save").status, 0);
    ASSERT_TRUE(eventually([&] { return fs::exists(user.home() / name); }));
  }
  EXPECT_EQ(service("stop").status, 0);
  EXPECT_EQ(service("status").status, 3);
  EXPECT_EQ(std::distance(fs::directory_iterator(user.home() / "saved"), {}), 2);
}

TEST_F(RecorderInitScript, SaysWhyTheAgentDidNotStart) {
  const RunResult result = service("start", "--keep long");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("'long' is not a duration"));
}

TEST(SystemdUnits, AreValid) {
  if (run({"systemd-analyze", "--version"}).status != 0) GTEST_SKIP() << "there is no systemd";
  const TempDir directory;
  for (const char* const name : {"flameagent.service", "flamerecorder.service"}) {
    std::string unit = read_file(source_path("packaging/") + name);
    const std::string installed = "/usr/bin/flameagent";
    unit.replace(unit.find(installed), installed.size(), flameagent_path());
    write_file(directory / name, unit);
    const RunResult result = run({"systemd-analyze", "verify", directory / name});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, Not(HasSubstr(name)));
  }
}

}  // namespace
}  // namespace flame::test
