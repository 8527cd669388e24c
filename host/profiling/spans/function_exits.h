#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "host/profiling/unwind/architecture.h"

namespace flame::host::spans {

struct FunctionCode {
  uint64_t address = 0;
  unwind::Bytes bytes;
};

struct Exits {
  struct Exit {
    uint64_t address = 0;
    bool is_return = false;  // Otherwise a jump that may leave for unknown code.
    uint32_t popped_bytes = 0;
  };

  std::vector<Exit> exits;
  bool loops_to_entry = false;
};

// The function that has this address within it, if it is known.
using FindFunction = std::function<std::optional<FunctionCode>(uint64_t address)>;

// Where a call can end: in the function, in its cold parts, and in those that it jumps to. Nothing
// unless all of the function decodes consistently, since a misplaced uprobe would crash the
// program.
std::optional<Exits> find_exits(const unwind::Architecture& architecture,
                                const FunctionCode& function, const FindFunction& find_function);

// Cuts the code at a jump's target down to the function that starts there: as far as its branches
// reach. Nothing unless that has a return, which a PLT stub has not.
std::optional<FunctionCode> find_extent(const unwind::Architecture& architecture,
                                        const FunctionCode& code);

}  // namespace flame::host::spans
