#pragma once

#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/symbolize/address_map.h"

namespace flame::host::annotate {

// Writes an ELF file that holds only these ranges of `files.code`, and the data needed to decode
// them. objdump gets this instead of the binary, which may exist only in memory, lack section
// headers, or be crafted to attack objdump's parsers. Its symbol names mean nothing. Throws Error.
void write_code_image(int fd, const binaries::BinaryFiles& files,
                      const std::vector<symbolize::AddressRange>& ranges);

}  // namespace flame::host::annotate
