// What the agent leaves on the board, however it ends: nothing.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "tests/faults/processes.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;

constexpr char kUprobeList[] = "/sys/kernel/tracing/uprobe_events";

// Oldest first.
std::vector<pid_t> descendants_of(pid_t pid) {
  std::vector<pid_t> family;
  std::error_code gone;
  for (fs::directory_iterator task("/proc/" + std::to_string(pid) + "/task", gone);
       task != fs::directory_iterator(); task.increment(gone)) {
    const std::string list = "task/" + task->path().filename().string() + "/children";
    for (const pid_t child : pids_in(proc_text(pid, list))) {
      family.push_back(child);
      for (const pid_t later : descendants_of(child)) family.push_back(later);
    }
  }
  return family;
}

bool have_all_ended(const std::vector<pid_t>& pids) {
  return std::ranges::all_of(pids, [](pid_t pid) { return state_of(pid) >= 'X'; });
}

enum class Ending { kHostKilled, kAgentTerminated, kAgentKilled };

class Leaving : public testing::TestWithParam<Ending> {
 protected:
  void start(Arguments arguments) {
    arguments.insert(arguments.begin(), flamehost_path());
    host_.emplace(arguments, user_.options());
    ASSERT_TRUE(eventually([&] { return !descendants_of(host_->pid()).empty(); }));
    agent_ = descendants_of(host_->pid()).front();
  }

  bool agent_holds(const std::string& text) const {
    return run({"ls", "-l", "/proc/" + std::to_string(agent_) + "/fd"}).out.find(text) !=
           std::string::npos;
  }

  void end_and_expect_no_process() {
    const std::vector<pid_t> family = descendants_of(host_->pid());
    ::kill(GetParam() == Ending::kHostKilled ? host_->pid() : agent_,
           GetParam() == Ending::kAgentTerminated ? SIGTERM : SIGKILL);
    EXPECT_TRUE(eventually([&] { return have_all_ended(family); }));
  }

  Workstation user_;
  TempDir scratch_;
  std::optional<Process> host_;
  pid_t agent_ = 0;
};

// They ignore SIGTERM. One stays in the group, one leaves the session, and one is an orphan too.
constexpr char kFamily[] =
    "trap '' TERM; sleep 100 & echo $! >>pids; setsid sleep 100 & echo $! >>pids; "
    "(setsid sleep 100 & echo $! >>pids); echo $$ >>pids; echo start''ed; wait";

TEST_P(Leaving, ACommandGoesWithAllItsDescendants) {
  for (const char* command : {"connect", "stat"}) {
    fs::remove(user_.home() / "pids");
    start({command, "local", "--", "sh", "-c", kFamily});
    host_->wait_for_line("started");
    const std::vector<pid_t> pids = pids_in(read_file(user_.home() / "pids"));
    ASSERT_EQ(pids.size(), 4U);
    end_and_expect_no_process();
    EXPECT_TRUE(have_all_ended(pids)) << command;
  }
}

TEST_P(Leaving, AStressRunLeavesNoProcessAndNoFile) {
  start({"stress", "local", "--loads", "io,processes", "--processes", "2", "--file-size", "1M",
         "--write-limit", "1M", "--dir", scratch_.path()});
  ASSERT_TRUE(
      eventually([&] { return !descendants_of(agent_).empty() && agent_holds(scratch_.path()); }));
  end_and_expect_no_process();
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

TEST_P(Leaving, ABenchmarkLeavesNoFile) {
  start({"bench", "local", "--quick", "--probes", "fileio", "--file-test-mode", "rndrd",
         "--file-total-size", "1M", "--time", "10m", "--dir", scratch_.path()});
  ASSERT_TRUE(eventually([&] { return agent_holds(scratch_.path()); }));
  end_and_expect_no_process();
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

TEST_P(Leaving, TheTargetIsUndisturbedAndItsProbesGo) {
  fs::copy(workload("awkward"), scratch_ / "awkward");
  Process target({scratch_ / "awkward", "watchful"});
  target.wait_for_line("ready");
  const std::array<timespec, 2> long_ago{{{.tv_sec = 1000}, {.tv_sec = 2000}}};
  ASSERT_EQ(::utimensat(AT_FDCWD, (scratch_ / "awkward").c_str(), long_ago.data(), 0), 0);

  const bool may_probe = ::access(kUprobeList, W_OK) == 0;
  Arguments arguments = {"connect",  "local",     "-p", std::to_string(target.pid()),
                         "-o",       "run.flame", "-F", "999",
                         "--off-cpu"};
  if (may_probe) arguments.insert(arguments.end(), {"--alloc", "-s", unstripped_workloads()});
  start(arguments);
  const auto is_probed = [&] {
    const std::string group = "flameagent_" + std::to_string(agent_) + "_";
    return may_probe && read_file(kUprobeList).find(group) != std::string::npos;
  };
  ASSERT_TRUE(eventually([&] { return fs::exists(user_.home() / "run.flame"); })) << host_->err();
  ::usleep(300'000);
  EXPECT_EQ(is_probed(), may_probe);
  struct stat status {};
  ::stat((scratch_ / "awkward").c_str(), &status);
  EXPECT_EQ(status.st_atim.tv_sec, 1000);

  end_and_expect_no_process();
  EXPECT_FALSE(is_probed());
  target.signal(SIGTERM);
  EXPECT_EQ(target.wait().out, "ready\n0 signals, 0 interruptions, code unchanged\n");
}

std::string name_of(const testing::TestParamInfo<Ending>& info) {
  constexpr const char* kNames[] = {"TheHostIsKilled", "TheAgentIsTerminated", "TheAgentIsKilled"};
  return kNames[info.index];
}

INSTANTIATE_TEST_SUITE_P(When, Leaving,
                         testing::Values(Ending::kHostKilled, Ending::kAgentTerminated,
                                         Ending::kAgentKilled),
                         name_of);

TEST(StartScript, MayLeaveItsDaemonRunning) {
  const TempDir directory;
  const std::string script =
      "setsid sh -c 'echo $$ >pid; exec sleep 100' & until [ -s pid ]; do sleep 0.01; done";
  output_of({flameagent_path(), "record", "--", "sh", "-c", script},
            {.directory = directory.path()});
  const pid_t daemon = std::stoi(read_file(directory / "pid"));
  ASSERT_FALSE(have_all_ended({daemon}));
  ::kill(daemon, SIGKILL);
}

TEST(OutOfMemory, TheAgentGoesFirstAndItsCommandKeepsItsRank) {
  const TempDir directory;
  Process agent({flameagent_path(), "record", "--", "sh", "-c",
                 "echo rank $(cat /proc/self/oom_score_adj); sleep 100"},
                {.directory = directory.path()});
  EXPECT_EQ(agent.wait_for_line("rank") + "\n", "rank " + proc_text(::getpid(), "oom_score_adj"));
  EXPECT_EQ(proc_text(agent.pid(), "oom_score_adj"), "1000\n");
}

}  // namespace
}  // namespace flame::test
