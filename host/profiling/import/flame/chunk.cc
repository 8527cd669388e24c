#include "host/profiling/import/flame/chunk.h"

#include <algorithm>

namespace flame::host::flame_file {
namespace {

// Waking a thread can cost more than decoding a packet, so they are handed over many at a time.
constexpr size_t kPieceBytes = 256 << 10;
// So that the reader can refuse a bomb before all of it has been unpacked.
constexpr uint64_t kPieceUnpackedBytes = 256 << 20;
// A whole chunk of unwound samples, as a rule. With less, threads would wait for their turn.
constexpr size_t kMaxReadyBytes = 3 << 20;

size_t lead_bytes(const DecodedBatches& piece) {
  return std::max(piece.memory_bytes(),
                  piece.unpacked_bytes >= kPieceUnpackedBytes ? kMaxReadyBytes / 4 : 0);
}

}  // namespace

Chunk::~Chunk() {
  stop();
}

void Chunk::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  changed_.notify_all();
}

void Chunk::add(const wire::Packet& packet) {
  wire::Packet& kept = packets_.emplace_back(packet);
  kept.whole = bytes_.emplace_back(packet.whole);
  kept.payload = kept.whole.substr(packet.whole.size() - packet.payload.size());
}

void Chunk::start(AddressSpaceCache& spaces) {
  thread_ = std::async(std::launch::async, [this, &spaces] {
    try {
      decode_all(spaces);
    } catch (...) {
      stop();
      throw;
    }
    stop();
  });
}

void Chunk::decode_all(AddressSpaceCache& spaces) {
  BatchDecoder decoder(spaces);
  for (size_t index = 0; index < packets_.size();) {
    auto piece = std::make_unique<DecodedBatches>();
    const auto is_full = [&] {
      return piece->memory_bytes() >= kPieceBytes || piece->unpacked_bytes >= kPieceUnpackedBytes;
    };
    for (; index < packets_.size() && !is_full(); ++index) {
      decoder.decode(packets_[index], first_packet_number_ + index, *piece);
    }
    if (!hand_over(std::move(piece))) return;
  }
}

bool Chunk::hand_over(std::unique_ptr<DecodedBatches> piece) {
  std::unique_lock lock(mutex_);
  ready_bytes_ += lead_bytes(*piece);
  ready_.push_back(std::move(piece));
  changed_.notify_all();
  changed_.wait(lock, [this] { return ready_bytes_ < kMaxReadyBytes || is_stopped_; });
  return !is_stopped_;
}

std::unique_ptr<DecodedBatches> Chunk::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !ready_.empty() || is_stopped_; });
  if (ready_.empty()) {
    lock.unlock();
    thread_.get();  // Throws if that is what stopped it.
    return nullptr;
  }
  std::unique_ptr<DecodedBatches> piece = std::move(ready_.front());
  ready_.pop_front();
  ready_bytes_ -= lead_bytes(*piece);
  changed_.notify_all();
  return piece;
}

std::string_view Chunk::reread(uint64_t packet_number) {
  if (!second_decoder_) second_decoder_.emplace();
  const size_t index = packet_number - first_packet_number_;
  while (packets_reread_ < index) second_decoder_->decode(packets_[packets_reread_++]);
  return second_decoder_->decode(packets_[packets_reread_++]).value_or("");
}

}  // namespace flame::host::flame_file
