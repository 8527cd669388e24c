#include "agent/record/name_follower.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "agent/perf/perf_records.h"
#include "agent/target/processes.h"

namespace flame::agent::record {
namespace {

constexpr uint64_t kLookWhileWaitingNs = 100 * base::kNsPerMs;
constexpr uint64_t kLookWhileRunningNs = 2 * base::kNsPerSecond;
// A process is mostly this young at its exec. Only a few of the others are looked at each time.
constexpr uint64_t kYoungProcessNs = base::kNsPerSecond;
constexpr int kOldProcessesInLook = 8;

}  // namespace

// The kernel cuts a name short, so such a match counts only while there is no better one.
bool NameFollower::has_name(pid_t pid, const std::string& comm) const {
  if (pid == 0 || pid == ::getpid()) return false;
  if (comm == name_ || std::ranges::count(target::program_names(pid), name_) != 0) return true;
  return triggers_.exits().is_empty() && comm == name_.substr(0, target::kCommBytes);
}

void NameFollower::on_comm(const perf::RingRecord& record) {
  const wire::ThreadName comm = perf::parse_comm(record);
  const auto pid = static_cast<pid_t>(comm.pid());
  if (comm.pid() != comm.tid() || !has_name(pid, comm.name())) return;
  triggers_.add_started(pid, comm.name(), record.time_ns);
  target_.add_started(pid);
  if (filter_ == nullptr || filter_->is_member(pid)) return;
  filter_->add_member(pid);
  newcomers_.push_back({pid, comm.exec()});
}

void NameFollower::look_in_proc(uint64_t time_ns) {
  const bool looks_at_all = std::exchange(looks_at_all_, false);
  looked_ns_ = time_ns;
  std::map<pid_t, uint64_t> seen;
  for (const pid_t pid : target::list_processes()) {
    const auto known = first_seen_ns_.find(pid);
    seen[pid] = known != first_seen_ns_.end() ? known->second : looks_at_all ? 0 : time_ns;
  }
  first_seen_ns_ = std::move(seen);
  int revisits_left = kOldProcessesInLook;
  for (const auto& [pid, first_seen_ns] : first_seen_ns_) {
    if (!looks_at_all && time_ns - first_seen_ns > kYoungProcessNs) {
      if (revisits_left == 0 || pid <= last_revisited_) continue;
      --revisits_left;
      last_revisited_ = pid;
    }
    if (triggers_.exits().has(pid)) continue;
    const std::string comm = target::thread_name(pid);
    if (!has_name(pid, comm) || !target::start_ticks(pid)) continue;
    // A fork of the service is followed already.
    if (triggers_.exits().has(target::parent_of(pid).value_or(0))) continue;
    triggers_.add_started(pid, comm, time_ns);
    target_.add_started(pid);
    if (filter_ != nullptr) filter_->add_member(pid);
    newcomers_.push_back({pid, false});
  }
  if (revisits_left > 0) last_revisited_ = 0;
}

std::vector<NameFollower::Newcomer> NameFollower::poll(uint64_t time_ns) {
  const bool is_waiting = triggers_.exits().is_empty();
  const uint64_t interval_ns = is_waiting ? kLookWhileWaitingNs : kLookWhileRunningNs;
  if (looks_at_all_ || (filter_ == nullptr && time_ns >= looked_ns_ + interval_ns)) {
    look_in_proc(time_ns);
  }
  // Root's agent wakes early too, to be in time for the status of a service that fails at once.
  next_poll_ns_ = !is_waiting ? UINT64_MAX : (filter_ ? time_ns : looked_ns_) + interval_ns;
  return std::exchange(newcomers_, {});
}

}  // namespace flame::agent::record
