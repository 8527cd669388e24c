#include "host/link/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <thread>

#include "common/base/error.h"

namespace flame::host::link {
namespace {

using namespace std::chrono_literals;

// Time for an agent whose host has gone to end the command that it started.
constexpr auto kExitTimeout = 5s;

pid_t spawn(std::vector<std::string>& command, const base::UniqueFd& socket,
            const base::UniqueFd& errors, short flags) {
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), STDOUT_FILENO);
  if (errors) posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  // Left ignored, as tmux leaves them, they would not stop a child that prompts.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTTIN);
  sigaddset(&stop_signals, SIGTTOU);
  posix_spawnattr_setsigdefault(&attributes, &stop_signals);
  posix_spawnattr_setflags(&attributes, flags | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw base::errno_error("cannot start " + command[0], error);
  return pid;
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> command, Kind kind) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw base::errno_error("cannot make a socket pair");
  }
  socket_.reset(ends[0]);
  const base::UniqueFd child_socket(ends[1]);
  base::UniqueFd child_errors;
  if (kind == Kind::kMayPrompt) {
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw base::errno_error("cannot make a pipe");
    errors_.reset(ends[0]);
    child_errors.reset(ends[1]);
  }
  pid_ = spawn(command, child_socket, child_errors,
               kind == Kind::kDetached ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETPGROUP);
}

ChildProcess::~ChildProcess() {
  take_terminal_back();
  const auto deadline = std::chrono::steady_clock::now() + kExitTimeout;
  while (waitpid(pid_, nullptr, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) kill(-pid_, SIGKILL);
    std::this_thread::sleep_for(2ms);
  }
}

base::UniqueFd ChildProcess::copy_errors() const {
  return base::UniqueFd(errors_ ? fcntl(errors_.get(), F_DUPFD_CLOEXEC, 0) : -1);
}

bool ChildProcess::has_stopped() const {
  siginfo_t stop{};
  return waitid(P_PID, pid_, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid != 0;
}

// The kernel sends the signal within the write, so the writer gets no further.
void ChildProcess::stop_at_errors(bool on) const {
  fcntl(errors_.get(), F_SETOWN, -pid_);
  fcntl(errors_.get(), F_SETSIG, SIGSTOP);
  const int flags = fcntl(errors_.get(), F_GETFL);
  fcntl(errors_.get(), F_SETFL, on ? flags | O_ASYNC : flags & ~O_ASYNC);
}

void ChildProcess::resume_on_terminal() {
  if (!lent_terminal_) {
    lent_terminal_.reset(open("/dev/tty", O_RDWR | O_CLOEXEC));
    // A host that is itself in the background stops here until it is brought forward.
    if (tcsetpgrp(lent_terminal_.get(), pid_) != 0) return terminate();  // Nobody can answer.
    stop_at_errors(true);
  }
  kill(-pid_, SIGCONT);
}

void ChildProcess::take_terminal_back() {
  const base::UniqueFd terminal = std::move(lent_terminal_);
  if (!terminal) return;
  stop_at_errors(false);
  kill(-pid_, SIGCONT);
  if (tcgetpgrp(terminal.get()) != pid_) return;
  const auto handler = std::signal(SIGTTOU, SIG_IGN);  // The host is in the background now.
  tcsetpgrp(terminal.get(), getpgrp());
  std::signal(SIGTTOU, handler);
}

void ChildProcess::terminate() const {
  kill(-pid_, SIGTERM);
  kill(-pid_, SIGCONT);
}

}  // namespace flame::host::link
