#pragma once

#include <functional>
#include <string>

#include "agent/symbols/kernel_symbols.h"

namespace flame::agent::symbols {

// The running kernel's symbols. The kernel takes hundreds of millions of instructions to print
// them, and cannot print only some, so the table is kept in a private file in RAM. It serves until
// the board restarts or its modules change.
// `root` is the directory that holds /proc, /sys and /tmp. Calls `meanwhile` while it reads.
KernelSymbols current_kernel_symbols(const std::string& root = "",
                                     const std::function<void()>& meanwhile = {});

}  // namespace flame::agent::symbols
