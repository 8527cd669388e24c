#include "agent/record/target_filter.h"

#include <algorithm>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/target/processes.h"

namespace flame::agent::record {
namespace {

// PID_MAX_LIMIT. A task that has been reaped is sampled as -1.
constexpr uint32_t kPidLimit = 4 << 20;
constexpr int kMostUnseenAncestors = 8;

bool started_before(pid_t pid, uint64_t time_ns) {
  const std::optional<uint64_t> ticks = target::start_ticks(pid);
  const uint64_t since_boot_ns = time_ns + (os::now_ns(CLOCK_BOOTTIME) - os::now_ns());
  return ticks && target::ticks_to_ns(*ticks + 1) < since_boot_ns;
}

}  // namespace

void TargetFilter::PidSet::set(uint32_t pid, bool is_in) {
  if (pid == 0 || pid >= kPidLimit || is_in == contains(pid)) return;
  if (pid >= bits_.size()) bits_.resize(pid + 1);
  bits_[pid] = is_in;
}

void TargetFilter::settle(uint32_t pid, bool is_member) {
  const std::lock_guard lock(mutex_);
  members_.set(pid, is_member);
  strangers_.set(pid, !is_member);
}

void TargetFilter::find_members(const std::vector<pid_t>& roots, uint64_t doubt_since_ns) {
  const std::vector<pid_t> everyone = target::list_processes();
  std::vector<pid_t> family = roots;
  for (const pid_t pid : everyone) {
    if (members_.contains(pid) && started_before(pid, doubt_since_ns)) family.push_back(pid);
  }
  if (!family.empty())
    std::ranges::copy(target::descendants_of(family), std::back_inserter(family));
  PidSet members;
  PidSet strangers;
  for (const pid_t pid : family) members.set(pid, true);
  for (const pid_t pid : everyone) strangers.set(pid, !members.contains(pid));
  const std::lock_guard lock(mutex_);
  members_ = std::move(members);
  strangers_ = std::move(strangers);
}

void TargetFilter::await_exec_of(pid_t pid) {
  const std::lock_guard lock(mutex_);
  awaited_ = pid;
}

std::vector<pid_t> TargetFilter::members() const {
  std::vector<pid_t> pids = target::list_processes();
  std::erase_if(pids, [this](pid_t pid) { return !members_.contains(pid); });
  return pids;
}

bool TargetFilter::admits(const perf::RingRecord& record) {
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      return members_.contains(perf::parse_sample_pid(record));
    case PERF_RECORD_MMAP2:
      return members_.contains(perf::parse_origin(record).pid);
    case PERF_RECORD_COMM: {
      const wire::ThreadName comm = perf::parse_comm(record);
      if (comm.exec() && awaited_ != 0 && static_cast<pid_t>(comm.pid()) == awaited_) {
        settle(comm.pid(), true);
        await_exec_of(0);
      }
      return members_.contains(comm.pid());
    }
    case PERF_RECORD_FORK: {
      const wire::Fork fork = perf::parse_fork(record);
      if (fork.pid() != fork.parent_pid() && takes_new_members_)
        settle(fork.pid(), members_.contains(fork.parent_pid()));
      return members_.contains(fork.pid());
    }
    case PERF_RECORD_EXIT: {
      // A member stays one, since its samples go on while the kernel frees its memory.
      const wire::Fork exit = perf::parse_fork(record);
      const std::lock_guard lock(mutex_);
      if (exit.pid() == exit.tid()) strangers_.set(exit.pid(), false);
      return members_.contains(exit.pid());
    }
    default:
      return true;  // Losses, and switches, among which a tracer picks for itself.
  }
}

bool TargetFilter::may_be_member(uint32_t pid) const {
  for (int asked = 0; pid != 0 && asked < kMostUnseenAncestors; ++asked) {
    {
      const std::lock_guard lock(mutex_);
      if (members_.contains(pid) || static_cast<pid_t>(pid) == awaited_) return true;
      if (strangers_.contains(pid)) return false;
    }
    pid = target::parent_of(static_cast<pid_t>(pid)).value_or(0);
  }
  return false;
}

}  // namespace flame::agent::record
