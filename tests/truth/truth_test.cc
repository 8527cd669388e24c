// Checks the truth matrix itself: that its truth is the program's, and that its judge can fail.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "bench/unwinding/truth/judge.h"
#include "tests/support/programs.h"

namespace flame::truth {
namespace {

using testing::ContainsRegex;
using testing::IsSupersetOf;

Trace trace_of(const std::string& cell) {
  const std::string path =
      test::output_of({test::source_path("bench/unwinding/truth/run"), "--traces", "--tool",
                       test::build_path("bench/unwind_truth"), "^" + cell + "$"},
                      {.timeout = std::chrono::minutes(5)});
  return load(path.substr(0, path.find('\n')));
}

// Each true stack from main inwards, with only the program's own functions.
std::set<std::string> call_paths(const Trace& trace) {
  const Module& program = *std::ranges::find_if(
      trace.modules, [](const Module& module) { return module.path.ends_with("/program"); });
  const auto file = host::binaries::ElfFile::open(program.path + ".full");
  std::set<std::string> paths;
  std::map<uint64_t, std::string> names;
  for (const State& state : trace.states) {
    std::string path;
    for (size_t i = state.stack.size(); i-- > 0;) {
      const uint64_t address = state.stack[i] - (i != 0) - program.bias;
      if (!names.contains(address)) names[address] = symbol_at(*file, address);
      const std::string name = names[address].substr(0, names[address].find('+'));
      if (!name.empty() && (name == "main" || !path.empty())) path += name + ";";
    }
    paths.insert(path);
  }
  return paths;
}

size_t count(const Judgement& judgement, Verdict verdict) {
  return judgement.counts[static_cast<size_t>(verdict)];
}

class TruthOf : public testing::TestWithParam<std::string> {};

TEST_P(TruthOf, IsTheCallGraphOfTheSource) {
  const std::set<std::string> paths =
      call_paths(trace_of(GetParam() + "-gcc-O2-bare-gc-pie-glibc"));
  EXPECT_THAT(paths, IsSupersetOf({
                         "main;run_all;recursive;recursive;recursive;recursive;",
                         "main;run_all;keeps_registers;leaf;",  // By a tail call.
                         "main;run_all;uses_libc;compare;leaf;",
                         "main;run_all;recovers;may_give_up;give_up;leaf;",
                         "main;finish;at_exit;leaf;",  // After the longjmp.
                     }));
  for (const std::string& path : paths) {
    EXPECT_THAT(path, testing::Not(ContainsRegex(";leaf;.|;tail_direct;.|(recursive;){5}")));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, TruthOf, testing::Values("riscv64", "aarch64", "thumb", "x86_64"),
                         [](const auto& each) { return each.param; });

TEST(TruthJudge, CountsEveryStackFalseOnceTheTruthHasAnotherCaller) {
  Trace trace = trace_of("riscv64-gcc-O2-bare-gc-pie-glibc");
  const size_t right = count(judge_trace(trace, Files::kStripped), Verdict::kRight);
  ASSERT_GT(right, trace.states.size() / 2);
  for (State& state : trace.states) {
    state.stack.insert(state.stack.begin() + 1, 0x1234);
    state.destination.clear();
  }
  const Judgement judgement = judge_trace(trace, Files::kStripped);
  EXPECT_EQ(count(judgement, Verdict::kRight), 0);
  EXPECT_GE(count(judgement, Verdict::kFalse), right);
}

TEST(TruthJudge, TellsRightFromTruncatedFromFalse) {
  const Trace trace = {.arch = arch::Arch::kRiscv64};
  State state = {.registers = {{0, 200, 0, 300}}, .stack = {100, 200, 300}};
  const auto verdict = [&](const Stack& frames, bool is_complete) {
    return judge_stack(trace, state, frames, is_complete);
  };
  EXPECT_EQ(verdict({100, 199, 299}, true), Verdict::kRight);
  EXPECT_EQ(verdict({100, 199}, false), Verdict::kTruncated);
  EXPECT_EQ(verdict({100, 199, 299}, false), Verdict::kTruncated);
  EXPECT_EQ(verdict({100, 199}, true), Verdict::kFalse);
  EXPECT_EQ(verdict({100, 299}, false), Verdict::kFalse);
  EXPECT_EQ(verdict({100, 203}, false), Verdict::kFalse);
  EXPECT_EQ(verdict({100, 199, 299, 399}, false), Verdict::kFalse);
  EXPECT_EQ(verdict({}, false), Verdict::kFalse);

  state.registers = {{0, 200}};
  EXPECT_EQ(verdict({100, 199}, false), Verdict::kErased);
  EXPECT_EQ(verdict({100}, false), Verdict::kTruncated);
  EXPECT_EQ(verdict({100, 199}, true), Verdict::kFalse);
}

TEST(TruthJudge, ExcusesNoFalseFrameInAJump) {
  const Trace trace = {.arch = arch::Arch::kRiscv64};
  const State state = {
      .stack = {100, 200, 300, 400}, .destination = {100, 350, 400}, .has_left_its_stack = true};
  EXPECT_EQ(judge_stack(trace, state, Stack{100, 349, 399}, true), Verdict::kRight);
  EXPECT_EQ(judge_stack(trace, state, Stack{100}, false), Verdict::kErased);
  EXPECT_EQ(judge_stack(trace, state, Stack{100, 199, 399}, false), Verdict::kFalse);
}

}  // namespace
}  // namespace flame::truth
