#pragma once

#include "host/diff/diff.h"

namespace flame {

// Both add to `warnings` what they had to assume, and throw as compare_profiles does.
Scales share_scales(const Both<DiffInput>& inputs, std::vector<std::string>& warnings);
Scales absolute_scales(const Both<DiffInput>& inputs, Scales shares,
                       std::vector<std::string>& warnings);

}  // namespace flame
