#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "host/profiling/unwind/unwinder.h"

// What a reader tells the Resolver. Where linux/perf_event.h has such a record, this has its name.
namespace flame::wire {
struct BoardStack;
}

namespace flame::host::stacks {

// From the BinaryTable. It is also the tag of each CodeRegion that maps the binary.
using BinaryId = uint32_t;

// Executable memory. It replaces whatever it overlaps.
struct MmapRecord {
  uint32_t pid = 0;
  uint64_t start = 0;
  uint64_t length = 0;
  uint64_t file_offset = 0;
  BinaryId binary = 0;
};

struct CommRecord {
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::string_view name;
  bool exec = false;  // The process also loses all its mappings.
};

// A new thread, or with pid != parent_pid a new process that starts with its parent's mappings.
struct ForkRecord {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  uint32_t tid = 0;
  uint32_t parent_tid = 0;
};

struct ExitRecord {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t time_ns = 0;  // Since the recording began.
};

struct KsymbolRecord {
  uint64_t start = 0;
  uint64_t length = 0;
  std::string name;
  std::string module;  // Empty for the kernel itself.
};

struct KernelImageRecord {
  std::string build_id;
  // A symbol and its runtime address, which give the KASLR offset. Empty where unknown.
  std::string anchor_name;
  uint64_t anchor_address = 0;
};

struct KernelModuleRecord {
  std::string name;
  std::string build_id;
  std::multimap<std::string, uint64_t> section_addresses;  // By name.
};

// Where a module lies. Its code is then its own, even without symbols.
struct KernelModuleMmapRecord {
  uint64_t start = 0;
  uint64_t length = 0;
  std::string module;
};

// A line of a process's perf map. It replaces the whole of each one that it overlaps.
struct JitSymbolRecord {
  uint32_t pid = 0;
  uint64_t start = 0;
  uint64_t length = 0;
  std::string_view name;  // Empty where the range no longer has a name.
  bool late = false;      // It also names the earlier samples that had no name there.
};

// The part of a sample that makes its stack. It points into the reader's own memory.
struct SampleRecord {
  uint32_t pid = 0;
  bool in_kernel = false;
  bool is_32_bit = false;
  std::span<const uint64_t> kernel_chain;  // Both innermost first.
  std::span<const uint64_t> user_chain;
  unwind::UserState user;
  const wire::BoardStack* board_stack = nullptr;  // Where the board has unwound it.
};

// What an event's samples have of the user stack.
enum class CallGraphMode : uint8_t {
  kDwarf,          // Registers and a copy of the stack.
  kFramePointer,   // The kernel's walk, with registers and enough stack to repair it.
  kCallchainOnly,  // That walk, and at most the link register.
  kNone,           // The sampled address, as a chain of one.
};

enum class UnwindSite : uint8_t { kHost, kBoard, kBoth };

// How an event was sampled. It decides how stacks are unwound, and what the warnings advise.
struct SampleConfig {
  arch::Arch arch = arch::Arch::kUnknown;  // The kernel's.
  CallGraphMode call_graph = CallGraphMode::kDwarf;
  UnwindSite unwind = UnwindSite::kHost;
  uint32_t stack_copy_bytes = 0;
  uint32_t max_stack = 0;  // The kernel's limit on the frames of a walk; 0 for its usual one.
  uint64_t period = 0;     // 0 for a frequency.
  bool has_allocations = false;
  bool is_packed = false;     // The stacks are already unwound, and cannot be again.
  bool counts_losses = true;  // False for stacks about which the usual advice would mislead.
};

}  // namespace flame::host::stacks
