#pragma once

#include <functional>
#include <string_view>

#include "agent/heap_library/shared_heap.h"

namespace flame::agent::preload {

// The agent's side of a SharedHeap, to which the program may write anything at any time.
class BlockReader {
 public:
  // `stack` is in the shared memory, and may change even during the call.
  using Visit = std::function<void(const heap_library::BlockSample&, std::string_view stack)>;
  struct Loss {
    uint64_t samples = 0;
    uint64_t bytes = 0;
  };

  // Unless the memory `is_new`, it drops what was sampled for an earlier recording.
  BlockReader(heap_library::SharedHeap& shared, bool is_new);

  // Stops at a sample that is later than `until_ns`. It also stops at one that is unfinished,
  // unless the program `has_ended`. Returns how many bytes of the ring it has read.
  uint32_t read(uint64_t until_ns, bool has_ended, const Visit& visit);
  bool has_unread() const { return heap_library::load(shared_.head) != tail_; }
  Loss take_loss();

  // False once its block has been freed.
  bool is_in_use(size_t slot) const { return block_in(slot) != 0; }
  void stop_following(size_t slot) { shared_.blocks.empty(slot, block_in(slot)); }
  // Ends the sampling, and gives back to the board what memory it can.
  void stop();

 private:
  uintptr_t block_in(size_t slot) const { return heap_library::load(shared_.blocks.slots[slot]); }
  void drop_everything();

  heap_library::SharedHeap& shared_;
  uint32_t tail_ = 0;
  uint64_t unreadable_ = 0;
};

}  // namespace flame::agent::preload
