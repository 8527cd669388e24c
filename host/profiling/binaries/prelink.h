#pragma once

#include <cstdint>
#include <vector>

#include "host/profiling/binaries/elf_file.h"

// prelink gives a library other addresses and keeps its build id, so the files of one build can
// disagree on every address.
namespace flame::host::binaries {

// What to add to the addresses of code in `from` to get those in `to`. It wraps.
uint64_t distance_between(const std::vector<base::LoadSegment>& from,
                          const std::vector<base::LoadSegment>& to);

// Adds `distance` to the entry point and to the addresses of segments, sections and symbols, as
// libelf reports them for as long as `buffers` lives.
void move_addresses(Elf* elf, uint64_t distance, SectionBuffers& buffers);

}  // namespace flame::host::binaries
