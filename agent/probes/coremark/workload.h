#pragma once

#include <cstdint>

// A list, matrix and state-machine workload that gives CoreMark 1.0's results. It is written from
// a description of the work, and is not EEMBC's benchmark.

namespace flame::agent::probes::coremark {

struct Seeds {
  int16_t first;
  int16_t second;
  int16_t searches;
};

inline constexpr uint32_t kRegionBytes = 666;

// CRC-16, bit by bit.
uint16_t fold16(uint16_t value, uint16_t crc);
uint16_t fold32(uint32_t value, uint16_t crc);

struct Matrices {
  static constexpr uint32_t kOrder = 9;
  uint32_t order = kOrder;  // Read at run time, so that the loops stay loops.
  int16_t a[kOrder * kOrder];
  int16_t b[kOrder * kOrder];
  int32_t c[kOrder * kOrder];
};
void fill_matrices(Matrices& matrices, const Seeds& seeds);
uint16_t run_matrix_job(Matrices& matrices, int16_t constant, uint16_t crc);

using Text = uint8_t[kRegionBytes];
void fill_text(Text& text, const Seeds& seeds);
uint16_t run_text_job(Text& text, const Seeds& seeds, int step, uint16_t crc);

struct Payload {
  int16_t data;
  int16_t index;
};

struct Node {
  Node* next;
  Payload* payload;
};

// What the iterations have come to. Resetting it starts the same sequence again.
struct Crcs {
  uint16_t running = 0;
  uint16_t first_matrix = 0;
  uint16_t first_text = 0;
};

// All that one thread works on.
struct Block {
  static constexpr int kNodes = 30;

  explicit Block(const Seeds& given);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void iterate();

  Seeds seeds;
  Crcs crcs;
  Node* list = nullptr;
  Node nodes[kNodes];
  Payload payloads[kNodes];
  Matrices matrices;
  Text text;
};

}  // namespace flame::agent::probes::coremark
