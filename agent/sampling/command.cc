#include "agent/sampling/command.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "agent/support/system.h"
#include "proto/error.h"

namespace flame {
namespace {

constexpr int kGraceMs = 1000;
constexpr int kGraceStepMs = 10;
constexpr size_t kOutputChunkBytes = 64 << 10;
constexpr long kPidfdOpen = 434;  // The same on every architecture; older headers lack it.

const rlimit& original_descriptor_limit() {
  static const rlimit original = [] {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
  }();
  return original;
}

// Only the terminal's foreground group may read from it, so a command that is to keep the
// terminal has to stay in the agent's group.
bool has_terminal() {
  const UniqueFd terminal(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return terminal && ::tcgetpgrp(terminal.get()) == ::getpgrp();
}

// This and run_child come between fork and exec in a threaded program: they must not allocate.
void close_descriptors_except(int kept) {
  const int folder = ::open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 4096> entries;
  long bytes = 0;
  while ((bytes = ::syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0) {
    for (long offset = 0; offset < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      const int fd = parse_number<int>(entry->d_name).value_or(0);
      if (fd > STDERR_FILENO && fd != kept && fd != folder) ::close(fd);
      offset += entry->d_reclen;
    }
  }
}

[[noreturn]] void run_child(char* const* argv, int gate, int output, const rlimit& descriptors) {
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
  close_descriptors_except(gate);
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
  char go = 0;
  if (::read(gate, &go, 1) == 1) {
    ::execvp(argv[0], argv);
    const int code = errno;
    ::send(gate, &code, sizeof code, MSG_NOSIGNAL);
  }
  ::_exit(127);
}

}  // namespace

void raise_descriptor_limit() {
  const rlim_t hard = original_descriptor_limit().rlim_max;
  const rlim_t privileged = std::max<rlim_t>(hard, 1 << 20);
  for (const rlimit limit : {rlimit{privileged, privileged}, rlimit{hard, hard}}) {
    if (::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
  }
}

Command::Command(std::vector<std::string> words, Stdio stdio)
    : program_(words.front()), has_own_group_(stdio == Stdio::kCaptured || !has_terminal()) {
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw errno_error("cannot start " + program_);
  }
  gate_.reset(ends[0]);
  const UniqueFd child_gate(ends[1]);
  UniqueFd child_output;
  if (stdio == Stdio::kCaptured) {
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw errno_error("cannot start " + program_);
    output_.reset(ends[0]);
    child_output.reset(ends[1]);
    ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  }

  const rlimit descriptors = original_descriptor_limit();
  pid_ = ::fork();
  if (pid_ < 0) throw errno_error("cannot start " + program_);
  if (pid_ == 0) {
    if (stdio == Stdio::kOutputToStandardError) ::dup2(STDERR_FILENO, STDOUT_FILENO);
    run_child(argv.data(), child_gate.get(), child_output.get(), descriptors);
  }
  if (has_own_group_) ::setpgid(pid_, pid_);
  exit_.reset(static_cast<int>(::syscall(kPidfdOpen, pid_, 0)));
}

void Command::start() {
  ::send(gate_.get(), "", 1, MSG_NOSIGNAL);
  int code = 0;
  const bool failed = TEMP_FAILURE_RETRY(::read(gate_.get(), &code, sizeof code)) == sizeof code;
  gate_.reset();
  if (!failed) return;
  std::string text = "cannot run " + program_ + " on the board: " + std::strerror(code);
  if (code == ENOENT && ::access(program_.c_str(), F_OK) == 0) {
    text += program_.find('/') == std::string::npos
                ? "; for the one in the agent's folder, write ./" + program_
                : "; the file is there, so its interpreter or dynamic loader is missing";
  }
  throw Error(text);
}

// The child stays a zombie until end(), so that nobody else can be given its pid or group.
std::optional<Command::Status> Command::status() const {
  siginfo_t info{};
  if (::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) {
    return std::nullopt;
  }
  return Status{info.si_code != CLD_EXITED, info.si_status};
}

void Command::end() {
  if (pid_ <= 0) return;
  const pid_t whom = has_own_group_ ? -pid_ : pid_;
  ::kill(whom, SIGTERM);
  for (int waited_ms = 0; waited_ms < kGraceMs && !status(); waited_ms += kGraceStepMs) {
    ::poll(nullptr, 0, kGraceStepMs);
  }
  ::kill(whom, SIGKILL);
  ::kill(pid_, SIGKILL);  // It may have left its group.
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
  pid_ = 0;
}

std::string Command::read_output() {
  if (!output_) return "";
  std::string data(kOutputChunkBytes, '\0');
  const ssize_t bytes = ::read(output_.get(), data.data(), data.size());
  if (bytes == 0) output_.reset();
  data.resize(std::max<ssize_t>(bytes, 0));
  return data;
}

}  // namespace flame
