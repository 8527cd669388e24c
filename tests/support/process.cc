#include "tests/support/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ostream>

#include "common/base/error.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

using Clock = std::chrono::steady_clock;

std::string path_of(const base::UniqueFd& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

base::UniqueFd memory_file(std::string_view bytes = {}) {
  base::UniqueFd file(memfd_create("flame-test", MFD_CLOEXEC));
  if (!file) throw base::errno_error("memfd_create");
  write_file(path_of(file), bytes);
  // The kernel does not lock a memory file's position, so writers that share one must append.
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string describe(const RunResult& result) {
  return fmt::format("status {}\n--- stdout\n{}\n--- stderr\n{}", result.status, result.out,
                     result.err);
}

Arguments environment_for(const RunOptions& options) {
  Arguments entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!options.environment.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : options.environment) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

std::vector<char*> pointers_to(const Arguments& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::optional<std::string> find_line(const std::string& output, std::string_view text) {
  const size_t found = output.find(text);
  const size_t end = output.find('\n', found);
  if (end == std::string::npos) return std::nullopt;
  const size_t start = output.rfind('\n', found) + 1;  // npos wraps to 0
  return output.substr(start, end - start);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const RunResult& result) {
  return stream << describe(result);
}

Process::Process(const Arguments& arguments, const RunOptions& options)
    : name_(arguments.at(0)), timeout_(options.timeout), out_(memory_file()), err_(memory_file()) {
  const base::UniqueFd input = memory_file(options.input);
  const Arguments environment = environment_for(options);
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(environment);
  pid_ = fork();
  if (pid_ < 0) throw base::errno_error("fork");
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsid();  // no terminal to prompt on, and a group of its own to end
    // A shell ignores these in a background job, and that would be inherited.
    for (const int number : {SIGINT, SIGQUIT, SIGPIPE}) std::signal(number, SIG_DFL);
    dup2(input.get(), STDIN_FILENO);
    dup2(out_.get(), STDOUT_FILENO);
    dup2(err_.get(), STDERR_FILENO);
    if (options.directory.empty() || chdir(options.directory.c_str()) == 0) {
      execvpe(argv[0], argv.data(), envp.data());
    }
    std::perror(argv[0]);
    _exit(127);
  }
  exit_event_.reset(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
}

Process::~Process() {
  if (status_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // it may not have its group yet
  waitpid(pid_, nullptr, 0);
}

bool Process::running() {
  return !ends_within({});
}

void Process::signal(int number) {
  if (!status_) kill(pid_, number);
}

std::string Process::out() const {
  return read_file(path_of(out_));
}

std::string Process::err() const {
  return read_file(path_of(err_));
}

std::string Process::wait_for_line(std::string_view text) {
  const auto deadline = Clock::now() + timeout_;
  while (true) {
    const bool ended = ends_within(std::chrono::milliseconds(20));
    if (auto line = find_line(out(), text)) return *line;
    if (auto line = find_line(err(), text)) return *line;
    if (ended) fail(fmt::format("ended without printing \"{}\"", text));
    if (Clock::now() > deadline) fail(fmt::format("did not print \"{}\" in time", text));
  }
}

RunResult Process::wait() {
  const auto deadline = Clock::now() + timeout_;
  while (!ends_within(std::chrono::milliseconds(100))) {
    if (Clock::now() > deadline) fail("did not end in time");
  }
  return {status_.value_or(-1), out(), err()};
}

bool Process::ends_within(std::chrono::milliseconds time) {
  if (status_) return true;
  pollfd event{.fd = exit_event_.get(), .events = POLLIN};
  poll(&event, 1, static_cast<int>(time.count()));
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return false;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return true;
}

void Process::fail(const std::string& what) const {
  throw base::Error(
      fmt::format("{} {}: {}", name_, what, describe({status_.value_or(-1), out(), err()})));
}

RunResult run(const Arguments& arguments, const RunOptions& options) {
  return Process(arguments, options).wait();
}

std::string output_of(const Arguments& arguments, const RunOptions& options) {
  RunResult result = run(arguments, options);
  if (result.status != 0) throw base::Error(arguments[0] + " failed: " + describe(result));
  return std::move(result.out);
}

}  // namespace flame::test
