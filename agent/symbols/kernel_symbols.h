#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

  KernelSymbols() = default;
  // Empty if the file is missing or hides its addresses.
  // Calls `meanwhile` periodically, since reading takes seconds on a slow board.
  explicit KernelSymbols(const std::string& kallsyms_path,
                         const std::function<void()>& meanwhile = {});

  // Slow: it unpacks a block.
  std::optional<Symbol> find(uint64_t address) const;
  // Fast: it unpacks nothing.
  bool runs_interrupt_handlers(uint64_t address) const;
  bool is_of_idle_loop(uint64_t address) const;
  size_t size() const { return blocks_.size() * kBlockFunctions; }
  uint64_t anchor_address() const { return anchor_address_; }  // 0 if unknown.
  bool addresses_hidden() const { return addresses_hidden_; }

 private:
  class Loader;

  static constexpr size_t kBlockFunctions = 32;

  // A run of adjacent functions. Each is stored in `packed_` as varints: its length, how many
  // leading words its name shares with the previous one, the other words' positions in `words_`, 0.
  struct Block {
    uint64_t start;
    uint32_t position;
    uint16_t functions;
    uint16_t module;
  };

  std::vector<Block> blocks_;  // By address.
  std::string packed_;
  std::string words_{'\0'};  // Parts of names, split before each underscore. Each ends in NUL.
  std::vector<std::string> modules_{""};
  std::vector<uint64_t> interrupt_bounds_;  // Alternating starts and ends.
  mutable uint64_t last_idle_address_ = 0;
  uint64_t anchor_address_ = 0;
  bool addresses_hidden_ = false;
};

}  // namespace flame::agent::symbols
