#pragma once

#include <string>
#include <vector>

#include "host/profiling/diff/diff.h"

namespace flame::host::diff {

// A profile adds parameters or a file to a name only if it has sampled a namesake too, so one
// function may be "parse" on one side and "parse(int)" on the other. Returns, by frame, a plain
// name that both sides share. Where a side cannot say which namesake it means, they all get one
// name.
Both<std::vector<std::string>> common_function_names(const Both<DiffInput>& inputs);

}  // namespace flame::host::diff
