#pragma once

#include <sys/resource.h>

#include "common/base/unique_fd.h"

namespace flame::agent::os {

// Raises RLIMIT_NOFILE as far as allowed, while leaving open files for the board's programs.
void raise_descriptor_limit();
// The limit before raise_descriptor_limit.
const rlimit& original_descriptor_limit();

// False if holding on to a new descriptor would leave too few for reading /proc, where a file that
// cannot be opened looks like a process that has gone.
bool may_hold(const base::UniqueFd& fd);

}  // namespace flame::agent::os
