#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "host/profiling/model/importer.h"

namespace flame::host::text {

bool is_bpftrace(std::string_view start);

// Reads the maps that bpftrace prints: a measure of bare stacks for each that has a stack among
// its keys. The other keys become the outermost frames. `source` names the input in messages.
std::unique_ptr<model::Importer> make_bpftrace_reader(std::string source);

}  // namespace flame::host::text
