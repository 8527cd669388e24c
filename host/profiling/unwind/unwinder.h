#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/arch/arch.h"
#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/unwind/region_tree.h"

namespace flame::host::unwind {

// The unwind rules of one binary, each worked out once. For one thread at a time.
class RuleSource {
 public:
  // `load` is called once, when a rule is first needed: most mapped files are never on a stack.
  RuleSource(arch::Arch arch, std::function<binaries::BinaryFiles()> load);
  ~RuleSource();

  struct State;
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

// Where the function that holds a link-time address is entered, by the unwind tables or else the
// instructions. Nothing where neither can tell.
std::optional<uint64_t> function_start(RuleSource& source, uint64_t link_address);

struct StackPiece {
  uint64_t address = 0;
  std::string_view bytes;
};

// A sample's user state, as wire::Sample carries it.
struct UserState {
  uint64_t register_mask = 0;
  std::string_view registers;
  std::string_view stack;
  std::span<const StackPiece> outer_stack;  // By address.
  uint32_t vector_bytes = 0;                // Of a scalable vector register. 0 if unknown.
};

// How a frame was reached from the one inside it.
enum class FoundBy : uint8_t { kSample, kCfi, kInstructions, kFramePointer };

struct UnwoundFrame {
  // A runtime address inside the instruction that was running, or inside the call.
  uint64_t lookup_address = 0;
  const CodeRegion* region = nullptr;  // Null only for a sampled address outside every region.
  FoundBy found_by = FoundBy::kSample;
};

enum class StackEnd : uint8_t {
  kRoot,            // The thread's first function: the stack is complete.
  kStackCopyEnded,  // The caller lies beyond the bytes that were copied.
  kCodeMissing,     // There is no file for the last frame's code.
  kNoRule,          // There is a file, but it has no unwind rule for that function.
  kBadCaller,       // Every rule led to an address that cannot be that frame's caller.
  kTooDeep,
  kNoRegisters,
  kNoVectorLength,  // The last frame's size depends on it.
  kSwitching,       // A throw, longjmp or switch of context is replacing the last frame's caller.
};

// An agent sends some 256 KiB at most, and a 64-bit frame that makes a call takes at least 16
// bytes.
inline constexpr size_t kMaxUnwoundFrames = 16384;

// Replaces `frames` with the stack, innermost first.
StackEnd unwind(arch::Arch arch, const UserState& state, const RegionTree& regions,
                std::vector<UnwoundFrame>& frames);

// The same from the kernel's user callchain, which is wrong on riscv64 and aarch64 until it
// is repaired from the registers. `state.stack` may hold only the first few hundred bytes.
StackEnd repair_callchain(arch::Arch arch, std::span<const uint64_t> user_chain,
                          const UserState& state, const RegionTree& regions,
                          std::vector<UnwoundFrame>& frames);

}  // namespace flame::host::unwind
