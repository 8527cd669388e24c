#pragma once

#include <cstdint>
#include <string>

#include "host/binaries/binary_finder.h"

namespace flame {

// A limit on all that one command fetches from a board, which is held in memory and cached.
inline constexpr uint64_t kMaxFetchedBytes = uint64_t{2} << 30;

// Throws Error as soon as more than `announced_bytes` arrive.
std::string fetch_at_most(const BinaryFinder::Fetch& fetch, uint64_t announced_bytes);

}  // namespace flame
