#pragma once

#include <sys/types.h>

#include <cstdint>

namespace flame::agent::os {

// Raises the calling thread's priority, as far as permitted, so that it runs soon after waking.
void raise_thread_priority();
// False if that CPU is offline, or not this process's to use. A `tid` of 0 is the calling thread.
bool pin_thread(pid_t tid, uint32_t cpu);

// Makes this process the OOM killer's first choice.
void raise_oom_score();
// Undoes that, for a child. Does not allocate.
void restore_oom_score();

}  // namespace flame::agent::os
