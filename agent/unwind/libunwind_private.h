// The one function of libunwind's that the agent calls and its installed headers do not declare.
//
// find_proc_info must return libunwind's private form of a CIE, and libunwind 1.6 has no public way
// to make one from a table in memory. _UPT_find_proc_info and _UCD_find_proc_info open the files of
// a traced process or a core. A table given through get_dyn_info_list_addr leaks two allocations at
// each step. The library exports this function for those two helpers, so it links as they do.
// From 1.7 on, unw_get_proc_info_in_range is the public way.
#pragma once

#include <libunwind.h>

extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace flame::agent::unwind {

inline constexpr auto& search_unwind_table = UNW_OBJ(dwarf_search_unwind_table);

}  // namespace flame::agent::unwind
