#include "agent/os/reaper.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "agent/os/priority.h"
#include "agent/os/system.h"
#include "common/base/error.h"
#include "common/base/unique_fd.h"

namespace flame::agent::os {
namespace {

// A child that is stuck in a driver, or has become another user's, may never die.
constexpr uint64_t kKillingTimeoutNs = 2 * base::kNsPerSecond;
constexpr useconds_t kKillingRetryUs = 2000;

// Each level of a tree takes a descriptor and a buffer on the stack.
constexpr int kDeepestTree = 200;

template <typename Visit>
void for_each_name_in(int directory, const Visit& visit) {
  alignas(dirent64) std::array<char, 1024> entries;
  long bytes = 0;
  while ((bytes = ::syscall(SYS_getdents64, directory, entries.data(), entries.size())) > 0) {
    for (long offset = 0; offset < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      visit(entry->d_name);
      offset += entry->d_reclen;
    }
  }
}

// `visit` also gets the directory's own descriptor.
template <typename Visit>
void for_each_number_in(const char* path, const Visit& visit) {
  const base::UniqueFd directory(::open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for_each_name_in(directory.get(), [&](const char* name) {
    if (const auto number = base::parse_number<int>(name)) visit(*number, directory.get());
  });
}

// Returns whether it has gone. A link is unlinked, and a mount point is busy, so neither is
// entered.
bool remove_entry(int parent, const char* name, int depth) {
  if (std::string_view(name) == "." || std::string_view(name) == "..") return false;
  if (::unlinkat(parent, name, 0) == 0) return true;
  // Some file systems skip entries of a directory that shrinks while it is read.
  for (bool shrank = true; ::unlinkat(parent, name, AT_REMOVEDIR) != 0;) {
    if ((errno != ENOTEMPTY && errno != EEXIST) || !shrank || depth == kDeepestTree) return false;
    ::fchmodat(parent, name, S_IRWXU, 0);
    const base::UniqueFd directory(
        ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    shrank = false;
    for_each_name_in(directory.get(), [&](const char* entry) {
      shrank |= remove_entry(directory.get(), entry, depth + 1);
    });
  }
  return true;
}

// Reaps those that have ended.
bool has_living_children() {
  pid_t ended = 0;
  while ((ended = ::waitpid(-1, nullptr, WNOHANG)) > 0) continue;
  return ended == 0;
}

}  // namespace

Reaper::Reaper(const std::function<void()>& duty) {
  // From before the fork, so that the agent's handlers never run in it.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t agent = ::getpid();
  pid_ = ::fork();
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    restore_oom_score();
    if (::getppid() == agent) duty();
    ::_exit(0);
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid_ < 0) throw base::errno_error("cannot start a process");
}

Reaper::~Reaper() {
  ::kill(pid_, SIGTERM);
  ::kill(pid_, SIGCONT);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

void Reaper::detach_from_agent(int kept) {
  ::prctl(PR_SET_NAME, "flame-keeper");
  ::setpgid(0, 0);
  close_descriptors_from(0, kept);
}

bool Reaper::wait_for_dismissal() {
  sigset_t awaited;
  ::sigemptyset(&awaited);
  ::sigaddset(&awaited, SIGTERM);
  ::sigaddset(&awaited, SIGCHLD);
  return ::sigwaitinfo(&awaited, nullptr) == SIGTERM;
}

// A child's pid cannot be reused until it is reaped, so no unrelated process can be killed. The
// orphans of each round are the children of the next.
void Reaper::kill_children() {
  const uint64_t give_up_ns = now_ns() + kKillingTimeoutNs;
  while (has_living_children() && now_ns() < give_up_ns) {
    for_each_number_in("/proc", [](pid_t pid, int /*directory*/) {
      if (::waitpid(pid, nullptr, WNOHANG) == 0) ::kill(pid, SIGKILL);
    });
    ::usleep(kKillingRetryUs);
  }
}

void close_descriptors_from(int first, int kept, int also_kept) {
  for_each_number_in("/proc/self/fd", [&](int fd, int directory) {
    if (fd >= first && fd != kept && fd != also_kept && fd != directory) ::close(fd);
  });
}

void remove_tree(const char* path) {
  remove_entry(AT_FDCWD, path, 0);
}

}  // namespace flame::agent::os
