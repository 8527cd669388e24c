#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

namespace flame::agent::stacks {

// A thread that a perf event's samples wake on the CPU where they were taken.
//
// While posted to that CPU it has the lowest real-time priority, where permitted. A real-time
// thread that never sleeps can then starve it, so that it cannot even exit. The owner's thread
// therefore posts and recalls it, and must recall it before waiting for it.
class CpuHelper {
 public:
  // Throws std::system_error if the thread cannot be started.
  CpuHelper(uint32_t cpu, std::function<void()> on_signal);
  CpuHelper(const CpuHelper&) = delete;
  CpuHelper& operator=(const CpuHelper&) = delete;
  ~CpuHelper();

  void set_signal(int event, bool is_on) const;
  // Call again after its CPU has been offline.
  void post();
  void recall();

  // Any thread may call these.

  bool is_posted() const { return posted_ns_ != kNever; }
  // Whether it has preempted every ordinary thread of its CPU since that time.
  bool has_preempted_since(uint64_t time_ns) const { return is_real_time_ && posted_ns_ < time_ns; }

 private:
  static constexpr uint64_t kNever = UINT64_MAX;

  void serve();

  const uint32_t cpu_;
  const std::function<void()> on_signal_;
  std::atomic<pid_t> tid_ = 0;
  std::atomic<uint64_t> posted_ns_ = kNever;
  std::atomic<bool> is_real_time_ = false;
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
};

// False if the kernel has no IRQ work interrupt, as in some uniprocessor builds, and so signals a
// sample only at its next tick. The answer is known once a sample has been signalled.
bool kernel_signals_at_once();

}  // namespace flame::agent::stacks
