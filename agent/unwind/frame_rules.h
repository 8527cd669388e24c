#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/unwind/libunwind_stepper.h"
#include "agent/unwind/unwind_tables.h"

namespace flame::agent::unwind {

// Bytes of a binary; fewer where it ends. Throws Error if it is no longer what was mapped.
using ReadBinary = std::function<std::string(uint32_t binary, uint64_t offset, size_t bytes)>;

// A code location that is the same in every process and after any fork, exec or dlclose.
struct CodePlace {
  uint64_t file_offset = 0;
  uint32_t binary = 0;
  bool is_return = false;
};

// How to get from a frame to its caller. It has no padding, since rules are told apart by their
// bytes.
struct FrameRule {
  enum class Kind : uint8_t {
    kCall,
    kCallSite,    // From .ARM.exidx: true where the function makes a call, and maybe elsewhere.
    kSignal,      // The caller was interrupted.
    kExpression,  // It depends on values, so libunwind must be asked each time.
    kRoot,
    kNoTable,
    kBadTable,
    kNoFile,
  };
  enum class Source : uint8_t { kStack, kRegister, kLost };
  struct Restore {
    int32_t operand;  // An offset from the CFA, or a register.
    uint8_t target;
    Source source;
    uint16_t unused = 0;
  };

  int32_t cfa_offset = 0;
  Kind kind = Kind::kNoTable;
  uint8_t cfa_register = kSp;
  uint16_t count = 0;
  std::array<Restore, kPc + 1> restores{};  // Those from registers come first.

  void add(unsigned target, Source source, int operand) {
    restores[count++] = {operand, static_cast<uint8_t>(target), source};
  }
};

// Asks libunwind once about each location, and caches the answer in bounded memory.
class FrameRules {
 public:
  explicit FrameRules(ReadBinary read);

  // Valid until the next call.
  const FrameRule& at(const CodePlace& place);
  // For a rule of kind kExpression.
  LibunwindStepper::Result step(const CodePlace& place, const LibunwindStepper::ReadStack& read,
                                Registers& registers, uint32_t vector_bytes = 0);

 private:
  struct Slot {
    uint64_t key = 0;
    const FrameRule* rule = nullptr;
  };
  struct Block {
    uint64_t key = 0;
    std::string bytes;
  };

  Slot& slot_of(uint64_t key);
  const FrameRule& add_to_cache(uint64_t key, const FrameRule& rule);
  FrameRule compute_rule(const CodePlace& place);
  FrameRule ask_libunwind(const FrameEntry* entry, std::string_view exception_entry,
                          uint64_t address);
  std::optional<FrameRule> signal_rule(const CodePlace& place);
  UnwindTables& tables_of(uint32_t binary);
  std::string read(uint32_t binary, uint64_t offset, size_t bytes);

  ReadBinary read_;
  LibunwindStepper libunwind_;
  std::vector<Slot> slots_;  // A hash table with linear probing.
  size_t used_slots_ = 0;
  std::map<std::string_view, std::unique_ptr<FrameRule>> distinct_rules_;
  std::map<uint32_t, UnwindTables> tables_;
  std::vector<Block> blocks_;
  bool read_failed_ = false;
};

}  // namespace flame::agent::unwind
