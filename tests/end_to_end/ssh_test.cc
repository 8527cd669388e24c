// ssh:// through the real ssh, to a Dropbear on loopback.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/support/eventually.h"
#include "tests/support/folded.h"
#include "tests/support/programs.h"
#include "tests/support/tmux.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kPort = 22022;
constexpr char kPassword[] = "open-sesame";
constexpr char kPasswordHash[] = "$5$flame$qu55mDzppKt6yZYVw5WuBe6l1gDHXyIAvE.aDyApgs0";

constexpr char kConfig[] = R"(Host Inner
  ProxyJump Lab
Host Lab Inner
  HostName {0}
  Port {1}
  User tester
Host *
  IdentityFile {2}/key
  IdentityAgent none
  UserKnownHostsFile {2}/known_hosts
  GlobalKnownHostsFile /dev/null
  StrictHostKeyChecking accept-new
  KexAlgorithms curve25519-sha256
  RequestTTY force
  RemoteCommand false
)";

// Dropbear cannot choose a free port, so each test's process has a loopback address of its own.
std::string own_address() {
  const pid_t pid = getpid();
  return fmt::format("127.{}.{}.{}", 64 + (pid >> 16), pid >> 8 & 255, pid & 255);
}

// The board's only user is known to Dropbear alone, through nss_wrapper.
class Ssh : public ::testing::Test {
 protected:
  void SetUp() override {
    output_of({"dropbearkey", "-t", "ed25519", "-f", board / "host_key"});
    output_of({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", user.home() / "key"});
    write_file(board / ".ssh/authorized_keys", read_file(user.home() / "key.pub"));
    output_of({"chmod", "-R", "go-w", board.path()});
    write_file(board / "passwd", fmt::format("tester:{}:{}:{}::{}:/bin/bash\n", kPasswordHash,
                                             getuid(), getgid(), board.path().string()));
    write_file(board / "group", fmt::format("tester:x:{}:\n", getgid()));
    write_file(board / "banner", "Authorized use only\n");
    write_file(user.home() / "ssh_config",
               fmt::format(kConfig, own_address(), kPort, user.home().path().string()));
    dropbear.emplace(Arguments{"/usr/sbin/dropbear", "-F", "-E", "-r", board / "host_key", "-b",
                               board / "banner", "-P", board / "pid", "-p",
                               fmt::format("{}:{}", own_address(), kPort)},
                     RunOptions{.environment = {{"LD_PRELOAD", "libnss_wrapper.so"},
                                                {"NSS_WRAPPER_PASSWD", board / "passwd"},
                                                {"NSS_WRAPPER_GROUP", board / "group"}}});
    dropbear->wait_for_line("Not backgrounding");
  }

  RunOptions options() const {
    return user.options({.environment = {{"FLAME_SSH", "ssh -F " + user.home() / "ssh_config"},
                                         {"FLAME_AGENT_DIR", "it's here"}},
                         .timeout = std::chrono::seconds(60)});
  }

  RunResult flamehost(const Arguments& arguments) const {
    return user.flamehost(arguments, options());
  }

  // The command's parent is the agent.
  Arguments endless_recording(const std::string& address) const {
    return {flamehost_path(),
            "connect",
            address,
            "-o",
            "run.flame",
            "--",
            "sh",
            "-c",
            R"(read -r _ _ _ a _ </proc/$PPID/stat; echo $$ $a >pids; echo started; exec "$0" 100)",
            stripped_workloads() + "/gateway"};
  }

  void expect_nothing_left_running() const {
    const RunResult result = run({"sh", "-c", R"sh(read -r command agent <pids || exit
      for try in $(seq 300); do
        grep -qs . /proc/$command/cmdline /proc/$agent/cmdline || exit 0
        sleep 0.1
      done; exit 1)sh"},
                                 {.directory = board.path()});
    EXPECT_EQ(result.status, 0) << result;
  }

  void pose_as(const std::string& machine) const {
    write_file(board / "bin/uname", "#!/bin/sh\necho " + machine + "\n");
    fs::permissions(board / "bin/uname", fs::perms::owner_all);
    write_file(board / ".bashrc", "PATH=$HOME/bin:$PATH");
  }

  void expect_failure(const Arguments& arguments, const std::string& message) const {
    const RunResult result = flamehost(arguments);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr(message));
  }

  // Returns the screen.
  static Tmux::Lines wait_for_prompts(const Tmux& terminal, int count) {
    const auto is_prompt = [](const std::string& line) { return line.ends_with("password:"); };
    return terminal.wait_until(
        [&](const Tmux::Lines& lines) { return std::ranges::count_if(lines, is_prompt) == count; });
  }

  // With any that are only partly there.
  std::vector<fs::path> stored_agents() const {
    std::vector<fs::path> files(fs::directory_iterator(agent_directory()), {});
    std::erase(files, agent_directory() / ".checked");
    return files;
  }

  fs::path agent_directory() const {
    return board / fmt::format("it's here/flamehost-{}", getuid());
  }

  Workstation user;
  TempDir board;
  std::optional<Process> dropbear;
};

TEST_F(Ssh, RecordsInOneLoginWhateverTheLoginPrints) {
  write_file(board / ".bashrc", R"(echo Welcome; printf '\033[2Jnews\n' >&2; printf 'no newline')");
  const RunResult result =
      flamehost({"connect", fmt::format("ssh://tester@{}:{}", own_address(), kPort), "-F", "999",
                 "-o", "run.flame", "--", stripped_workloads() + "/gateway", "1"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, HasSubstr("Authorized use only"));
  EXPECT_THAT(result.err, HasSubstr("\\x1b[2Jnews"));
  const FoldedStacks stacks(flamehost({"export", "run.flame", "-s", unstripped_workloads()}).out);
  EXPECT_GT(stacks.percent("main;run_event_loop"), 50) << stacks;
  const std::string log = dropbear->err();
  EXPECT_THAT(log, HasSubstr("Child connection"));
  EXPECT_EQ(log.find("Child connection"), log.rfind("Child connection")) << log;
}

TEST_F(Ssh, ServesEveryBoardCommandFromOneUpload) {
  const std::string gateway = stripped_workloads() + "/gateway";
  EXPECT_THAT(flamehost({"info", "ssh://Lab"}).err, HasSubstr("Uploading"));
  for (const auto& [arguments, output] : std::vector<std::pair<Arguments, std::string>>{
           {{"info", "ssh://Inner", "--json"}, "kernel_release"},
           {{"list", "ssh://Lab"}, "cpu-clock"},
           {{"stat", "ssh://Lab", "--json", "--", "true"}, "page-faults"},
           {{"top", "ssh://Lab", "-F", "999", "--", gateway, "0.5"}, "gateway"}}) {
    const RunResult result = flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.out, HasSubstr(output));
    EXPECT_THAT(result.err, Not(HasSubstr("Uploading")));
  }
  // A probe that ran would need the machine to itself.
  expect_failure({"bench", "ssh://Lab", "--quick", "--probes", "fileio", "--dir", "/nonexistent"},
                 "a probe failed its checks or could not run");
}

TEST_F(Ssh, ReplacesAnAgentThatIsDamagedOrOld) {
  ASSERT_EQ(flamehost({"info", "ssh://Lab"}).status, 0);
  const fs::path agent = stored_agents().at(0);
  const std::string bytes = read_file(agent);
  write_file(agent, "?" + bytes.substr(1));
  write_file(agent_directory() / "flameagent-old", "");
  EXPECT_THAT(flamehost({"info", "ssh://Lab"}).err, HasSubstr("Uploading"));
  EXPECT_TRUE(read_file(agent) == bytes);
  EXPECT_FALSE(fs::exists(agent_directory() / "flameagent-old"));
}

TEST_F(Ssh, HashesTheAgentOnceForEachBoot) {
  write_file(board / "bin/sha256sum",
             "#!/bin/sh\necho >>$HOME/hashed\nexec busybox sha256sum $1\n");
  fs::permissions(board / "bin/sha256sum", fs::perms::owner_all);
  write_file(board / ".bashrc", "PATH=$HOME/bin:$PATH");
  const auto hashes_after_a_login = [&] {
    EXPECT_EQ(flamehost({"info", "ssh://Lab"}).status, 0);
    return read_file(board / "hashed").size();
  };
  EXPECT_EQ(hashes_after_a_login(), 1U);
  EXPECT_EQ(hashes_after_a_login(), 1U);
  const fs::path note = agent_directory() / ".checked";
  const fs::file_time_type time = fs::last_write_time(note);
  write_file(note, "another-boot " + stored_agents().at(0).filename().string() + "\n");
  fs::last_write_time(note, time);
  EXPECT_EQ(hashes_after_a_login(), 2U);
  EXPECT_EQ(hashes_after_a_login(), 2U);
}

TEST_F(Ssh, NeedsOnlyAFewOfBusyBoxsPrograms) {
  fs::create_directory(board / "bin");
  for (const char* name : {"chmod", "dd", "id", "ls", "mkdir", "mv", "rm", "uname", "wc"}) {
    fs::create_symlink("/bin/busybox", board.path() / "bin" / name);
  }
  fs::create_symlink("/bin/dash", board / "bin/sh");  // BusyBox's would find its other programs.
  write_file(board / ".bashrc", "PATH=$HOME/bin");
  for (const bool uploads : {true, false}) {
    const RunResult result = flamehost({"info", "ssh://Lab"});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(result.err.find("Uploading") != std::string::npos, uploads) << result;
  }
}

TEST_F(Ssh, RefusesADirectoryThatOthersCouldHaveFilled) {
  fs::create_directories(agent_directory());
  fs::permissions(agent_directory(), fs::perms::all);
  expect_failure({"info", "ssh://Lab"}, "other users can write to");
  EXPECT_TRUE(fs::is_empty(agent_directory()));
  fs::remove(agent_directory());
  fs::create_symlink(board.path(), agent_directory());
  expect_failure({"info", "ssh://Lab"}, "is not this user's own; name another directory");
}

TEST_F(Ssh, SaysWhyItCannotStart) {
  expect_failure({"info", "ssh://Lab", "--ssh", "/no/such/ssh"}, "/no/such/ssh");
  expect_failure({"info", "ssh://stranger@Lab"}, "Permission denied");
  pose_as("mips");
  expect_failure({"info", "ssh://Lab"}, "no agent for ssh://Lab, where uname -m prints 'mips'");
}

TEST_F(Ssh, TakesATildeForTheHomeOnTheBoard) {
  const RunResult result = flamehost({"info", "ssh://Lab", "--agent-dir", "~/agents"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_TRUE(fs::is_directory(board / "agents"));
}

TEST_F(Ssh, DoesNotBlameTheDirectoryForAnAgentThatTheProcessorCannotRun) {
  const std::string agent = build_path("libexec/flamehost/armv7/flameagent");
  if (!fs::exists(agent)) GTEST_SKIP() << "armv7 is not in FLAME_AGENT_ARCHS";
  if (run({agent, "--version"}).status == 0) GTEST_SKIP() << "this machine runs armv7 programs";
  pose_as("armv7l");
  const RunResult result = flamehost({"info", "ssh://Lab"});
  EXPECT_THAT(result.err, HasSubstr("Uploading the armv7l agent"));
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("the agent does not run there"));
  EXPECT_THAT(result.err, Not(HasSubstr("--agent-dir")));
}

TEST_F(Ssh, AKilledHostLeavesNothingRunning) {
  Process host(endless_recording("ssh://Lab"), options());
  host.wait_for_line("started");
  host.signal(SIGKILL);
  expect_nothing_left_running();
}

// ssh and its server are alive throughout, so only the heartbeat can tell.
TEST_F(Ssh, EachEndNoticesThatTheOtherHasStopped) {
  RunOptions impatient = options();
  impatient.environment["FLAME_LINK_TIMEOUT"] = "3s";
  Process stopped(endless_recording("ssh://Lab"), impatient);
  stopped.wait_for_line("started");
  stopped.signal(SIGSTOP);
  expect_nothing_left_running();
  stopped.signal(SIGKILL);  // It still holds run.flame.
  stopped.wait();

  Process host(endless_recording("ssh://Lab"), impatient);
  host.wait_for_line("started");  // Or the pids might still be those of the first run.
  host.wait_for_line("samples, ");
  const std::string pids = read_file(board / "pids");
  const pid_t agent = std::stoi(pids.substr(pids.find(' ')));
  kill(agent, SIGSTOP);
  const RunResult result = host.wait();
  kill(agent, SIGCONT);
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("ssh://Lab sent nothing for 3 s"));
  EXPECT_THAT(result.err, HasSubstr("breaks off"));
  expect_nothing_left_running();
}

// The first login is left half open, and the second dies with its ssh.
TEST_F(Ssh, ResumesThroughNewLoginsAndLeavesNothing) {
  const std::string wrapper = user.home() / "fickle-ssh";
  write_file(wrapper, "[ -e down ] && exit 255; echo $$ >ssh_pid; exec ssh -F ssh_config \"$@\"");
  Arguments arguments = endless_recording("ssh://Lab");
  arguments.back() = "sleep";
  arguments.insert(arguments.begin() + 3, {"--ssh", "sh " + wrapper});
  Process host(arguments, options());
  host.wait_for_line("samples, ");
  const auto await_note = [&](const std::string& text, size_t times) {
    ASSERT_TRUE(eventually([&] {
      const std::string notes = host.err();
      size_t count = 0;
      for (size_t at = 0; (at = notes.find(text, at + 1)) != std::string::npos;) ++count;
      return count >= times;
    })) << host.err();
  };
  size_t outages = 0;
  for (const int signal : {SIGSTOP, SIGKILL}) {
    write_file(user.home() / "down", "");
    kill(std::stoi(read_file(user.home() / "ssh_pid")), signal);
    await_note("is down", ++outages);
    std::this_thread::sleep_for(std::chrono::seconds(5));
    fs::remove(user.home() / "down");
    await_note("is back after", outages);
  }
  host.signal(SIGINT);
  const RunResult result = host.wait();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, Not(HasSubstr("breaks off")));
  expect_nothing_left_running();
  EXPECT_EQ(stored_agents().size(), 1U);
}

TEST_F(Ssh, DoesNotWaitForAnAgentThatHasDied) {
  Process host(endless_recording("ssh://Lab"), options());
  host.wait_for_line("samples, ");
  ASSERT_TRUE(eventually([&] { return host.err().find("\nstarted\n") != std::string::npos; }));
  const std::string pids = read_file(board / "pids");
  kill(std::stoi(pids.substr(pids.find(' '))), SIGKILL);
  const RunResult result = host.wait();
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("the board was reset, or its agent has ended"));
}

TEST_F(Ssh, AsksForThePasswordAgainToResume) {
  fs::remove(board / ".ssh/authorized_keys");
  write_file(user.home() / "noted-ssh", "echo $$ >ssh_pid; exec ssh -F ssh_config \"$@\"");
  Arguments arguments = endless_recording("ssh://Lab");
  arguments.back() = "sleep";
  arguments.insert(arguments.begin() + 3, {"--ssh", "sh noted-ssh"});
  const Tmux terminal(arguments, options());
  wait_for_prompts(terminal, 1);
  terminal.press({kPassword, "Enter"});
  terminal.wait_for("samples, ");
  kill(std::stoi(read_file(user.home() / "ssh_pid")), SIGKILL);
  wait_for_prompts(terminal, 2);
  terminal.press({kPassword, "Enter"});
  terminal.wait_for("is back after");
  terminal.press({"C-c"});
  EXPECT_EQ(terminal.wait_for_exit(), 0);
  expect_nothing_left_running();
}

TEST_F(Ssh, AnUploadThatStallsIsGivenUp) {
  write_file(board / "bin/dd", "#!/bin/sh\nexec sleep 8\n");
  pose_as("$(/bin/uname -m)");
  fs::permissions(board / "bin/dd", fs::perms::owner_all);
  expect_failure({"info", "ssh://Lab", "--link-timeout", "1s"},
                 "lost before the agent had started");
}

TEST_F(Ssh, AsksForPasswordsOnTheTerminalAndCtrlCEndsTheRecordingInGoodOrder) {
  fs::remove(board / ".ssh/authorized_keys");
  const Tmux terminal(endless_recording("ssh://Inner"), options());
  for (const int prompts : {1, 2}) {  // The jump host's, then the board's.
    wait_for_prompts(terminal, prompts);
    terminal.press({kPassword, "Enter"});
  }
  terminal.wait_for("started");
  terminal.press({"C-c"});
  EXPECT_EQ(terminal.wait_for_exit(), 0);
  EXPECT_THAT(terminal.coloured_screen(), Not(HasSubstr(kPassword)));
  EXPECT_TRUE(fs::exists(user.home() / "run.html"));
  expect_nothing_left_running();
}

// ssh writes a prompt to the terminal itself, but its banner goes through flamehost.
TEST_F(Ssh, ShowsABannerBeforeItsPromptHoweverSlowFlamehostIs) {
  fs::remove(board / ".ssh/authorized_keys");
  const Tmux terminal({flamehost_path(), "info", "ssh://Inner"}, options());
  wait_for_prompts(terminal, 1);
  terminal.signal(SIGSTOP);
  terminal.press({kPassword, "Enter"});
  EXPECT_TRUE(eventually([&] {
    const std::string log = dropbear->err();
    return log.find("Child connection") != log.rfind("Child connection");
  }));
  std::this_thread::sleep_for(std::chrono::seconds(1));  // Time for ssh to prompt, if it can.
  terminal.signal(SIGCONT);
  terminal.wait_until([](const Tmux::Lines& lines) {
    return std::ranges::count(lines, "Authorized use only") == 2;
  });
  wait_for_prompts(terminal, 2);
}

TEST_F(Ssh, CtrlZAtAJumpHostsPromptDoesNotHangTheLogin) {
  fs::remove(board / ".ssh/authorized_keys");
  const Tmux terminal({flamehost_path(), "info", "ssh://Inner"}, options());
  wait_for_prompts(terminal, 1);
  terminal.press({"C-z"});
  wait_for_prompts(terminal, 2);  // ssh asks again.
  terminal.press({kPassword, "Enter"});
  dropbear->wait_for_line("Password auth succeeded");
}

TEST_F(Ssh, CtrlCAtAPromptGivesTheTerminalBack) {
  fs::remove(board / ".ssh/authorized_keys");
  const Tmux terminal({flamehost_path(), "info", "ssh://Lab"}, options());
  terminal.wait_for("password:");
  terminal.press({"C-c"});
  EXPECT_NE(terminal.wait_for_exit(), 0);
}

TEST_F(Ssh, TheNetworkProbeFindsTheBoardBehindAnAliasButDoesNotGuessPastAJumpHost) {
  const RunResult direct =
      flamehost({"bench", "ssh://Lab", "--quick", "--probes", "network", "--json"});
  EXPECT_EQ(direct.status, 0) << direct;
  EXPECT_THAT(direct.out, HasSubstr("from_host_mbit_per_s"));

  const RunResult jumped =
      flamehost({"bench", "ssh://Inner", "--quick", "--probes", "network", "--json"});
  EXPECT_EQ(jumped.status, 0) << jumped;
  EXPECT_THAT(jumped.out, HasSubstr("through a jump host"));
  EXPECT_THAT(jumped.out, HasSubstr("loopback_mbit_per_s"));
  EXPECT_THAT(jumped.out, Not(HasSubstr("from_host_mbit_per_s")));
}

}  // namespace
}  // namespace flame::test
