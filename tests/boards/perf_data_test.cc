// The board's own perf records, and flamehost reads what it wrote.

#include <fmt/core.h>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

constexpr char kPerf[] = "HOME=/tmp /perf/loader --library-path /perf /perf/perf";

class BoardsOwnPerf : public BoardTest {
 protected:
  void SetUp() override {
    if (board().model().name != "riscv64") GTEST_SKIP() << "only one board has perf";
    // A signal handler returns through it, and perf keeps no copy when it compresses.
    write_file(vdso_,
               board().output_of(
                   "set -- $(grep vdso /proc/$$/maps | tr - ' '); dd if=/proc/$$/mem bs=4096 "
                   "skip=$((0x$1 / 4096)) count=$(((0x$2 - 0x$1) / 4096)); true"));
  }

  FoldedStacks record_with_perf(const std::string& flags, const std::string& command) {
    board().output_of(fmt::format(
        "{} record -N --no-bpf-event -e cpu-clock -F {} -m 8M -o /tmp/perf.data {} /opt/{}", kPerf,
        kFrequencyHz, flags, command));
    const std::string recording = new_recording_path();
    write_file(recording, board().output_of("cat /tmp/perf.data && rm /tmp/perf.data"));
    const RunResult result =
        flamehost({"export", recording, "-f", "folded", "-s", unstripped_workloads("riscv64"), "-s",
                   vdso_, "--sysroot", "/usr/riscv64-linux-gnu"});
    EXPECT_EQ(result.status, 0) << result.err;
    return FoldedStacks(result.out);
  }

 private:
  TempDir directory_;
  std::string vdso_ = directory_ / "vdso";
};

TEST_F(BoardsOwnPerf, GivesTheTrueProfileOfAStrippedProgram) {
  expect_profile_of_shares(gather([&](const std::string& seconds) {
                             return record_with_perf("-z --buildid-mmap --call-graph dwarf,32768",
                                                     "shares " + seconds);
                           }),
                           "shares");
}

}  // namespace
}  // namespace flame::test
