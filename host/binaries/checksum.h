#pragma once

#include <zlib.h>

#include <cstdint>
#include <string_view>

namespace flame {

// The CRC that .gnu_debuglink uses.
inline uint32_t crc32_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace flame
