#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "host/profiling/model/importer.h"

namespace flame::host::text {

// Never true of folded stacks.
bool is_perf_script(std::string_view start);

// Reads the text of perf script. `source` names the input in messages.
std::unique_ptr<model::Importer> make_perf_script_reader(std::string source);

}  // namespace flame::host::text
