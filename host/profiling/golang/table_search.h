#pragma once

#include <optional>

#include "host/profiling/golang/function_table.h"

struct Elf;

namespace flame::host::golang {

// The table of a Go program or library, which points into `elf`'s image. It needs no symbols or
// section headers. Nothing for any other file, and for a debug file.
std::optional<FunctionTable> find_function_table(Elf* elf);

}  // namespace flame::host::golang
