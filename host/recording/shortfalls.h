#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "host/profile/profile.h"
#include "host/recording/binary_table.h"
#include "host/recording/packet_recovery.h"
#include "proto/recording.pb.h"

namespace flame {

// Why a sample's stack lacks its root, as finely as the ways out differ.
enum class Cut : uint8_t {
  kCopyTooSmall,
  kCopyCameShort,  // The kernel copied less than was asked.
  kCodeMissing,
  kCodeHasNoFile,
  kUnwindFailed,
  kTooDeep,
  kNoUserStack,  // Mid-exec, or no registers came.
  kOtherArch,
  kNoTableOnBoard,  // These two only with --unwind board.
  kLostToDamage,
};

// With --unwind both: how the board's stacks compare with the host's.
struct UnwinderAgreement {
  uint64_t same = 0;
  uint64_t same_until_cut = 0;
  uint64_t differ = 0;
  uint64_t callers = 0;  // That both found, in the stacks that do not differ.
};

// The time between the records on either side of damage.
struct LostSpan {
  uint64_t from_ns = 0;
  std::optional<uint64_t> to_ns;  // None if nothing follows.
};

// The first damage after which processes may not be what the recording says.
struct Doubt {
  uint64_t from_ns = 0;
  uint64_t samples_before = 0;
  Gap::Metadata metadata = Gap::Metadata::kUnknown;
};

// Counts of everything that makes a profile less than whole.
struct Shortfalls {
  uint64_t samples = 0;
  std::map<std::pair<Cut, ModuleId>, uint64_t> cut_stacks;  // By the module they stop in.
  uint64_t frame_pointer_stacks = 0;
  uint64_t kernel_stacks = 0;
  uint64_t one_frame_kernel_stacks = 0;
  uint64_t lost_in_ring = 0;
  uint64_t lost_on_link = 0;
  uint64_t damaged_bytes = 0;
  std::vector<LostSpan> lost_spans;
  std::optional<Doubt> doubt;
  UnwinderAgreement agreement;
  std::optional<wire::End> end;
  bool still_running = false;
};

// Each warning gives the share affected and the option that mends it.
std::vector<Warning> explain_shortfalls(const Shortfalls& counts, const wire::Header& header,
                                        const Profile& profile);

// The same for symbols that are missing or from another build.
std::vector<Warning> explain_symbols(const BinaryTable& binaries, const Profile& profile);

}  // namespace flame
