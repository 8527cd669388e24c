#include "agent/record/triggers/exit_watch.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/target/processes.h"
#include "common/base/strings.h"

namespace flame::agent::triggers {
namespace {

constexpr size_t kMostPidfds = 256;
constexpr long kPidfdOpen = 434;  // The same on every architecture.
constexpr size_t kExitCodeField = 52;

// From Linux 6.15, a pidfd keeps the status of a process that has been reaped.
std::optional<int> status_kept_by(const base::UniqueFd& pidfd) {
  constexpr uint64_t kExitInfo = 1 << 3;
  struct PidfdInfo {
    uint64_t mask = kExitInfo;
    std::array<uint32_t, 13> ids{};
    int32_t status = 0;
  } info;
  const bool has_info = pidfd && ::ioctl(pidfd.get(), _IOWR(0xFF, 11, PidfdInfo), &info) == 0;
  return has_info && (info.mask & kExitInfo) != 0 ? std::optional<int>(info.status) : std::nullopt;
}

bool is_crash(int status) {
  constexpr int kSignals[] = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
  return WIFSIGNALED(status) && std::ranges::count(kSignals, WTERMSIG(status)) > 0;
}

}  // namespace

void ExitWatch::add_running(const std::vector<pid_t>& pids) {
  std::map<pid_t, pid_t> parents;
  for (const pid_t pid : pids)
    parents[pid] = follows_forks_ ? target::parent_of(pid).value_or(0) : 0;
  std::map<pid_t, uint64_t> services;
  for (const pid_t pid : pids) {
    pid_t eldest = pid;
    for (size_t up = 0; up < pids.size() && parents.contains(parents[eldest]); ++up) {
      eldest = parents[eldest];
    }
    const uint64_t service = services.try_emplace(eldest, next_service_++).first->second;
    add(pid, target::thread_name(pid), service, eldest != pid);
  }
}

void ExitWatch::add(uint32_t pid, const std::string& name, uint64_t service, bool is_fork) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  if (!is_new) return;
  ++service_sizes_[service];
  Process& process = entry->second;
  process = {.name = name, .service = service, .is_fork = is_fork};
  process.start_ticks = target::start_ticks(static_cast<pid_t>(pid));
  if (!process.start_ticks) return look_at(pid);
  // Without the right to trace a process, /proc shows 0 for this and for its status.
  process.shows_status = target::initial_stack_pointer(static_cast<pid_t>(pid)).has_value();
  if (processes_.size() > kMostPidfds) return;
  process.pidfd.reset(static_cast<int>(::syscall(kPidfdOpen, pid, 0)));
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u32 = pid}};
  if (process.pidfd) ::epoll_ctl(epoll_, EPOLL_CTL_ADD, process.pidfd.get(), &event);
}

bool ExitWatch::remove(uint32_t pid) {
  const uint64_t service = processes_.at(pid).service;
  processes_.erase(pid);
  return --service_sizes_[service] == 0 && service_sizes_.erase(service) > 0;
}

void ExitWatch::on_record(const perf::RingRecord& record) {
  if (record.type == PERF_RECORD_EXIT) {
    const wire::Fork exit = perf::parse_fork(record);
    if (exit.pid() != exit.tid() || !has(exit.pid())) return;
    look_at(exit.pid());
    // No fork of it can follow this record.
    uint64_t& gone_ns = processes_.at(exit.pid()).gone_ns;
    if (gone_ns != UINT64_MAX) gone_ns = std::min(gone_ns, record.time_ns);
  } else if (follows_forks_ && record.type == PERF_RECORD_FORK) {
    const wire::Fork fork = perf::parse_fork(record);
    const auto parent = processes_.find(fork.parent_pid());
    if (fork.pid() == fork.parent_pid() || parent == processes_.end()) return;
    add(fork.pid(), parent->second.name, parent->second.service, /*is_fork=*/true);
  } else if (follows_forks_ && record.type == PERF_RECORD_COMM) {
    const wire::ThreadName comm = perf::parse_comm(record);
    const auto found = processes_.find(comm.pid());
    if (!comm.exec() || found == processes_.end()) return;
    const Process& process = found->second;
    const bool is_helper = process.is_fork && comm.name() != process.name;
    if (is_helper && service_sizes_[process.service] > 1) remove(comm.pid());
  }
}

void ExitWatch::look_at(uint32_t pid) {
  const auto found = processes_.find(pid);
  if (found == processes_.end() || found->second.gone_ns != UINT64_MAX) return;
  Process& process = found->second;
  errno = 0;
  const std::string stat = os::read_small_file(target::proc_path(static_cast<pid_t>(pid), "stat"));
  if (errno == EMFILE || errno == ENFILE) return;
  const auto fields = base::split(std::string_view(stat).substr(stat.rfind(')') + 1), " ");
  // The first after the name is field 3.
  const auto field = [&](size_t number) {
    return number - 3 < fields.size() ? fields[number - 3] : std::string_view();
  };
  const bool is_same =
      process.start_ticks &&
      base::parse_number<uint64_t>(field(target::ProcStat::kStartTime)) == process.start_ticks;
  const bool is_zombie = field(3) == "Z" && field(target::ProcStat::kThreads) == "1";
  if (is_same && !is_zombie) return;
  if (is_same && process.shows_status) {
    process.status = base::parse_number<int>(field(kExitCodeField));
  }
  if (!process.status) process.status = status_kept_by(process.pidfd);
  process.gone_ns = os::now_ns();
  has_gone_ = true;
}

void ExitWatch::look_at_all() {
  for (const auto& [pid, process] : processes_) look_at(pid);
}

std::vector<ExitWatch::Exit> ExitWatch::take_exits(uint64_t time_ns) {
  if (time_ns >= next_look_ns_) {
    next_look_ns_ = os::now_ns() + base::kNsPerSecond;
    for (const auto& [pid, process] : processes_) {
      if (!process.pidfd) look_at(pid);
    }
  }
  if (!std::exchange(has_gone_, false)) return {};
  std::multimap<uint64_t, uint32_t> gone;
  for (const auto& [pid, process] : processes_) {
    if (process.gone_ns == UINT64_MAX) continue;
    if (process.gone_ns <= time_ns) gone.emplace(process.gone_ns, pid);
    has_gone_ |= process.gone_ns > time_ns;
  }
  std::vector<Exit> exits;
  for (const auto& [gone_ns, pid] : gone) {
    const Exit exit{pid, processes_.at(pid).name, processes_.at(pid).status};
    if (remove(pid) || is_crash(exit.status.value_or(0))) exits.push_back(exit);
  }
  return exits;
}

}  // namespace flame::agent::triggers
