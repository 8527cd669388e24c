#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/recording/address_space.h"
#include "host/recording/shortfalls.h"

namespace flame {

// Stacks that the board unwound, from samples that have been through a StackExpander.

// Replaces `frames` with the sample's, innermost first, and says why they stop short of the root.
std::optional<Cut> take_board_stack(const wire::Sample& sample, const AddressSpace& space,
                                    std::vector<UnwoundFrame>& frames);

// --unwind both: counts how the board's stack compares with the host's own.
void compare_with_board(const wire::Sample& sample, const AddressSpace& space,
                        const std::vector<UnwoundFrame>& host_frames, bool host_reached_root,
                        UnwinderAgreement& agreement);
Warning explain_agreement(const UnwinderAgreement& agreement);

// Nothing for a cut that has the same cause and way out wherever stacks are unwound.
std::optional<Warning> explain_board_cut(Cut cut, const std::string& stacks,
                                         const std::string& modules, const wire::Header& header);

}  // namespace flame
