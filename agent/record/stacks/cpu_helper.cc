#include "agent/record/stacks/cpu_helper.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "agent/os/priority.h"
#include "agent/os/system.h"
#include "common/arch/arch.h"

namespace flame::agent::stacks {

CpuHelper::CpuHelper(uint32_t cpu, std::function<void()> on_signal)
    : cpu_(cpu), on_signal_(std::move(on_signal)), thread_([this] { serve(); }) {
  tid_.wait(0);
}

CpuHelper::~CpuHelper() {
  recall();
  is_ending_ = true;
  ::pthread_kill(thread_.native_handle(), SIGIO);
  thread_.join();
}

void CpuHelper::serve() {
  sigset_t signals;
  ::sigfillset(&signals);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGIO);
  os::raise_thread_priority();
  tid_ = static_cast<pid_t>(::syscall(SYS_gettid));
  tid_.notify_one();
  while (!is_ending_) {
    if (::sigwaitinfo(&signals, nullptr) > 0 && !is_ending_) on_signal_();
  }
}

void CpuHelper::set_signal(int event, bool is_on) const {
  const f_owner_ex owner{F_OWNER_TID, tid_};
  if (is_on && ::fcntl(event, F_SETOWN_EX, &owner) != 0) return;
  ::fcntl(event, F_SETFL, is_on ? O_ASYNC : 0);
}

void CpuHelper::post() {
  if (!os::pin_thread(tid_, cpu_)) return;
  const sched_param lowest{.sched_priority = 1};
  is_real_time_ = ::sched_setscheduler(tid_, SCHED_FIFO, &lowest) == 0;
  posted_ns_ = os::now_ns();
}

void CpuHelper::recall() {
  if (posted_ns_.exchange(kNever) == kNever) return;
  const sched_param ordinary{};
  if (is_real_time_.exchange(false)) ::sched_setscheduler(tid_, SCHED_OTHER, &ordinary);
  cpu_set_t owners;
  if (::sched_getaffinity(0, sizeof owners, &owners) == 0) {
    ::sched_setaffinity(tid_, sizeof owners, &owners);
  }
}

// The line is such as "IPI3:  12  0  IRQ work interrupts".
bool kernel_signals_at_once() {
  if (arch::kNative.always_interrupts_for_irq_work) return true;
  bool has_some = false;
  os::for_each_line("/proc/interrupts", [&](std::string_view line) {
    if (!line.ends_with("IRQ work interrupts")) return;
    os::take_word(line);
    while (const auto count = base::parse_number<uint64_t>(os::take_word(line)))
      has_some |= *count != 0;
  });
  return has_some;
}

}  // namespace flame::agent::stacks
