#pragma once

#include <algorithm>
#include <cstdint>

#include "common/base/byte_reader.h"

namespace flame::host::symbolize {

// The next `count` bytes, or as many as are left.
inline base::ByteReader take_part(base::ByteReader& in, uint64_t count) {
  return base::ByteReader(in.bytes(std::min<uint64_t>(count, in.rest().size())));
}

inline uint64_t take_number(base::ByteReader& in, size_t bytes) {
  uint64_t value = 0;
  take_part(in, bytes).rest().copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

inline uint64_t take_leb128(base::ByteReader& in, bool is_signed = false) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64;) {
    const uint64_t byte = in.take<uint8_t>();
    value |= (byte & 0x7f) << shift;
    shift += 7;
    if ((byte & 0x80) != 0) continue;
    if (is_signed && (byte & 0x40) != 0 && shift < 64) value |= UINT64_MAX << shift;
    break;
  }
  return value;
}

}  // namespace flame::host::symbolize
