// Frames whose size depends on the vector length: see tests/workloads/vector_frames.c.

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class VectorFrames : public BoardTest {
 protected:
  void SetUp() override {
    if (!board().model().has_vectors()) GTEST_SKIP() << "needs scalable vectors";
  }

  FoldedStacks in_inner(Arguments flags, const Arguments& more = {}) {
    flags.insert(flags.end(), {"--", board().workload_path("vector-frames"), "0.2"});
    flags.insert(flags.end(), more.begin(), more.end());
    return record(flags).stacks.with("inner;spin");
  }

  static void expect_callers(const FoldedStacks& stacks, const std::string& chain) {
    EXPECT_GT(stacks.total(), 20);
    EXPECT_EQ(stacks.with(chain).total(), stacks.total()) << stacks;
  }
};

TEST_F(VectorFrames, AreUnwoundInSamplesAndWaits) {
  expect_callers(in_inner({"--off-cpu"}), "_start;...;main;outer;inner");
  const RunResult waits = flamehost({"export", last_recording_path(), "-f", "folded", "--view",
                                     "off-cpu", "-s", unstripped_workloads(board().model().arch)});
  expect_callers(FoldedStacks(waits.out).with("inner;*usleep"), "_start;...;main;outer;inner");
}

TEST_F(VectorFrames, AreUnwoundOnTheBoard) {
  expect_callers(in_inner({"--unwind", "board"}), "main;outer;inner");
}

// Only the PMU's events tell a thread's own length.
TEST_F(VectorFrames, OfAThreadThatChoseItsLengthAreRightOrTruncated) {
  if (board().model().arch != "aarch64") GTEST_SKIP() << "only SVE lets a thread choose";
  expect_callers(in_inner({"-e", "cycles"}, {"16"}), "_start;...;main;outer;inner");
  const FoldedStacks stacks = in_inner({}, {"16"});
  EXPECT_GT(stacks.total(), 20);
  const FoldedStacks wrong = stacks.without("main;outer;inner")
                                 .without("[truncated];outer;inner")
                                 .without("[truncated];inner");
  EXPECT_EQ(wrong.total(), 0) << wrong;
}

}  // namespace
}  // namespace flame::test
