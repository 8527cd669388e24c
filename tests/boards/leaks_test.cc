// --alloc with the preloaded library, and with no other flag.

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/boards/board_test.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

double bytes_in(const FoldedStacks& stacks, const std::string& chain) {
  return static_cast<double>(stacks.with(chain).total());
}

class Leaks : public BoardTest {
 protected:
  void SetUp() override {
    const std::string_view name = board().model().name;
    if (name == "riscv64" || name == "aarch64-5.10") GTEST_SKIP() << "the kernel plays no part";
  }

  static std::string symbols() { return unstripped_workloads(board().model().arch); }
  static std::string program(const std::string& name) { return board().workload_path(name); }
  static std::string agent() { return board().emulated() ? "/opt/flameagent" : flameagent_path(); }

  void connect(const Arguments& target) {
    Arguments arguments = {"connect", board().address(),   "--alloc", "-s", symbols(),
                           "-o",      new_recording_path()};
    arguments.insert(arguments.end(), target.begin(), target.end());
    connected_ = flamehost(arguments);
    ASSERT_EQ(connected_.status, 0) << connected_;
    printed_.messages = connected_.out + connected_.err;
  }

  RunResult show(const Arguments& command, const std::string& view) const {
    Arguments arguments = command;
    arguments.insert(arguments.end(), {last_recording_path(), "--view", view, "-s", symbols()});
    return flamehost(arguments);
  }
  FoldedStacks view(const std::string& name) const {
    return FoldedStacks(show({"export", "-f", "folded"}, name).out);
  }

  void expect_the_leak_first() const {
    const auto report = nlohmann::json::parse(show({"report", "--json"}, "leaks").out);
    ASSERT_FALSE(report["functions"].empty()) << report;
    EXPECT_EQ(report["functions"][0]["name"], "remember_session") << report;
  }

  void expect_the_answer_for_sessions(const std::string& name) {
    const char* seconds = !board().emulated() ? "6" : board().model().arch == "armv7" ? "30" : "18";
    // One run has a standard error of up to 4%, so a sum that is far off gets further runs.
    FoldedStacks leaks;
    double found = 0;
    double truth = 0;
    for (int run = 0; run == 0 || (run < 4 && std::abs(found / truth - 1) > 0.1); ++run) {
      ASSERT_NO_FATAL_FAILURE(connect({"--", program(name), seconds}));
      leaks = view("leaks");
      found += bytes_in(leaks, "main;remember_session");
      truth += printed_.printed("early");
      fmt::print("  {:.1f}% of the leaked bytes\n", 100 * found / truth);
    }
    EXPECT_NEAR(found / truth, 1, 0.1) << leaks << connected_;
    expect_the_leak_first();
    EXPECT_EQ(bytes_in(leaks, "cache_put;...;std::*"), 0) << leaks;
    EXPECT_EQ(bytes_in(leaks, "split_fields") + bytes_in(leaks, "format_reply"), 0) << leaks;
    EXPECT_NEAR(bytes_in(view("heap"), "cache_put"), 400 * 280, 400 * 140);
    EXPECT_GT(view("alloc").percent("main;format_reply"), 45);
    EXPECT_EQ(view("alloc").with("[truncated]").total(), 0);
    EXPECT_TRUE(mentions(connected_.out, "remember_session"));
  }

  void expect_each_path(const std::string& variant) {
    ASSERT_NO_FATAL_FAILURE(connect(
        {"--", program("heap-paths" + variant), program("libheap-plugin" + variant + ".so")}));
    EXPECT_TRUE(mentions(printed_.messages, "unharmed"));
    std::map<std::string, double> kept = {{"main;run_paths;by_malloc", 1000},
                                          {"main;run_paths;by_calloc", 1100},
                                          {"main;run_paths;by_posix_memalign", 1300},
                                          {"main;run_paths;by_aligned_alloc", 1400},
                                          {"run_thread;in_thread", 1500},
                                          {"main;run_paths;run_child;in_child", 1600},
                                          {"main;run_paths;...;on_signal;in_handler", 1700},
                                          {"main;run_paths;with_large_frame;in_large_frame", 1800},
                                          {"main;run_paths;run_plugin;in_plugin", 2 * 2100}};
    if (variant.empty()) kept["in_fiber"] = 2000;
    const FoldedStacks all = view("alloc");
    const FoldedStacks heap = view("heap");
    for (const auto& [chain, bytes] : kept) {
      EXPECT_EQ(bytes_in(all, chain), 2 * bytes) << chain << all;
      EXPECT_EQ(bytes_in(heap, chain), bytes) << chain << heap;
    }
    EXPECT_EQ(bytes_in(all, "by_realloc"), 2 * 1210) << all;
    EXPECT_EQ(bytes_in(heap, "by_realloc"), 1200) << heap;
    EXPECT_EQ(bytes_in(all, "for_another_thread") + bytes_in(all, "before_exec"), 3000 + 2 * 1900);
    EXPECT_EQ(bytes_in(heap, "for_another_thread") + bytes_in(heap, "before_exec"), 0) << heap;
  }

  RunResult connected_;
  Profiled printed_;
};

TEST_F(Leaks, AreToldFromACacheAndFromChurn) {
  expect_the_answer_for_sessions("sessions");
}

TEST_F(Leaks, AreFoundBehindJemalloc) {
  if (board().emulated()) GTEST_SKIP() << "only this machine has jemalloc";
  expect_the_answer_for_sessions("sessions-jemalloc");
}

TEST_F(Leaks, AreExactOnEachPathWithGlibc) {
  expect_each_path("");
}

TEST_F(Leaks, AreExactOnEachPathWithMusl) {
  expect_each_path("-musl");
}

TEST_F(Leaks, CountEachFormOfNewOnceAfterOneHasThrown) {
  ASSERT_NO_FATAL_FAILURE(connect({"--", program("allocations"), "exec", "4"}));
  const std::map<std::string, double> bytes_per_round = {
      {"by_new", 1100},      {"by_array_new", 1200},    {"by_nothrow_new", 1300},
      {"by_valloc", 8000},   {"by_reallocarray", 4000}, {"by_aligned_new", 192},
      {"by_memalign", 7000}, {"by_pvalloc", 9000}};
  const FoldedStacks all = view("alloc");
  const FoldedStacks heap = view("heap");
  for (const auto& [site, bytes] : bytes_per_round) {
    EXPECT_EQ(bytes_in(all, "main;run_round;" + site), 4 * bytes) << site << all;
    EXPECT_EQ(bytes_in(heap, site), 2 * bytes) << site << heap;
  }
  EXPECT_EQ(view("alloc").with("too_large;...;__cxa_allocate_exception").stacks().size(), 1);
}

TEST_F(Leaks, AreEstimatedInAStormOfThreadsAndForks) {
  ASSERT_NO_FATAL_FAILURE(connect({"--", program("heap-paths"), "storm", "2"}));
  EXPECT_TRUE(mentions(printed_.messages, "unharmed"));
  const FoldedStacks heap = view("heap");
  EXPECT_NEAR(bytes_in(view("alloc"), "swap_block") / printed_.printed("swapped"), 1, 0.15);
  EXPECT_NEAR(bytes_in(heap, "fill_at_once") / 5e6, 1, 0.1) << heap;
  EXPECT_EQ(bytes_in(heap, "swap_block"), 0) << heap;
}

TEST_F(Leaks, AreFoundInAServiceLaterAndWithNoHost) {
  const BoardJob service(agent() + " preload -- " + program("sessions"));
  board().wait_until("grep -q memfd:flameheap /proc/" + service.pid() + "/maps");
  ASSERT_NO_FATAL_FAILURE(connect({"-p", service.pid(), "-d", "1s"}));
  EXPECT_GT(bytes_in(view("heap"), "remember_session"), 0);
  if (board().emulated()) board().output_of("rm /run/flameheap-* /tmp/flameheap-*; true");

  const std::string file = "/tmp/leaks-" + service.pid() + ".flame";
  board().output_of(fmt::format("{} record --alloc -p {} -d 5s --embed-binaries -o {}", agent(),
                                service.pid(), file));
  write_file(new_recording_path(), board().fetch(file));
  board().output_of("rm " + file);
  expect_the_leak_first();
}

TEST_F(Leaks, LeaveTheProgramRunningWhenTheAgentStallsOrDies) {
  const BoardJob service(agent() + " preload -- " + program("heap-paths") + " storm 1000");
  board().wait_until("grep -q memfd:flameheap /proc/" + service.pid() + "/maps");
  const std::string file = "/tmp/leaks-" + service.pid() + ".flame";
  const auto after_signal = [&](const std::string& signal) {
    const BoardJob recorder(
        fmt::format("{} record --alloc -p {} -f -o {}", agent(), service.pid(), file));
    board().wait_until(fmt::format("grep -q memfd:flameheap /proc/{}/maps", recorder.pid()));
    board().output_of(fmt::format("kill -{} {}", signal, recorder.pid()));
    const std::string ticks = "$(cut -d' ' -f14 /proc/" + service.pid() + "/stat)";
    const int before = std::stoi(board().output_of("echo " + ticks));
    board().wait_until(fmt::format("[ {} -gt {} ]", ticks, before + 50));
    board().run("kill -9 " + recorder.pid());
  };
  after_signal("STOP");
  after_signal("KILL");
  board().output_of("rm -f " + file);
  ASSERT_NO_FATAL_FAILURE(connect({"-p", service.pid(), "-d", "1s"}));
  EXPECT_GT(bytes_in(view("alloc"), "swap_block"), 0) << connected_;
}

TEST_F(Leaks, NameAProgramThatDoesNotLoadTheLibrary) {
  ASSERT_NO_FATAL_FAILURE(connect({"--", program("allocations"), "1"}));
  EXPECT_EQ(connected_.err.find("are missing"), std::string::npos) << connected_;
  if (board().emulated()) return;  // Its shell is static.
  ASSERT_NO_FATAL_FAILURE(connect({"--", "sh", "-c", program("shares-static") + " 0.1; true"}));
  EXPECT_TRUE(mentions(connected_.err, "allocations of shares-static are missing"));
  ASSERT_NO_FATAL_FAILURE(
      connect({"--", "sh", "-c", "setsid sleep 2 >/dev/null 2>&1 & sleep 0.3"}));
  EXPECT_TRUE(mentions(connected_.err, "left sleep running in the background"));
}

}  // namespace
}  // namespace flame::test
