// --unwind board, and --unwind both, which sets libunwind against the host's own unwinder.

#include <fmt/format.h>

#include <cinttypes>

#include "tests/agent/support/transcript.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

// As in tests/workloads/secrets.c.
constexpr std::string_view kInRegister = "\xa7\xb0\x11\x7a";
constexpr std::string_view kOnStack = "\xa1\xe7\xc2\x5e";

class BoardUnwind : public ArchTest {
 protected:
  // Elsewhere GCC 12 gives C none, and so Debian's C library has few.
  static bool c_has_tables() {
    return board().model().arch != "riscv64" && board().model().arch != "armv7";
  }

  // Its samples, uncompressed.
  std::string samples_of_secrets(Arguments flags) {
    recording_ = new_recording_path();
    flags.insert(flags.begin(),
                 {"connect", board().address(), "-F", kFrequencyHz, "-o", recording_});
    flags.insert(flags.end(), {"--", board().workload_path("secrets"), "0.5"});
    const RunResult result = flamehost(flags);
    EXPECT_EQ(result.status, 0) << result;
    std::string bytes;
    for (const wire::Sample& sample : Transcript(read_file(recording_)).samples) {
      bytes += sample.SerializeAsString();
    }
    return bytes;
  }

  uint64_t weight_in_view(const std::string& view) const {
    const RunResult result = flamehost({"export", recording_, "-f", "folded", "--view", view, "-s",
                                        unstripped_workloads(board().model().arch)});
    return FoldedStacks(result.out).with("main;keep_secrets;work").total();
  }

  std::string recording_;
};

TEST_F(BoardUnwind, GivesTheKnownProfileAsFarAsThereAreTables) {
  const FoldedStacks stacks = sample_command("shares-tables", {"--unwind", "board"});
  if (c_has_tables()) return expect_profile_of_shares(stacks, "shares-tables");
  expect_shares(stacks, {{"main;run_round;call_plugin;plugin_entry;plugin_filter;spin", 25},
                         {"main;run_round;recurse;...;recurse;spin", 10},
                         {"main;run_round;big_frame;spin", 20},
                         {"on_signal;spin", 10}});
}

TEST_F(BoardUnwind, LibunwindAndTheHostAgreeOnTheSameSamples) {
  Arguments workloads = {"shares-tables", "shares-static-tables", "classes", "in-libc"};
  if (board().model().arch == "aarch64") workloads.emplace_back("shares-pac");
  for (const std::string& workload : workloads) {
    const std::string said =
        record({"--unwind", "both", "--", board().workload_path(workload), "0.5"}).messages;
    constexpr std::string_view kLead = "and from the host, ";
    ASSERT_TRUE(mentions(said, kLead)) << said;
    uint64_t same = 0, until_cut = 0, differ = 0, callers = 0;
    ASSERT_EQ(std::sscanf(said.c_str() + said.find(kLead) + kLead.size(),
                          "%" SCNu64 " are the same, %" SCNu64
                          " are the same until one is truncated, and %" SCNu64 " differ; %" SCNu64,
                          &same, &until_cut, &differ, &callers),
              4)
        << said;
    fmt::print("  {}: {} same, {} same until cut, {} differ; {} callers\n", workload, same,
               until_cut, differ, callers);
    EXPECT_EQ(differ, 0U) << workload;
    if (workload.starts_with("shares")) {
      EXPECT_GT(callers, 3 * (same + until_cut)) << workload;
    }
    if (c_has_tables()) {
      EXPECT_GT(same, 9 * until_cut) << workload;
    }
  }
}

TEST_F(BoardUnwind, SaysHowManyStacksMissingTablesCutAndWhatMendsIt) {
  const Profiled profiled =
      record({"--unwind", "board", "--", board().workload_path("shares-no-tables"), "0.5"});
  const uint64_t cut = profiled.stacks.with("[truncated];spin").total();
  EXPECT_GT(cut, profiled.stacks.total() / 2) << profiled.stacks;
  EXPECT_EQ(profiled.stacks.with("run_round;...;spin").total(), 0U) << "a frame was guessed";
  for (const char* part : {"%) were truncated where the board's files have no unwind tables (",
                           "/shares-no-tables", "-fasynchronous-unwind-tables", "--unwind host"}) {
    EXPECT_TRUE(mentions(profiled.messages, part)) << profiled.messages;
  }
}

TEST_F(BoardUnwind, AStackIsTruncatedWhereClangsTableOmitsTheEpilogue) {
  if (board().model().arch != "riscv64") GTEST_SKIP() << "other tables have their epilogues";
  const FoldedStacks stacks =
      record({"--unwind", "board", "--", board().workload_path("short-calls"), "0.3"})
          .stacks.with("call_*");
  uint64_t right = 0;
  for (const FoldedStacks::Stack& stack : stacks.stacks()) {
    const std::string frames = fmt::format("{}", fmt::join(stack.frames, ";"));
    for (const char* ending :
         {";main;call_one", ";main;call_one;call_two", ";main;call_one;call_two;call_three",
          ";[truncated];call_one", ";[truncated];call_two"}) {
      if (frames.ends_with(ending)) right += stack.weight;
    }
  }
  EXPECT_EQ(right, stacks.without("*_[[]k]").total()) << stacks;
  EXPECT_GT(stacks.percent("main;call_one"), 50) << stacks;
  EXPECT_GT(stacks.with("[truncated]").total(), 0U) << "no sample was in an epilogue" << stacks;
}

TEST_F(BoardUnwind, NoStackMemoryAndNoRegisterLeavesTheBoard) {
  const std::string copied = samples_of_secrets({});
  ASSERT_TRUE(mentions(copied, kInRegister) && mentions(copied, kOnStack));

  const std::string unwound = samples_of_secrets({"--unwind", "board", "--off-cpu", "--alloc"});
  EXPECT_FALSE(mentions(unwound, kInRegister));
  EXPECT_FALSE(mentions(unwound, kOnStack));
  const Transcript transcript(read_file(recording_));
  for (const wire::Sample& sample : transcript.samples) {
    ASSERT_TRUE(sample.registers().empty() && sample.stack().empty() &&
                sample.user_chain().empty());
  }
  EXPECT_GT(weight_in_view("wall"), 0U);
  if (!c_has_tables()) return;
  EXPECT_GT(weight_in_view("off-cpu"), 0U);
  EXPECT_GT(weight_in_view("alloc"), 0U);
}

TEST_F(BoardUnwind, AStackEndsAtJitCodeWhichHasItsName) {
  if (!c_has_tables()) GTEST_SKIP() << "the function that the JIT's code calls has no table";
  const std::string pid_file = board().emulated() ? "/tmp/jit.pid" : new_recording_path();
  const Profiled profiled =
      record({"--unwind", "board", "--", "sh", "-c",
              "echo $$ >" + pid_file + "; exec " + board().workload_path("jit") + " 0.9"});
  board().run("rm /tmp/perf-$(cat " + pid_file + ").map " + pid_file);
  EXPECT_GT(profiled.stacks.percent("named at exit;spin"), 10) << profiled.stacks;
  EXPECT_EQ(profiled.stacks.with("third_phase;...;spin").total(), 0U);
}

TEST_F(BoardUnwind, WorksInTopAndWithNoNetwork) {
  const std::string workload = board().workload_path("shares-tables");
  const RunResult top =
      flamehost({"top", board().address(), "--unwind", "board", "-n", "2", "--json", "-s",
                 unstripped_workloads(board().model().arch), "--", workload});
  EXPECT_TRUE(mentions(top.out, "run_round")) << top;

  const std::string agent = board().emulated() ? "/opt/flameagent" : flameagent_path();
  const std::string recording = new_recording_path();
  const std::string on_board = board().emulated() ? "/tmp/unwound.flame" : new_recording_path();
  board().output_of(
      fmt::format("{} record --unwind board -F 999 -f -o {} -- {} 0.5", agent, on_board, workload));
  write_file(recording, board().fetch(on_board));
  EXPECT_GT(analyse(recording).stacks.percent("main;run_round;...;spin"), 40);
}

}  // namespace
}  // namespace flame::test
