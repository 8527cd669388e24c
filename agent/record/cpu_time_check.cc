#include "agent/record/cpu_time_check.h"

#include <algorithm>
#include <cmath>

#include "agent/board/facts.h"
#include "agent/os/system.h"
#include "agent/target/cpu_times.h"
#include "agent/target/processes.h"

namespace flame::agent::record {
namespace {

constexpr double kTolerance = 0.03;
constexpr double kSigmas = 4;
// /proc rounds each of its times down to this.
constexpr uint64_t kStepNs = 10 * base::kNsPerMs;

std::string seconds_text(uint64_t ns) {
  const uint64_t hundredths = (ns + kStepNs / 2) / kStepNs;
  return std::to_string(hundredths / 100) + "." + std::to_string(100 + hundredths % 100).substr(1) +
         " s";
}

// A forked child has its parent's name. It is counted through that parent, and may exit at any
// time.
std::vector<pid_t> eldest_of(const std::vector<pid_t>& pids) {
  std::vector<pid_t> eldest;
  for (const pid_t pid : pids) {
    const std::optional<pid_t> parent = target::parent_of(pid);
    if (parent && std::ranges::count(pids, *parent) == 0) eldest.push_back(pid);
  }
  return eldest;
}

}  // namespace

CpuTimeCheck::CpuTimeCheck(Subject subject)
    : subject_(std::move(subject)),
      roots_(subject_.reaper != 0 ? std::vector{subject_.reaper}
                                  : eldest_of(subject_.target.named_pids())),
      start_ns_(os::now_ns()),
      due_ns_(start_ns_ + base::kNsPerSecond),
      first_(read()) {}

std::optional<CpuTimeCheck::Reading> CpuTimeCheck::read(
    const target::PidFilter& may_be_target) const {
  const target::Target& target = subject_.target;
  if (target.is_whole_system()) {
    const size_t online = board::online_cpus().size();
    const size_t cpus = subject_.cpus.empty() ? online : subject_.cpus.size();
    const target::CpuTimes times = target::system_times(subject_.cpus);
    // Idle time is measured, where busy time is only sampled at each tick.
    return Reading{subject_.is_user_only ? times.user_ns : os::now_ns() * cpus - times.absent_ns,
                   cpus * kStepNs, online};
  }
  // A process's times are not kept by CPU.
  if (!subject_.cpus.empty() || target.has_reused_pid()) return std::nullopt;
  const std::optional<target::CpuTimes> times = target::family_times(roots_, may_be_target);
  if (!times || roots_.empty()) return std::nullopt;
  return Reading{times->user_ns + (subject_.is_user_only ? 0 : times->system_ns),
                 times->processes * kStepNs};
}

void CpuTimeCheck::compare(const std::optional<Reading>& last) {
  if (!first_ || !last || last->online_cpus != first_->online_cpus) return;
  const auto used_ns = static_cast<int64_t>(last->used_ns - first_->used_ns);
  result_.emplace();
  result_->set_sampled_ns(samples_ * subject_.period_ns);
  result_->set_kernel_ns(std::max<int64_t>(used_ns, 0));
  doubt_ns_ = first_->doubt_ns + last->doubt_ns;
}

// At growing intervals, since it may read a file for every process on the board.
void CpuTimeCheck::compare_if_due() {
  const uint64_t time_ns = os::now_ns();
  if (time_ns < due_ns_ || subject_.reaper != 0 || subject_.target.is_whole_system()) return;
  compare(read(subject_.may_be_target));
  due_ns_ = time_ns + std::max(base::kNsPerSecond, (time_ns - start_ns_) / 4);
}

std::optional<output::Notice> CpuTimeCheck::complaint(const std::string& cause) const {
  if (!result_) return std::nullopt;
  const auto sampled_ns = static_cast<double>(result_->sampled_ns());
  const auto kernel_ns = static_cast<double>(result_->kernel_ns());
  // The kernel splits user from system time by sampling too, at its tick.
  const uint64_t grain_ns = subject_.period_ns + (subject_.is_user_only ? kStepNs : 0);
  const double chance_ns = kSigmas * std::sqrt(kernel_ns * static_cast<double>(grain_ns));
  const double allowed_ns = std::max(kTolerance * kernel_ns, chance_ns) +
                            static_cast<double>(doubt_ns_ + 2 * subject_.period_ns);
  if (std::abs(sampled_ns - kernel_ns) <= allowed_ns) return std::nullopt;
  const std::string figures = "the samples represent " + seconds_text(result_->sampled_ns()) +
                              " of CPU time, but the kernel counted " +
                              seconds_text(result_->kernel_ns()) +
                              (subject_.is_user_only ? " in user mode" : "");
  if (sampled_ns < kernel_ns) {
    return output::Notice{"cpu-time-missing", figures + ", so shares may be wrong; " + cause};
  }
  return output::Notice{
      "cpu-time-excess",
      figures +
          "; its count leaves out children that were never reaped, and may leave out "
          "time that interrupt handlers or a hypervisor took"};
}

}  // namespace flame::agent::record
