#pragma once

#include <sys/types.h>

#include <cstdint>

namespace flame {

// Raises the calling thread's priority, as far as permitted, so that it runs soon after waking.
void hurry_this_thread();
// False if that CPU is offline, or not this process's to use. A `tid` of 0 is the calling thread.
bool keep_thread_on(pid_t tid, uint32_t cpu);

// Makes this process the OOM killer's first choice.
void be_first_out_of_memory();
// Undoes that, for a child. Does not allocate.
void restore_out_of_memory_rank();

}  // namespace flame
