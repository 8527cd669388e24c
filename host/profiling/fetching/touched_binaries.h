#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>

#include "common/wire/stack_table.h"
#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/stacks/address_space.h"
#include "proto/recording.pb.h"

namespace flame::host::fetching {

// Tells which binaries a running recording needs, without unwinding it: those that a sample's
// registers or stack point into. It keeps nothing of a sample.
class TouchedBinaries {
 public:
  struct Entry {
    binaries::BoardBinary binary;
    uint64_t samples = 0;
    uint64_t last_sample = 0;  // So that each counts once.
  };

  void add(const wire::Batch& batch);

  // By the recording's own numbers. Not those that it carries or that the board cannot read.
  const std::map<uint32_t, Entry>& entries() const { return entries_; }
  // Stops counting for it.
  void forget(uint32_t binary_id) { entries_.erase(binary_id); }

 private:
  struct Process {
    stacks::AddressSpace space;
    size_t mappings = 0;  // Its own, not its parent's.
    bool has_exited = false;
    bool is_sampled = false;  // Since that was last checked.
  };

  void add_binary(const wire::Binary& binary);
  void add_mapping(const wire::Mapping& mapping);
  void add_sample(const wire::Sample& sample);
  void on_exit(uint32_t pid);
  void forget_process(uint32_t pid);
  void touch(const stacks::AddressSpace& space, uint64_t address);
  template <typename Word>
  void touch_words(const stacks::AddressSpace& space, std::string_view bytes);

  std::map<uint32_t, Entry> entries_;
  std::unordered_map<uint32_t, Process> processes_;
  std::deque<uint32_t> exited_;
  wire::StackDecoder stack_decoder_;
  wire::BoardStack board_stack_;
  uint64_t address_mask_ = UINT64_MAX;
  uint64_t samples_ = 0;
  size_t mappings_ = 0;
  size_t described_bytes_ = 0;
};

}  // namespace flame::host::fetching
