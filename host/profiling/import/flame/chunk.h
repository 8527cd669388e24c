#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <string>

#include "host/profiling/import/flame/batch_decoder.h"

namespace flame::host::flame_file {

// The packets from one restart of the compressor to the next, which decode without any others, and
// the thread that decodes them. It stays a bounded number of bytes ahead of its reader.
class Chunk {
 public:
  explicit Chunk(uint64_t first_packet_number) : first_packet_number_(first_packet_number) {}
  ~Chunk();

  // Only before start().
  void add(const wire::Packet& packet);
  void start(AddressSpaceCache& spaces);

  // Waits for what BatchDecoder makes of the next packets. Null after the last.
  std::unique_ptr<DecodedBatches> take();
  // Decompresses a sound packet once more. `packet_number` must rise from call to call.
  std::string_view reread(uint64_t packet_number);

 private:
  void decode_all(AddressSpaceCache& spaces);
  bool hand_over(std::unique_ptr<DecodedBatches> piece);
  void stop();

  uint64_t first_packet_number_;
  std::deque<std::string> bytes_;
  std::vector<wire::Packet> packets_;  // Point into bytes_.

  std::optional<wire::DataPacketDecoder> second_decoder_;
  size_t packets_reread_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::unique_ptr<DecodedBatches>> ready_;
  size_t ready_bytes_ = 0;
  bool is_stopped_ = false;   // By either side.
  std::future<void> thread_;  // Last, so that it ends first.
};

}  // namespace flame::host::flame_file
