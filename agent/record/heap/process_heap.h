#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "agent/output/record_writer.h"

namespace flame::agent::heap {

// A block that was sampled.
struct Allocation {
  uint32_t tid = 0;
  uint32_t stack = 0;  // From HeapStacks. With 0, the block counts as lost.
  uint64_t time_ns = 0;
  uint64_t bytes = 0;
  double probability = 1;  // With which such a block was sampled.
  uint8_t site = 0;        // Any hash of its caller. Blocks are thinned where they are most.
};

// What the heaps of one recording share.
struct HeapLedger {
  // How long after a process's record its next is due. It grows with the recording, so that a
  // night's file stays small.
  uint64_t interval_ns(uint64_t time_ns) const;

  uint64_t start_ns = 0;
  bool is_in_pieces = false;  // Then it does not grow, since a file may end at any moment.
  uint64_t next_lot = 0;
  std::array<unsigned short, 3> random{1, 2, 3};
};

// Sums one process's sampled allocations and frees into HeapChanges. It remembers only the sampled
// blocks that are live, each under a key of the caller's, such as its address.
class ProcessHeap {
 public:
  static constexpr size_t kMostBlocks = 16 << 10;
  using Key = uint64_t;

  ProcessHeap(uint32_t pid, HeapLedger& ledger) : pid_(pid), ledger_(ledger) {}

  // A live block with the same key has evidently been freed.
  void add_live(const Allocation& allocation, Key key);
  void add_freed(const Allocation& allocation) { add_to_lot(allocation); }
  // Does nothing for a block that was not sampled.
  void free(Key key);
  void free_if(const std::function<bool(Key)>& is_freed);
  void lose(uint64_t samples, uint64_t bytes);
  void lose_frees(uint64_t count) { changes_.set_lost_frees(changes_.lost_frees() + count); }

  bool is_full() const { return blocks_.size() >= kMostBlocks; }
  // Drops a quarter of the blocks or more, and gives their weight to the rest without bias.
  void thin(const std::function<void(Key)>& on_dropped = {});

  bool is_due(uint64_t time_ns) const {
    return time_ns >= written_ns_ + ledger_.interval_ns(time_ns);
  }
  void write(uint64_t time_ns, output::RecordWriter& writer,
             wire::HeapChanges::Ending ending = wire::HeapChanges::ENDING_NONE);

 private:
  struct Block {
    uint64_t lot = 0;  // Its index in changes_ while is_new, and then its number.
    uint64_t bytes = 0;
    uint64_t objects = 0;
    uint8_t site = 0;
    bool is_new = true;
  };
  struct Freed {
    int64_t bytes = 0;
    int64_t objects = 0;
    uint64_t samples = 0;
  };

  Block add_to_lot(const Allocation& allocation);
  void take_from_lot(const Block& block, const Freed& freed);
  void release(const Block& block);
  void halve(uint8_t site, const std::function<void(Key)>& on_dropped);
  void write_frees(output::RecordWriter& writer);
  double draw() { return ::erand48(ledger_.random.data()); }
  uint64_t round_at_random(double number) { return static_cast<uint64_t>(number + draw()); }

  uint32_t pid_;
  HeapLedger& ledger_;
  uint64_t written_ns_ = 0;
  std::unordered_map<Key, Block> blocks_;
  wire::HeapChanges changes_;  // Until it is written, a lot's age_us holds its time in ns.
  std::unordered_map<uint64_t, int> lots_by_thread_and_stack_;
  std::unordered_map<uint64_t, Freed> freed_by_lot_;
};

}  // namespace flame::agent::heap
