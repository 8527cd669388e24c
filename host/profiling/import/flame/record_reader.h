#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>

#include "host/profiling/import/flame/chunk.h"
#include "host/profiling/import/flame/packet_recovery.h"

namespace flame::host::flame_file {

// Turns the bytes of a recording, in pieces of any size, into its records. The handler gets them in
// order, on the calling thread, and the same whatever the number of threads.
class RecordReader : private PacketRecovery::Sink {
 public:
  class Handler {
   public:
    virtual ~Handler() = default;

    virtual void apply(const wire::Record& record, uint64_t time_ns) = 0;
    // For a sample that has `frames`, a whole user stack, in place of registers and stack bytes.
    virtual void apply_unwound(const wire::Sample& sample, uint64_t time_ns,
                               std::span<const unwind::UnwoundFrame> frames) = 0;
    // What the sample would be unwound in now. Null if it must come with its stack bytes.
    virtual const stacks::AddressSpace* space_for(const wire::Sample& sample) = 0;
    virtual arch::Arch arch() const = 0;

    // Before any record, if the host that recorded it left a CacheMark.
    virtual void on_cache_mark(const std::string& /*board_id*/) {}
    // Before a packet's records.
    virtual void on_packet(uint64_t /*bytes*/, uint64_t /*unpacked_bytes*/) {}
    virtual void begin_records(uint32_t /*packet_checksum*/) {}
    // Records are missing here. Those between these two calls are copies of some of them.
    virtual void begin_gap() {}
    virtual void end_gap(Gap::Metadata /*metadata*/) {}
  };

  RecordReader(std::string source, Handler& handler);

  // Call before feed(). With more than one, records are held back until finish() at the latest.
  void use_cores(size_t cores);

  void feed(std::string_view bytes);
  void finish();
  // Frees what is remembered of processes, which costs only some speed.
  void forget_spaces() { spaces_.clear(); }

  // Bytes whose records could not be read. A last packet that is merely truncated does not count.
  uint64_t damaged_bytes() const { return damaged_bytes_; }

 private:
  using Reread = std::function<std::string_view(uint64_t packet_number)>;

  void read_packets();
  void on_packet(const wire::Packet& packet) override;
  void on_gap(const Gap& gap) override;
  void on_metadata_copy(size_t bytes, size_t unpacked_bytes) override;
  void check_batch(const DecodedBatches::Batch& batch) const;
  void read_now(const wire::Packet& packet);
  void read_later(const wire::Packet& packet);
  void start_gathered();
  void apply_oldest();
  void catch_up();
  void apply(const DecodedBatches& decoded, const Reread& reread);
  void apply_batch(const DecodedBatches& decoded, std::span<const DecodedBatches::Item> items,
                   uint64_t packet_number, const Reread& reread);
  wire::Batch parse_again(std::string_view bytes) const;

  wire::PacketSplitter splitter_;
  PacketRecovery recovery_{*this};
  Handler& handler_;
  AddressSpaceCache spaces_;
  BatchDecoder decoder_{spaces_};
  DecodedBatches decoded_;  // Kept for its memory.
  UnwoundSamples unwound_;
  size_t threads_ = 0;
  std::unique_ptr<Chunk> gathered_;
  std::deque<std::unique_ptr<Chunk>> started_;
  uint64_t packets_read_ = 0;
  uint64_t chunk_bytes_ = 0;
  bool has_packets_ = false;
  uint64_t skipped_bytes_seen_ = 0;
  uint64_t damaged_bytes_ = 0;
};

}  // namespace flame::host::flame_file
