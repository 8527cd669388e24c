// top against the native agent: in a real terminal, and without one.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "common/base/strings.h"
#include "tests/support/programs.h"
#include "tests/support/tmux.h"

namespace flame::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Lines = Tmux::Lines;

constexpr const char* kRed = "\x1b[31m";

class TopLocal : public testing::Test {
 protected:
  Tmux on_screen(Arguments more, const std::string& no_color = "") const {
    more.insert(more.begin(), {flamehost_path(), "top", "local", "-I", "200ms", "-F", "499"});
    return {more, user.options({.environment = {{"NO_COLOR", no_color}}})};
  }

  Workstation user;
  const std::string shares = stripped_workloads() + "/shares";
  const std::string symbols = unstripped_workloads();
};

TEST_F(TopLocal, KeepsACommandsOutputAndItsWarningsOnPagesOfTheirOwn) {
  const Tmux terminal =
      on_screen({"--", "sh", "-c", R"(printf '\033[2Jhello\n'; exec "$0")", shares}, "1");
  const Lines list = terminal.wait_for("warning: ");
  EXPECT_EQ(line_with(list, "▾self"), 2U);
  EXPECT_THAT(terminal.coloured_screen(), Not(testing::ContainsRegex("\x1b\\[3[0-7]m")));
  terminal.press({"w"});
  terminal.wait_for("has unnamed frames");
  terminal.press({"o"});
  terminal.wait_until([](const Lines& lines) { return lines[3] == "\\x1b[2Jhello"; });
  terminal.resize(50, 12);
  terminal.wait_until([](const Lines& lines) { return line_with(lines, "q quit") == 11; });
  terminal.press({"q"});
  EXPECT_EQ(terminal.wait_for_exit(), 0);
}

TEST_F(TopLocal, GivesTheTerminalBackWhenASignalEndsIt) {
  for (const auto& [signal, status] : {std::pair(SIGINT, 0), {SIGABRT, 128 + SIGABRT}}) {
    const Tmux terminal = on_screen({"-s", symbols, "--", shares});
    terminal.wait_for(" spin");
    terminal.press({"Down"});  // Off the red row. End would scroll it out of a long list.
    terminal.wait_until(
        [&](const Lines&) { return terminal.coloured_screen().find(kRed) != std::string::npos; });
    terminal.signal(signal);
    EXPECT_EQ(terminal.wait_for_exit(), status);
  }
}

TEST_F(TopLocal, GivesTheTerminalBackBeforeAnError) {
  const Tmux terminal = on_screen({"--view", "nonesuch", "--", shares});
  EXPECT_EQ(terminal.wait_for_exit(), 1);
  terminal.wait_for("nonesuch");
}

TEST_F(TopLocal, SnapshotsShareOutTheRecordingAndStoreNothing) {
  const RunResult result =
      user.flamehost({"top", "local", "-I", "500ms", "--json", "-s", symbols, "--", shares, "2.5"});
  ASSERT_EQ(result.status, 0) << result;
  double seconds = 0;
  double samples = 0;
  for (const std::string_view line : base::split(result.out, "\n")) {
    const auto snapshot = nlohmann::json::parse(line);
    seconds += snapshot.at("origin").at("duration_ns").get<double>() / 1e9;
    samples += snapshot.at("samples").get<double>();
  }
  EXPECT_GT(seconds, 2);
  // One thread at 99 Hz: more would mean that some were counted twice.
  EXPECT_GT(samples, 0);
  EXPECT_LT(samples, 99 * seconds * 1.1 + 20);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(user.home().path())) {
    EXPECT_NE(entry.path().extension(), ".flame");
  }
}

TEST_F(TopLocal, PrintsTablesWithoutATerminal) {
  const RunResult result =
      user.flamehost({"top", "local", "-d", "1s", "-E", "1", "-s", symbols, "--", shares});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("spin"));
  EXPECT_THAT(result.out, Not(HasSubstr("\x1b")));
  EXPECT_EQ(user.flamehost({"top", "local", "--window", "soon"}).status, 2);
}

}  // namespace
}  // namespace flame::test
