// The live list and the call graph of tests/workloads/shares.c, whose true profile is known.

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "common/base/strings.h"
#include "tests/boards/board_test.h"
#include "tests/support/tmux.h"

namespace flame::test {
namespace {

using nlohmann::json;
using Lines = Tmux::Lines;

// Under the two lines of the header and the columns' titles.
constexpr size_t kFirstRow = 3;

class Top : public ArchTest {
 protected:
  static Arguments with_shares(Arguments flags) {
    flags.insert(flags.end(), {"-F", kFrequencyHz, "-s", unstripped_workloads(board().model().arch),
                               "--", board().workload_path("shares")});
    return flags;
  }
};

TEST_F(Top, PrintsSnapshotsOfTheHottestFunctions) {
  const RunResult result = flamehost(with_shares({"top", board().address(), "-n", "2", "--json"}));
  ASSERT_EQ(result.status, 0) << result;
  const std::vector<std::string_view> lines = base::split(result.out, "\n");
  ASSERT_EQ(lines.size(), 2U) << result;
  double samples = 0;
  double in_spin = 0;
  for (const std::string_view line : lines) {
    const json snapshot = json::parse(line);
    samples += snapshot.at("samples").get<double>();
    for (const json& function : snapshot.at("functions")) {
      if (function.at("name") == "spin") in_spin += function.at("self").get<double>();
    }
  }
  EXPECT_GT(in_spin, 0.7 * samples) << result;
}

TEST_F(Top, SortsFiltersAndOpensCallersInATerminal) {
  const Workstation user;
  const Tmux terminal(with_shares({flamehost_path(), "top", board().address()}),
                      user.options({.environment = {{"FLAME_TOKEN", kToken}}}));
  terminal.wait_until([](const Lines& lines) { return lines[kFirstRow].ends_with(" spin"); });

  terminal.press({"t"});
  terminal.wait_until([](const Lines& lines) {
    return line_with(lines, "▾total") == kFirstRow - 1 &&
           line_with(lines, " run_round") < line_with(lines, " spin");
  });

  terminal.press({"/", "BIG_fr", "Enter"});
  terminal.wait_until([](const Lines& lines) {
    return lines[kFirstRow].ends_with(" big_frame") && lines[kFirstRow + 1].empty();
  });

  terminal.press({"Enter"});
  const Lines calls = terminal.wait_for("calls spin");
  // The kernel cuts a few stacks at the large frame's untouched pages.
  const bool has_cut_stacks = calls[kFirstRow + 1].ends_with("from [truncated]");
  EXPECT_EQ(line_with(calls, "from run_round"), kFirstRow);
  EXPECT_EQ(line_with(calls, " big_frame"), kFirstRow + (has_cut_stacks ? 2 : 1))
      << calls[kFirstRow + 1];

  terminal.press({"Home", "Enter"});
  terminal.wait_for("from main");
  terminal.press({"q"});
  EXPECT_EQ(terminal.wait_for_exit(), 0);
}

using CallGraph = BoardTest;

// The analysis is the same for every board, and other cases check each board's stacks.
TEST_F(CallGraph, GivesEachArcItsKnownShare) {
  if (board().emulated()) GTEST_SKIP() << "runs on this machine";
  const std::string symbols = unstripped_workloads();
  std::map<std::string, double> weights;
  const FoldedStacks stacks = gather([&](const std::string& seconds) {
    const std::string recording = new_recording_path();
    flamehost({"connect", "local", "-F", kFrequencyHz, "-o", recording, "-s", symbols, "--",
               board().workload_path("shares"), seconds});
    const json report =
        json::parse(flamehost({"report", recording, "-s", symbols, "--callers", "--json"}).out);
    for (const json& entry : report.at("call_graph")) {
      for (const json& arc : entry.at("callees")) {
        weights[entry.at("name").get<std::string>() + ">" + arc.at("name").get<std::string>()] +=
            arc.at("total").get<double>();
      }
    }
    return analyse(recording).stacks;
  });
  const std::map<std::string, double> known = {
      {"main>run_round", 100},       {"run_round>call_plugin", 25}, {"run_round>call_inlined", 20},
      {"run_round>sort_keys", 15},   {"run_round>recurse", 10},     {"run_round>big_frame", 20},
      {"run_round>send_signal", 10}, {"recurse>recurse", 10},       {"recurse>spin", 10},
      {"inlined_inner>spin", 20}};
  for (const auto& [arc, percent] : known) {
    const double measured = 100 * weights[arc] / static_cast<double>(stacks.total());
    fmt::print("  {:5.1f}% for {}%: {}\n", measured, percent, arc);
    EXPECT_NEAR(measured, percent, 5) << arc;
  }
}

}  // namespace
}  // namespace flame::test
