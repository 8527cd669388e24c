#pragma once

#include <optional>
#include <vector>

#include "host/profiling/stacks/address_space.h"
#include "host/profiling/stacks/data_loss.h"

namespace flame::host::stacks {

// Stacks that the board unwound.

// Replaces `frames` with the sample's, innermost first, and says why they stop short of the root.
std::optional<TruncationReason> take_board_stack(const SampleRecord& sample,
                                                 const AddressSpace& space,
                                                 std::vector<unwind::UnwoundFrame>& frames);

// --unwind both: counts how the board's stack compares with the host's own.
void compare_with_board(const SampleRecord& sample, const AddressSpace& space,
                        const std::vector<unwind::UnwoundFrame>& host_frames,
                        bool host_reached_root, UnwinderAgreement& agreement);

}  // namespace flame::host::stacks
