#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class TwoProcessors : public BoardTest {
 protected:
  void SetUp() override {
    if (!board().model().has_two_cpus()) GTEST_SKIP() << "needs a second processor";
  }
};

TEST_F(TwoProcessors, AreBothSampledUnlessOneIsChosen) {
  const BoardJob first("taskset 1 shares");
  const BoardJob second("taskset 2 gateway");
  const FoldedStacks both = record({"-a", "-d", "3s", "-e", "cpu-clock"}).stacks;
  EXPECT_GT(both.with("shares;_start;...;main").total(), 0) << both;
  EXPECT_GT(both.with("gateway;_start;...;main").total(), 0) << both;

  const FoldedStacks chosen = record({"-a", "-C", "1", "-d", "3s"}).stacks;
  EXPECT_GT(chosen.with("gateway;_start;...;main").total(), 0) << chosen;
  EXPECT_EQ(chosen.with("shares").total(), 0) << chosen;
}

// The agent's own real-time thread on that CPU can never run.
TEST_F(TwoProcessors, OfWhichOneIsTakenByARealTimeThreadStillGiveARecording) {
  const BoardJob poller("taskset 2 large-stacks 600 polling");
  board().wait_until("awk '{ exit $41 != 1 }' /proc/" + poller.pid() + "/stat");
  board().output_of(
      "timeout -s KILL 100 taskset 1 flameagent record --force -o /tmp/beside.flame -- shares 1");
  const std::string recording = new_recording_path();
  write_file(recording, board().fetch("/tmp/beside.flame"));
  EXPECT_GT(analyse(recording).stacks.with("shares").total(), 20);
}

}  // namespace
}  // namespace flame::test
