#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "host/profiling/model/profile.h"
#include "host/profiling/stacks/records.h"

namespace flame::host::stacks {

// Why a sample's stack lacks its root, as finely as the remedies differ. Recordings store these
// numbers, so new ones go at the end.
enum class TruncationReason : uint8_t {
  kCopyTooSmall,
  kCopyCameShort,  // The kernel copied less than was asked.
  kCodeMissing,
  kCodeHasNoFile,
  kUnwindFailed,
  kImpossibleCaller,
  kNoVectorLength,
  kSwitchingStacks,
  kTooDeep,
  kNoUserStack,  // Mid-exec, or no registers came.
  kOtherArch,
  kNoTableOnBoard,  // These two only with --unwind board.
  kLostToDamage,
  kNoCallchain,  // The event was sampled without one.
};
inline constexpr uint32_t kTruncationReasons = static_cast<int>(TruncationReason::kNoCallchain) + 1;

// With --unwind both: how the board's stacks compare with the host's.
struct UnwinderAgreement {
  uint64_t same = 0;
  uint64_t same_until_truncated = 0;
  uint64_t differ = 0;
  uint64_t callers = 0;  // That both found, in the stacks that do not differ.
};

// The time between the records on either side of damage.
struct LostSpan {
  uint64_t from_ns = 0;
  std::optional<uint64_t> to_ns;  // None if nothing follows.
};

// The first damage after which processes may not be what the recording says.
struct SidebandLoss {
  uint64_t from_ns = 0;
  uint64_t samples_before = 0;
  bool is_certain = false;  // If not, the recording cannot tell what the damage took.
};

// Counts of everything that makes a profile less than whole.
struct DataLossStats {
  uint64_t samples = 0;
  uint64_t heap_stacks = 0;  // Of the samples, those that only define a stack that allocates.
  std::map<std::pair<TruncationReason, model::ModuleId>, uint64_t>
      truncated_stacks;  // By the module they stop in.
  uint64_t frame_pointer_stacks = 0;
  uint64_t stacks_skipping_a_caller = 0;
  uint64_t kernel_stacks = 0;
  uint64_t one_frame_kernel_stacks = 0;
  uint64_t lost_in_ring = 0;
  uint64_t lost_on_link = 0;
  uint64_t damaged_bytes = 0;
  std::vector<LostSpan> lost_spans;
  std::optional<SidebandLoss> sideband_loss;
  UnwinderAgreement agreement;
  bool has_end = false;  // The input ends cleanly.
  bool still_running = false;
};

// Each warning gives the share affected and the option that fixes it.
std::vector<model::Warning> explain_data_loss(const DataLossStats& counts,
                                              const SampleConfig& config,
                                              const model::Profile& profile);

// "12 samples (3.4%)"
std::string count_and_share(uint64_t count, uint64_t total, std::string_view noun);

}  // namespace flame::host::stacks
