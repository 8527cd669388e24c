#include "agent/os/priority.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <string>

#include "agent/os/system.h"
#include "common/base/unique_fd.h"

namespace flame::agent::os {
namespace {

constexpr int kNiceness = -20;
constexpr uint64_t kSliceNs = 500'000;

// The first version of sched_setattr(2)'s structure, which glibc declares only from 2.41.
struct Scheduling {
  uint32_t size;
  uint32_t policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t runtime_ns;
  uint64_t deadline_ns;
  uint64_t period_ns;
};

constexpr char kRankPath[] = "/proc/self/oom_score_adj";

std::string original_rank;

void set_rank(std::string_view rank) {
  const base::UniqueFd file(::open(kRankPath, O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = ::write(file.get(), rank.data(), rank.size());
}

}  // namespace

void raise_oom_score() {
  original_rank = read_first_line(kRankPath);
  set_rank("1000");
}

void restore_oom_score() {
  if (!original_rank.empty()) set_rank(original_rank);
}

void raise_thread_priority() {
  if (::setpriority(PRIO_PROCESS, 0, kNiceness) == 0) return;
  // From Linux 6.12 any thread may ask for a short slice, which gets it scheduled sooner. On older
  // kernels a thread that mostly sleeps is favoured anyway, and this changes nothing.
  Scheduling scheduling{};
  if (::syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0 ||
      scheduling.policy != SCHED_OTHER) {
    return;
  }
  scheduling.runtime_ns = kSliceNs;
  ::syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

bool pin_thread(pid_t tid, uint32_t cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  return ::sched_setaffinity(tid, sizeof only, &only) == 0;
}

}  // namespace flame::agent::os
