#pragma once

#include <cstddef>
#include <cstdint>

#include "agent/record/off_cpu/off_cpu_accounting.h"
#include "proto/recording.pb.h"

namespace flame::agent::off_cpu {

// Reads a thread's state from /proc, without its stack or time.
ProcThreadState read_proc_thread_state(uint32_t pid, uint32_t tid);

// The scheduler's count of a thread's time in run queues. Nothing without CONFIG_SCHED_INFO.
std::optional<uint64_t> read_run_queue_ns(Task task);

// Reads as much of a sleeping thread's stack as it can without stopping it. Returns false if it
// gets nothing. The sample is `in_kernel` only for a kernel thread.
bool read_sleeping_stack(uint32_t pid, uint32_t tid, size_t copy_bytes, wire::Sample& sample);

}  // namespace flame::agent::off_cpu
