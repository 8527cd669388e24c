#pragma once

#include <boost/crc.hpp>
#include <cstring>
#include <string>

namespace flame::test {

inline constexpr size_t kPacketHeaderBytes = 16;
inline constexpr size_t kPacketKindAt = 4;
inline constexpr size_t kPacketLengthAt = 8;
inline constexpr size_t kPacketChecksumAt = 12;

// One packet whose bytes were changed, with the checksum that they now need.
inline std::string resealed(std::string packet) {
  boost::crc_32_type crc;
  crc.process_bytes(packet.data(), kPacketChecksumAt);
  crc.process_bytes(packet.data() + kPacketHeaderBytes, packet.size() - kPacketHeaderBytes);
  const uint32_t checksum = crc.checksum();
  std::memcpy(packet.data() + kPacketChecksumAt, &checksum, sizeof checksum);
  return packet;
}

}  // namespace flame::test
