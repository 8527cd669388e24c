#pragma once

#include <cstdint>
#include <vector>

#include "host/profiling/unwind/code_map.h"

namespace flame::host::unwind {

// Where the functions of `range` begin, in order. It lies between two starts that `map` knows, and
// may hold others that are reached only through pointers or by tail calls.
std::vector<uint64_t> find_function_starts(const Code& code, const CodeMap& map,
                                           AddressRange range);

}  // namespace flame::host::unwind
