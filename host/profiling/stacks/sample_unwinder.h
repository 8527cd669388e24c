#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "host/profiling/stacks/address_space.h"
#include "host/profiling/stacks/data_loss.h"

namespace flame::host::stacks {

struct UserStack {
  std::span<const unwind::UnwoundFrame> frames;  // Innermost first. A kernel thread has none.
  std::optional<TruncationReason> truncation;    // None if they reach the root.

  bool is_guessed() const {
    return std::ranges::count(frames, unwind::FoundBy::kFramePointer,
                              &unwind::UnwoundFrame::found_by) > 0;
  }
};

// Finds a sample's user frames in whatever its event recorded of the stack.
class SampleUnwinder {
 public:
  // The frames are valid until the next call.
  UserStack unwind(const SampleRecord& sample, const SampleConfig& config,
                   const AddressSpace& space, DataLossStats& losses);

 private:
  using Truncation = std::optional<TruncationReason>;

  Truncation from_registers(const SampleRecord& sample, const SampleConfig& config,
                            const AddressSpace& space, DataLossStats& losses);
  Truncation from_callchain(const SampleRecord& sample, const SampleConfig& config,
                            const AddressSpace& space, DataLossStats& losses);
  Truncation truncation_at(unwind::StackEnd end, const SampleRecord& sample,
                           const SampleConfig& config) const;

  std::vector<unwind::UnwoundFrame> frames_;
};

}  // namespace flame::host::stacks
