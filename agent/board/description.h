#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/recording.pb.h"

namespace flame {

// Without the facts; see facts.h.
wire::Board describe_board();
// `root` is a prefix for every path, for tests.
std::vector<uint32_t> online_cpus(const std::string& root = "");
uint64_t memory_bytes();

}  // namespace flame
