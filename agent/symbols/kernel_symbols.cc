#include "agent/symbols/kernel_symbols.h"

#include <algorithm>
#include <array>
#include <map>

#include "agent/os/system.h"

namespace flame::agent::symbols {
namespace {

// kallsyms gives no sizes. A gap longer than any function is unknown memory.
constexpr uint64_t kLongestFunctionBytes = 256 << 10;
constexpr uint64_t kSmallestPageBytes = 4096;
constexpr size_t kLinesBetweenCalls = 256;
constexpr size_t kWordSlots = 32 << 10;
constexpr size_t kMostWords = 16;  // The last takes the rest of the name.

using NameWords = std::array<uint32_t, kMostWords + 1>;  // Ends in 0.

// Mapping symbols, local labels, and the padding before a function.
bool is_noise(std::string_view name) {
  return name.starts_with('$') || name.starts_with(".L") || name.starts_with("__pfx_");
}

bool is_code_type(char type) {
  return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

// BPF programs and trampolines share pages and come and go, so their extents cannot be told.
bool is_function(char type, std::string_view name, std::string_view module) {
  return is_code_type(type) && name != "_etext" && name != "_einittext" && module != "bpf" &&
         !module.starts_with("__builtin__");
}

bool is_interrupt_runner(std::string_view name) {
  return name == "__do_softirq" || name == "handle_softirqs" ||
         name.starts_with("handle_irq_event");
}

uint64_t end_of_page(uint64_t address) {
  return (address | (kSmallestPageBytes - 1)) + 1;
}

void put_varint(uint32_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

uint32_t take_varint(const char*& at) {
  uint32_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(*at++);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
}

}  // namespace

// Packs as it reads. The kernel's own symbols come sorted; a module's come together, in any order.
class KernelSymbols::Loader {
 public:
  explicit Loader(KernelSymbols& table) : table_(table) {}

  void add_line(std::string_view line) {
    const size_t blank = line.find(' ');
    if (blank == std::string_view::npos || blank + 3 >= line.size()) return;
    const char type = line[blank + 1];
    std::string_view name = line.substr(blank + 3);
    std::string_view module;
    if (name.back() == ']') {
      module = name.substr(0, name.size() - 1).substr(name.rfind('[') + 1);
      name = os::take_word(name);
    } else if (!is_code_type(type) && is_in_data_) {
      return;  // Most lines may be like this, and one end mark in a row is enough.
    }
    if (is_noise(name)) return;
    const std::optional<uint64_t> start = base::parse_number<uint64_t>(line.substr(0, blank), 16);
    if (start == 0) table_.addresses_hidden_ = true;
    if (!start || *start == 0) return;

    if (name == kAnchorName && module.empty()) table_.anchor_address_ = *start;
    if (module != table_.modules_.back()) {
      finish_module();
      table_.modules_.emplace_back(module);
    }
    if (!is_function(type, name, module)) name = {};
    if (module.empty()) {
      add_in_order(*start, name);
    } else {
      keep_better(unsorted_[*start], name);
    }
    is_in_data_ = name_.empty();
  }

  void finish_module() {
    for (const auto& [start, name] : unsorted_) add_in_order(start, name);
    unsorted_.clear();
    pack(end_of_page(start_));
    name_.clear();
    start_ = block_end_ = 0;
  }

 private:
  // Among names for one address, prefers a function's, then the one with the fewest underscores.
  static void keep_better(std::string& kept, std::string_view name) {
    if (name.find_first_not_of('_') < kept.find_first_not_of('_')) kept = name;
  }

  // An empty name only marks the end of the function before it. The last function of a module is
  // only known to reach the end of its page: a BPF program, say, may lie before the module's data.
  void add_in_order(uint64_t start, std::string_view name) {
    if (start == start_) return keep_better(name_, name);
    const bool is_last_of_module = name.empty() && !table_.modules_.back().empty();
    const bool adjoins = !is_last_of_module && start - start_ <= kLongestFunctionBytes;
    pack(adjoins ? start : start_ + std::min(start - start_, end_of_page(start_) - start_));
    start_ = start;
    name_ = name;
  }

  void pack(uint64_t end) {
    if (name_.empty()) return;
    if (start_ != block_end_ || table_.blocks_.back().functions == kBlockFunctions) {
      table_.blocks_.push_back({start_, static_cast<uint32_t>(table_.packed_.size()), 0,
                                static_cast<uint16_t>(table_.modules_.size() - 1)});
      previous_ = {};
    }
    ++table_.blocks_.back().functions;
    // Another module may lie in a page's room, and blocks must not interleave.
    block_end_ = end - start_ < kSmallestPageBytes ? end : 0;
    if (is_interrupt_runner(name_)) {
      for (const uint64_t bound : {start_, end}) table_.interrupt_bounds_.push_back(bound);
    }
    put_varint(end - start_, table_.packed_);
    const NameWords words = split_name();
    size_t shared = 0;
    while (words[shared] != 0 && words[shared] == previous_[shared]) ++shared;
    put_varint(shared, table_.packed_);
    for (size_t i = shared; words[i] != 0; ++i) put_varint(words[i], table_.packed_);
    put_varint(0, table_.packed_);
    previous_ = words;
  }

  NameWords split_name() {
    NameWords words{};
    const char* at = name_.c_str();
    for (size_t count = 0; *at != '\0'; ++count) {
      const char* first = at;
      size_t hash = 0;
      do {
        hash = hash * 33 + *at++;
      } while (*at != '\0' && (*at != '_' || count + 1 == kMostWords));
      words[count] = position_of({first, at}, slots_[hash % kWordSlots]);
    }
    return words;
  }

  // A word that has lost its slot to another is just stored again.
  uint32_t position_of(std::string_view word, uint32_t& slot) {
    std::string& words = table_.words_;
    if (word != words.c_str() + slot) {
      slot = words.size();
      words.append(word).push_back('\0');
    }
    return slot;
  }

  KernelSymbols& table_;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(kWordSlots);
  std::map<uint64_t, std::string> unsorted_;
  uint64_t start_ = 0;  // Of the symbol whose end is not yet known,
  std::string name_;    // and its name.
  uint64_t block_end_ = 0;
  NameWords previous_{};
  bool is_in_data_ = false;
};

KernelSymbols::KernelSymbols(const std::string& kallsyms_path,
                             const std::function<void()>& meanwhile) {
  Loader loader(*this);
  size_t lines = 0;
  os::for_each_line(kallsyms_path, [&](std::string_view line) {
    loader.add_line(line);
    if (++lines % kLinesBetweenCalls == 0 && meanwhile) meanwhile();
  });
  loader.finish_module();
  addresses_hidden_ = addresses_hidden_ && blocks_.empty();
  std::ranges::sort(blocks_, {}, &Block::start);
}

std::optional<KernelSymbols::Symbol> KernelSymbols::find(uint64_t address) const {
  const auto next = std::ranges::upper_bound(blocks_, address, {}, &Block::start);
  if (next == blocks_.begin()) return std::nullopt;
  const Block& block = next[-1];
  const char* at = packed_.data() + block.position;
  NameWords words{};
  uint64_t start = block.start;
  for (size_t i = 0; i < block.functions; ++i) {
    uint64_t end = start + take_varint(at);
    for (size_t word = take_varint(at); (words[word] = take_varint(at)) != 0;) ++word;
    if (next != blocks_.end() && next->start < end) end = std::min(next->start, end_of_page(start));
    if (address < end) {
      const size_t index = (&block - blocks_.data()) * kBlockFunctions + i;
      Symbol symbol{index, start, end - start, {}, modules_[block.module]};
      for (size_t word = 0; words[word] != 0; ++word) symbol.name += words_.c_str() + words[word];
      return symbol;
    }
    start = end;
  }
  return std::nullopt;
}

bool KernelSymbols::runs_interrupt_handlers(uint64_t address) const {
  for (size_t i = 0; i < interrupt_bounds_.size(); i += 2) {
    if (address >= interrupt_bounds_[i] && address < interrupt_bounds_[i + 1]) return true;
  }
  return false;
}

// An idle CPU is nearly always sampled at the one place where it turns interrupts back on.
bool KernelSymbols::is_of_idle_loop(uint64_t address) const {
  if (address == last_idle_address_) return true;
  const std::optional<Symbol> symbol = find(address);
  const auto has = [&](std::string_view word) {
    return symbol->name.find(word) != std::string::npos;
  };
  if (symbol && !has("idle") && !has("halt") && !has("wfi")) return false;
  last_idle_address_ = address;
  return true;
}

}  // namespace flame::agent::symbols
