#include "agent/target/command.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "agent/os/descriptors.h"
#include "agent/os/priority.h"
#include "agent/os/system.h"
#include "common/base/error.h"

namespace flame::agent::target {
namespace {

constexpr int kGraceMs = 1000;
constexpr int kGraceStepMs = 10;
constexpr size_t kOutputChunkBytes = 64 << 10;

// Only the terminal's foreground group may read from it, so a command that is to keep the
// terminal has to stay in the agent's group.
bool has_terminal() {
  const base::UniqueFd terminal(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return terminal && ::tcgetpgrp(terminal.get()) == ::getpgrp();
}

std::array<base::UniqueFd, 2> socket_pair(const std::string& program) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw base::errno_error("cannot start " + program);
  }
  return {base::UniqueFd(ends[0]), base::UniqueFd(ends[1])};
}

std::vector<char*> environment_with(std::vector<std::string>& variables) {
  std::vector<char*> environment;
  for (char** own = environ; *own != nullptr; ++own) {
    const bool is_replaced = std::ranges::any_of(variables, [&](std::string_view variable) {
      return std::string_view(*own).starts_with(variable.substr(0, variable.find('=') + 1));
    });
    if (!is_replaced) environment.push_back(*own);
  }
  for (std::string& variable : variables) environment.push_back(variable.data());
  environment.push_back(nullptr);
  return environment;
}

// These three run in forks of a threaded program, so they must not allocate.

[[noreturn]] void run_child(char* const* argv, char* const* environment, int gate, int output,
                            const rlimit& descriptors, const Command::Visit* visit,
                            const char* visitor_path) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int number = 1; number < NSIG; ++number) {
    // Under nohup, a command that shares the terminal must outlive it as the agent does.
    if (number != SIGHUP || output >= 0) ::signal(number, SIG_DFL);
  }
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (output >= 0) {
    ::dup2(output, STDOUT_FILENO);
    ::dup2(output, STDERR_FILENO);
    ::close(STDIN_FILENO);
    ::open("/dev/null", O_RDONLY);
  }
  if (visit) {
    ::dup2(visit->input, STDIN_FILENO);
    ::fcntl(visit->program, F_SETFD, 0);  // A script's interpreter opens it again.
  }
  os::close_descriptors_from(STDERR_FILENO + 1, gate, visit ? visit->program : -1);
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
  char go = 0;
  if (::read(gate, &go, 1) == 1) {
    if (!visit) {
      ::execvpe(argv[0], argv, environment);
    } else if (::chdir(visit->directory.empty() ? "/proc" : visit->directory.c_str()) == 0) {
      ::execve(visitor_path, argv, environment);
    }
    const int code = errno;
    ::send(gate, &code, sizeof code, MSG_NOSIGNAL);
  }
  ::_exit(127);
}

// Reaps orphans. The command stays a zombie, so that nobody else can be given its pid or group.
// Only the system call, not libc's waitid, gives the usage as well.
std::optional<Command::Status> status_of(pid_t command) {
  while (true) {
    siginfo_t info{};
    std::array<unsigned long, 18> usage{};  // The kernel's struct rusage, whatever libc's time_t.
    ::syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT, usage.data());
    if (info.si_pid == 0) return std::nullopt;
    if (info.si_pid == command) {
      return Command::Status{info.si_code != CLD_EXITED, info.si_status,
                             usage[0] * base::kNsPerSecond + usage[1] * base::kNsPerUs,
                             usage[2] * base::kNsPerSecond + usage[3] * base::kNsPerUs};
    }
    ::waitpid(info.si_pid, nullptr, 0);
  }
}

void keep_command(pid_t command, bool has_own_group, int reports, const Command::Visit* visit) {
  if (has_own_group) ::setpgid(command, command);
  os::Reaper::detach_from_agent(reports);
  os::raise_thread_priority();  // Its report of the exit stops the clock of `stat`.
  ::send(reports, &command, sizeof command, MSG_NOSIGNAL);
  std::optional<Command::Status> status;
  while (!os::Reaper::wait_for_dismissal()) {
    if (status) continue;
    status = status_of(command);
    if (status) ::send(reports, &*status, sizeof *status, MSG_NOSIGNAL);
  }

  const pid_t whom = has_own_group ? -command : command;
  ::kill(whom, SIGTERM);
  for (int waited_ms = 0; waited_ms < kGraceMs && !status_of(command); waited_ms += kGraceStepMs) {
    ::poll(nullptr, 0, kGraceStepMs);
  }
  ::kill(whom, SIGKILL);
  // A daemon that a start script left running may be the board's application.
  if (visit || !status || status->signalled) os::Reaper::kill_children();
  if (visit) os::remove_tree(visit->directory.c_str());
  ::waitpid(command, nullptr, WNOHANG);
}

}  // namespace

Command::Command(std::vector<std::string> words, Stdio stdio, std::vector<std::string> variables,
                 const Visit* visit)
    : program_(words.front()) {
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  const std::vector<char*> environment = environment_with(variables);

  std::array<base::UniqueFd, 2> gate = socket_pair(program_);
  std::array<base::UniqueFd, 2> reports = socket_pair(program_);
  base::UniqueFd child_output;
  if (stdio == Stdio::kCaptured) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw base::errno_error("cannot start " + program_);
    output_.reset(ends[0]);
    child_output.reset(ends[1]);
    ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  }

  const bool has_own_group = stdio == Stdio::kCaptured || !has_terminal();
  const rlimit descriptors = os::original_descriptor_limit();
  const std::string visitor_path = visit ? "/proc/self/fd/" + std::to_string(visit->program) : "";
  reaper_.emplace([&] {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t command = ::fork();
    if (command > 0) keep_command(command, has_own_group, reports[1].get(), visit);
    if (command != 0) return;
    if (stdio == Stdio::kOutputToStandardError) ::dup2(STDERR_FILENO, STDOUT_FILENO);
    run_child(argv.data(), environment.data(), gate[1].get(), child_output.get(), descriptors,
              visit, visitor_path.c_str());
  });
  gate_ = std::move(gate[0]);
  reports_ = std::move(reports[0]);
  reports[1].reset();
  if (TEMP_FAILURE_RETRY(::read(reports_.get(), &pid_, sizeof pid_)) != sizeof pid_) {
    throw base::Error("cannot start " + program_ + ": the board allows no more processes");
  }
}

int Command::try_start() {
  ::send(gate_.get(), "", 1, MSG_NOSIGNAL);
  int code = 0;
  const bool failed = TEMP_FAILURE_RETRY(::read(gate_.get(), &code, sizeof code)) == sizeof code;
  gate_.reset();
  return failed ? code : 0;
}

void Command::start() {
  const int code = try_start();
  if (code == 0) return;
  std::string text = "cannot run " + program_ + " on the board: " + std::strerror(code);
  if (code == ENOENT && ::access(program_.c_str(), F_OK) == 0) {
    text += program_.find('/') == std::string::npos
                ? "; for the one in the agent's directory, write ./" + program_
                : "; the file is there, so its interpreter or dynamic loader is missing";
  }
  throw base::Error(text);
}

std::optional<Command::Status> Command::status() const {
  Status status{.signalled = true, .number = SIGKILL};  // It dies with a reaper that is killed.
  if (::recv(reports_.get(), &status, sizeof status, MSG_PEEK | MSG_DONTWAIT) < 0) {
    return std::nullopt;
  }
  return status;
}

std::string Command::read_output() {
  if (!output_) return "";
  std::string data(kOutputChunkBytes, '\0');
  const ssize_t bytes = ::read(output_.get(), data.data(), data.size());
  if (bytes == 0) output_.reset();
  data.resize(std::max<ssize_t>(bytes, 0));
  return data;
}

}  // namespace flame::agent::target
