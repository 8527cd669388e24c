#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "host/profiling/model/importer.h"

namespace flame {

// Never true of folded stacks.
bool is_perf_script(std::string_view start);

// Reads the text of perf script. `source` names the input in messages.
std::unique_ptr<Importer> make_perf_script_reader(std::string source);

}  // namespace flame
