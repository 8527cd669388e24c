// What libunwind's remote half refers to, but the agent has no use for: unwinding of its own
// process, and tables that a program registers as it runs.

#include "libunwind_i.h"

unw_addr_space_t unw_local_addr_space;

#ifdef tdep_init_mem_validate
void tdep_init_mem_validate(void) {}
#endif

int unwi_find_dynamic_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t* info,
                                int need_info, void* argument) {
  return -UNW_ENOINFO;
}

void unwi_put_dynamic_unwind_info(unw_addr_space_t space, unw_proc_info_t* info, void* argument) {}
