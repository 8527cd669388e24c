#pragma once

#include <string_view>

#include "host/profiling/binaries/elf_file.h"
#include "proto/alloc.pb.h"
#include "proto/recording.pb.h"

namespace flame::host::alloc {

// Adds uprobes for the functions of `binary` that allocate or free, and for the former's returns.
void add_allocator_uprobes(const wire::Binary& binary, const binaries::BinaryFiles& files,
                           wire::AllocRequest& request);

// Whether a library's name says that it has allocation functions.
bool is_allocator_library(std::string_view file_name);

}  // namespace flame::host::alloc
