#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/symbols/loaded_modules.h"

namespace flame::agent::symbols {

// The kernel's functions, packed into about ten bytes each, names included.
class KernelSymbols {
 public:
  struct Symbol {
    size_t index;  // Below size().
    uint64_t start;
    uint64_t length;
    std::string name;
    std::string_view module;
  };

  // Its address tells the host the kernel's KASLR offset.
  static constexpr std::string_view kAnchorName = "_stext";

  // The whole table, as runs of bytes that each start on a multiple of 8.
  using Parts = std::array<std::string_view, 5>;
  // Change it whenever the same kallsyms would give other parts.
  static constexpr std::string_view kFormat = "1";

  KernelSymbols() = default;
  // Uses the parts where they lie, which `owner` keeps valid. Any bytes are safe.
  KernelSymbols(const Parts& parts, std::shared_ptr<const void> owner);
  // Empty if the file is missing or hides its addresses.
  // Calls `meanwhile` periodically, since reading takes seconds on a slow board.
  explicit KernelSymbols(const std::string& kallsyms_path,
                         const std::function<void()>& meanwhile = {});

  // Enough of kallsyms to show whether this process may see addresses. It takes no time to read.
  static std::string first_lines_of(const std::string& kallsyms_path);

  const Parts& parts() const { return parts_; }
  // Slow: it unpacks a block.
  std::optional<Symbol> find(uint64_t address) const;
  // Fast: it unpacks nothing.
  bool runs_interrupt_handlers(uint64_t address) const;
  bool is_of_idle_loop(uint64_t address) const;
  size_t size() const { return blocks_.size() * kBlockFunctions; }
  uint64_t anchor_address() const { return anchor_address_; }  // 0 if unknown.
  bool addresses_hidden() const { return addresses_hidden_; }
  // As they were just before the table was read.
  const LoadedModules& loaded_modules() const { return loaded_modules_; }
  void set_loaded_modules(LoadedModules modules) { loaded_modules_ = std::move(modules); }

 private:
  class Loader;

  enum Part {
    kBlocks,     // By address.
    kPacked,     // See Block.
    kWords,      // Parts of names, split before each underscore. Each ends in NUL.
    kModules,    // Their names, each ending in NUL. The first is the kernel's, which is empty.
    kLandmarks,  // The anchor's address, then the start and end of each runner of interrupts.
  };

  static constexpr size_t kBlockFunctions = 32;

  // A run of adjacent functions. Each is stored in kPacked as varints: its length, how many
  // leading words its name shares with the previous one, the other words' positions in kWords, 0.
  struct Block {
    uint64_t start;
    uint32_t position;
    uint16_t functions;
    uint16_t module;
  };

  std::shared_ptr<const void> owner_;
  Parts parts_;
  std::span<const Block> blocks_;
  std::vector<std::string_view> modules_;
  std::span<const uint64_t> interrupt_bounds_;
  LoadedModules loaded_modules_;
  mutable uint64_t last_idle_address_ = 0;
  uint64_t anchor_address_ = 0;
  bool addresses_hidden_ = false;
};

}  // namespace flame::agent::symbols
