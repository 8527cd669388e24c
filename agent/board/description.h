#pragma once

#include <cstdint>
#include <vector>

#include "proto/recording.pb.h"

namespace flame {

wire::Board describe_board();
std::vector<uint32_t> online_cpus();
uint64_t memory_bytes();

}  // namespace flame
