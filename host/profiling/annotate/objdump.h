#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/symbolize/address_map.h"

namespace flame::host::annotate {

struct ObjdumpOptions {
  std::string program;  // Empty to search PATH.
  std::string style;    // For its -M.
};

// Each instruction's text, by address, from the toolchain's own objdump, which knows its vendor's
// instructions. Nothing from a board or a file becomes one of its arguments. An operand that is an
// address is followed by a "<label>" that means nothing. Throws Error, naming the package or flag
// that would help.
std::map<uint64_t, std::string> disassemble(const binaries::BinaryFiles& files,
                                            const std::vector<symbolize::AddressRange>& ranges,
                                            const ObjdumpOptions& options);

}  // namespace flame::host::annotate
