#include "agent/symbols/perf_map_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "agent/os/descriptors.h"
#include "agent/os/system.h"
#include "agent/target/processes.h"

namespace flame::agent::symbols {
namespace {

// A file's times come from a clock that moves once a tick, and some file systems round them.
constexpr uint64_t kTickSlackNs = 20 * base::kNsPerMs;
constexpr uint64_t kFileTimeSlackNs = 2 * base::kNsPerSecond;
constexpr char kOutOfDescriptors[] = "the agent is out of file descriptors; raise `ulimit -n`";
constexpr int kDirectoryFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;

// /tmp is often a link, which must not lead out of the process's root. Before Linux 5.6 that
// cannot be asked for, so there a link is not followed.
base::UniqueFd open_tmp_under(const base::UniqueFd& root) {
  const open_how how{.flags = kDirectoryFlags, .resolve = RESOLVE_IN_ROOT};
  base::UniqueFd directory(
      static_cast<int>(::syscall(SYS_openat2, root.get(), "tmp", &how, sizeof how)));
  if (directory) return directory;
  return base::UniqueFd(::openat(root.get(), "tmp", kDirectoryFlags | O_NOFOLLOW));
}

}  // namespace

PerfMapFile::PerfMapFile(pid_t pid, uint64_t seen_ns)
    : pid_(pid),
      start_ticks_(target::start_ticks(pid)),
      started_ns_(start_ticks_ ? target::ticks_to_ns(*start_ticks_)
                               : seen_ns + (os::now_ns(CLOCK_BOOTTIME) - os::now_ns())),
      wall_lead_ns_(os::now_ns(CLOCK_REALTIME) - os::now_ns(CLOCK_BOOTTIME)),
      name_("perf-" + std::to_string(pid) + ".map") {
  os::for_each_line(target::proc_path(pid, "status"), [&](std::string_view line) {
    const std::string_view key = os::take_word(line);
    const std::string_view last = line.substr(line.rfind('\t') + 1);
    if (key == "NSpid:") name_ = "perf-" + std::string(last) + ".map";
    if (key == "Uid:") owner_ = base::parse_number<uid_t>(last).value_or(0);
  });
  const base::UniqueFd root(::open(target::proc_path(pid, "root").c_str(), kDirectoryFlags));
  if (root) {
    directory_ = open_tmp_under(root);
  } else {
    // The process has exited. A file here with its outer pid, no older than it, is still its own.
    name_ = "perf-" + std::to_string(pid) + ".map";
    directory_ = base::UniqueFd(::open("/tmp", kDirectoryFlags));
  }
  if (!directory_ || os::may_hold(directory_)) return;
  directory_.reset();
  refusal_ = kOutOfDescriptors;
}

// Setting the clock forward meanwhile does not inflate the age. 0 for a file from the future, as on
// a board without a real-time clock.
uint64_t PerfMapFile::age_ns(const timespec& written) const {
  const uint64_t wall_ns =
      std::min(os::now_ns(CLOCK_REALTIME), os::now_ns(CLOCK_BOOTTIME) + wall_lead_ns_);
  return wall_ns - std::min(wall_ns, os::to_ns(written));
}

const char* PerfMapFile::objection_to(int fd) const {
  struct stat status {};
  if (::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink > 1) {
    return "it is a link or not a regular file; remove it, and have the JIT write its own";
  }
  if (status.st_uid != 0 && status.st_uid != ::geteuid() && status.st_uid != owner_) {
    return "its owner is not root, the process's user or the agent's; chown it";
  }
  if (age_ns(status.st_mtim) > os::now_ns(CLOCK_BOOTTIME) - started_ns_ + kFileTimeSlackNs) {
    return "it is older than the process; if that is because the clock was set, touch it";
  }
  return nullptr;
}

int PerfMapFile::open() {
  const base::UniqueFd place(
      ::openat(directory_.get(), name_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!place) return file_.get();  // Some JITs delete their map as they exit.
  refusal_ = objection_to(place.get());
  if (refusal_ != nullptr) return -1;
  file_ = target::open_for_reading(place);
  if (!file_) refusal_ = "the agent may not read it; run the agent as root";
  if (file_ && !os::may_hold(file_)) {
    file_.reset();
    refusal_ = kOutOfDescriptors;
  }
  return file_.get();
}

uint64_t PerfMapFile::written_ns() const {
  struct stat status {};
  const uint64_t time_ns = os::now_ns();
  if (::fstat(file_.get(), &status) != 0) return time_ns;
  const uint64_t slack_ns = status.st_mtim.tv_nsec == 0 ? kFileTimeSlackNs : kTickSlackNs;
  return std::min(time_ns, time_ns - std::min(time_ns, age_ns(status.st_mtim)) + slack_ns);
}

bool PerfMapFile::writer_has_ended() const {
  return !start_ticks_ || target::start_ticks(pid_) != start_ticks_;
}

}  // namespace flame::agent::symbols
