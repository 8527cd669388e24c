// ssh:// to a board with Dropbear and BusyBox.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kNoAgentRuns[] = "! grep -qs '^flameagent-' /proc/[0-9]*/comm";

class OverSsh : public BoardTest {
 protected:
  void SetUp() override {
    if (board().model().name != "riscv64-5.10") GTEST_SKIP() << "one board has Dropbear";
    output_of({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys_ / "key"});
    const std::string key = read_file(keys_ / "key.pub");
    board().output_of(
        fmt::format("mkdir -p /etc/dropbear /root/.ssh && echo '{}' >/root/.ssh/authorized_keys && "
                    "chmod -R go-w /root",
                    key.substr(0, key.rfind(' '))));
    // Through nc, since a Dropbear that listens runs itself again, without this loader.
    dropbear_ = std::make_unique<BoardJob>(fmt::format(
        "nc -ll -p {} -e /dropbear/loader --library-path /dropbear /dropbear/dropbear -i -R",
        Board::kSparePort));
    board().wait_for_listener(Board::kSparePort);
  }

  void TearDown() override {
    BoardTest::TearDown();
    if (!dropbear_) return;
    dropbear_.reset();
    board().wait_until(fmt::format("! netstat -ltn | grep -q ':{} '", Board::kSparePort));
    board().output_of("umount /mnt; rm -rf /mnt /root/.ssh /tmp/flamehost-0");
  }

  std::string address() const { return "ssh://root@" + board().spare_address(); }

  std::string ssh() const {
    return fmt::format(
        "ssh -F none -i {} -o UserKnownHostsFile={} -o StrictHostKeyChecking=accept-new "
        "-o IdentityAgent=none -o KexAlgorithms=curve25519-sha256",
        keys_ / "key", keys_ / "known_hosts");
  }

  void expect_refusal_of_mnt(const std::string& cause) const {
    const RunResult result = flamehost({"info", address(), "--ssh", ssh(), "--agent-dir", "/mnt"});
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err,
                HasSubstr(cause + "; name another directory for the agent with --agent-dir"));
    board().wait_until("[ -z \"$(find /mnt -type f)\" ]");
  }

 private:
  TempDir keys_;
  std::unique_ptr<BoardJob> dropbear_;
};

TEST_F(OverSsh, UploadsOnceRecordsAndLeavesNothingRunning) {
  const Profiled first =
      record({"--ssh", ssh(), "--", board().workload_path("gateway"), "1"}, address());
  EXPECT_THAT(first.messages, HasSubstr("Uploading the riscv64 agent"));
  EXPECT_GT(first.stacks.percent("main;run_event_loop"), 50) << first.stacks;
  board().wait_until(kNoAgentRuns);
  board().output_of("cmp /tmp/flamehost-0/* /opt/flameagent");

  const RunResult second = flamehost({"info", address(), "--ssh", ssh()});
  EXPECT_EQ(second.status, 0) << second;
  EXPECT_THAT(second.err, Not(HasSubstr("Uploading")));
}

TEST_F(OverSsh, SaysWhatIsWrongWithADirectory) {
  board().output_of("mkdir /mnt && mount -t tmpfs -o ro tmpfs /mnt");
  expect_refusal_of_mnt("Read-only file system");
  board().output_of("mount -o remount,rw,size=64k /mnt");
  expect_refusal_of_mnt("No space left on device");
  board().output_of("mount -o remount,noexec,size=8m /mnt");
  expect_refusal_of_mnt("noexec: Permission denied");
  board().output_of("chown user /mnt/flamehost-0");
  expect_refusal_of_mnt("is not this user's own");
}

}  // namespace
}  // namespace flame::test
