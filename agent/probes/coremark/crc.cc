#include "agent/probes/coremark/workload.h"

namespace flame::agent::probes::coremark {
namespace {

// A table would be faster, and would be other work.
uint16_t fold8(uint8_t byte, uint16_t crc) {
  for (int bit = 0; bit < 8; ++bit) {
    const bool differs = ((byte ^ crc) & 1) != 0;
    byte >>= 1;
    crc >>= 1;
    if (differs) crc ^= 0xa001;
  }
  return crc;
}

}  // namespace

uint16_t fold16(uint16_t value, uint16_t crc) {
  return fold8(value >> 8, fold8(value, crc));
}

uint16_t fold32(uint32_t value, uint16_t crc) {
  return fold16(value >> 16, fold16(value, crc));
}

}  // namespace flame::agent::probes::coremark
