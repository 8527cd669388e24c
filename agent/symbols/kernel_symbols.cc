#include "agent/symbols/kernel_symbols.h"

#include <algorithm>
#include <array>
#include <map>

#include "agent/os/system.h"
#include "common/base/strings.h"

namespace flame::agent::symbols {
namespace {

// kallsyms gives no sizes. A gap longer than any function is unknown memory.
constexpr uint64_t kLongestFunctionBytes = 256 << 10;
constexpr uint64_t kSmallestPageBytes = 4096;
constexpr size_t kLinesBetweenCalls = 256;
constexpr size_t kFirstLinesBytes = 1024;
constexpr size_t kMostVarintBytes = 5;
constexpr size_t kWordSlots = 32 << 10;
constexpr size_t kMostWords = 16;  // The last takes the rest of the name.

using NameWords = std::array<uint32_t, kMostWords + 1>;  // Ends in 0.

// These run for each of 100,000 symbols, where the library's calls cost several times as much.
bool begins(std::string_view text, const char* prefix) {
  for (const char letter : text) {
    if (*prefix == '\0' || letter != *prefix) break;
    ++prefix;
  }
  return *prefix == '\0';
}

// 0 if it is not one.
uint64_t address_in(std::string_view digits) {
  uint64_t address = 0;
  for (const char digit : digits) {
    const bool is_decimal = digit >= '0' && digit <= '9';
    if (!is_decimal && (digit < 'a' || digit > 'f')) return 0;
    address = address << 4 | static_cast<uint8_t>(is_decimal ? digit - '0' : digit - 'a' + 10);
  }
  return address;
}

// Mapping symbols, local labels, and the padding before a function.
bool is_noise(std::string_view name) {
  return begins(name, "$") || begins(name, ".L") || begins(name, "__pfx_");
}

bool is_code_type(char type) {
  return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

// BPF programs and trampolines share pages and come and go, so their extents cannot be told.
bool is_function(char type, std::string_view name, std::string_view module) {
  return is_code_type(type) && name != "_etext" && name != "_einittext" && module != "bpf" &&
         !begins(module, "__builtin__");
}

bool is_interrupt_runner(std::string_view name) {
  return name == "__do_softirq" || name == "handle_softirqs" || begins(name, "handle_irq_event");
}

uint64_t end_of_page(uint64_t address) {
  return (address | (kSmallestPageBytes - 1)) + 1;
}

void put_varint(uint32_t value, char*& out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
}

// 0 past the end.
uint32_t take_varint(std::string_view bytes, size_t& at) {
  uint32_t value = 0;
  for (int shift = 0; shift < 32 && at < bytes.size(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[at++]);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

std::string_view text_at(std::string_view texts, size_t position) {
  texts.remove_prefix(std::min(position, texts.size()));
  return texts.substr(0, texts.find('\0'));
}

template <typename Item>
std::string_view bytes_of(const std::vector<Item>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

template <typename Item>
std::span<const Item> items_in(std::string_view bytes) {
  return {reinterpret_cast<const Item*>(bytes.data()), bytes.size() / sizeof(Item)};
}

// A few symbols may really be at 0, such as the first of x86's per-CPU variables.
bool hides_addresses(std::string_view first_lines) {
  const auto is_at_zero = [](std::string_view line) {
    return os::parse_hex(os::take_word(line)).value_or(0) == 0;  // Linux 4.15 prints "(null)".
  };
  return !first_lines.empty() && std::ranges::all_of(base::split(first_lines, "\n"), is_at_zero);
}

}  // namespace

// Packs as it reads. The kernel's own symbols come sorted; a module's come together, in any order.
class KernelSymbols::Loader {
 public:
  struct Table {
    std::vector<Block> blocks;
    std::string packed;
    std::string words{'\0'};
    std::string modules{'\0'};
    std::vector<uint64_t> landmarks{0};
  };

  explicit Loader(Table& table) : table_(table) {}

  // Flattened, since the agent is compiled for size, and would not inline even a comparison.
  [[gnu::flatten]] void add_line(std::string_view line) {
    if (address_digits_ >= line.size() || line[address_digits_] != ' ')
      address_digits_ = line.find(' ');
    const size_t blank = address_digits_;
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
    const uint64_t start = address_in(line.substr(0, blank));
    if (start == 0) return;

    if (name == kAnchorName && module.empty()) table_.landmarks[0] = start;
    if (module != module_) {
      finish_module();
      module_ = module;
      ++module_number_;
      table_.modules.append(module).push_back('\0');
    }
    if (!is_function(type, name, module)) name = {};
    if (module.empty()) {
      add_in_order(start, name);
    } else {
      add_unsorted(start, name);
    }
    is_in_data_ = name_.empty();
  }

  [[gnu::noinline]] void finish_module() {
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

  [[gnu::noinline]] void add_unsorted(uint64_t start, std::string_view name) {
    keep_better(unsorted_[start], name);
  }

  // An empty name only marks the end of the function before it. The last function of a module is
  // only known to reach the end of its page: a BPF program, say, may lie before the module's data.
  void add_in_order(uint64_t start, std::string_view name) {
    if (start == start_) return keep_better(name_, name);
    const bool is_last_of_module = name.empty() && !module_.empty();
    const bool adjoins = !is_last_of_module && start - start_ <= kLongestFunctionBytes;
    pack(adjoins ? start : start_ + std::min(start - start_, end_of_page(start_) - start_));
    start_ = start;
    name_ = name;
  }

  void pack(uint64_t end) {
    if (name_.empty()) return;
    if (start_ != block_end_ || table_.blocks.back().functions == kBlockFunctions) {
      table_.blocks.push_back(
          {start_, static_cast<uint32_t>(table_.packed.size()), 0, module_number_});
      previous_ = {};
    }
    ++table_.blocks.back().functions;
    // Another module may lie in a page's room, and blocks must not interleave.
    block_end_ = end - start_ < kSmallestPageBytes ? end : 0;
    if (is_interrupt_runner(name_)) {
      for (const uint64_t bound : {start_, end}) table_.landmarks.push_back(bound);
    }
    std::array<char, kMostVarintBytes*(kMostWords + 3)> bytes;
    char* out = bytes.data();
    put_varint(end - start_, out);
    const NameWords words = split_name();
    size_t shared = 0;
    while (words[shared] != 0 && words[shared] == previous_[shared]) ++shared;
    put_varint(shared, out);
    for (size_t i = shared; words[i] != 0; ++i) put_varint(words[i], out);
    put_varint(0, out);
    table_.packed.append(bytes.data(), out - bytes.data());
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

  static bool is_stored_at(const char* stored, std::string_view word) {
    for (const char letter : word) {
      if (letter != *stored++) return false;
    }
    return *stored == '\0';
  }

  // A word that has lost its slot to another is just stored again.
  uint32_t position_of(std::string_view word, uint32_t& slot) {
    std::string& words = table_.words;
    if (!is_stored_at(words.c_str() + slot, word)) {
      slot = words.size();
      words.append(word).push_back('\0');
    }
    return slot;
  }

  Table& table_;
  size_t address_digits_ = 0;  // The same on every line.
  std::string module_;
  uint16_t module_number_ = 0;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(kWordSlots);
  std::map<uint64_t, std::string> unsorted_;
  uint64_t start_ = 0;  // Of the symbol whose end is not yet known,
  std::string name_;    // and its name.
  uint64_t block_end_ = 0;
  NameWords previous_{};
  bool is_in_data_ = false;
};

KernelSymbols::KernelSymbols(const Parts& parts, std::shared_ptr<const void> owner)
    : owner_(std::move(owner)), parts_(parts), blocks_(items_in<Block>(parts[kBlocks])) {
  for (size_t at = 0; at < parts[kModules].size(); at += modules_.back().size() + 1) {
    modules_.push_back(text_at(parts[kModules], at));
  }
  const std::span<const uint64_t> landmarks = items_in<uint64_t>(parts[kLandmarks]);
  if (landmarks.size() % 2 == 0) return;
  anchor_address_ = landmarks[0];
  interrupt_bounds_ = landmarks.subspan(1);
}

KernelSymbols::KernelSymbols(const std::string& kallsyms_path,
                             const std::function<void()>& meanwhile) {
  addresses_hidden_ = hides_addresses(first_lines_of(kallsyms_path));
  if (addresses_hidden_) return;
  const auto table = std::make_shared<Loader::Table>();
  Loader loader(*table);
  size_t lines = 0;
  os::for_each_line(kallsyms_path, [&](std::string_view line) {
    loader.add_line(line);
    if (++lines % kLinesBetweenCalls == 0 && meanwhile) meanwhile();
  });
  loader.finish_module();
  std::ranges::sort(table->blocks, {}, &Block::start);
  *this = {{bytes_of(table->blocks), table->packed, table->words, table->modules,
            bytes_of(table->landmarks)},
           table};
}

std::string KernelSymbols::first_lines_of(const std::string& kallsyms_path) {
  return os::read_start_of_file(kallsyms_path, kFirstLinesBytes);
}

std::optional<KernelSymbols::Symbol> KernelSymbols::find(uint64_t address) const {
  const auto next = std::ranges::upper_bound(blocks_, address, {}, &Block::start);
  if (next == blocks_.begin()) return std::nullopt;
  const Block block = next[-1];
  if (block.functions > kBlockFunctions || block.module >= modules_.size()) return std::nullopt;
  if (block.start > address) return std::nullopt;
  auto take = [this, at = size_t{block.position}]() mutable {
    return take_varint(parts_[kPacked], at);
  };
  NameWords words{};
  uint64_t start = block.start;
  for (size_t i = 0; i < block.functions; ++i) {
    uint64_t end = start + take();
    size_t count = take();
    while (count < words.size() && (words[count] = take()) != 0) ++count;
    if (count >= words.size()) break;
    if (next != blocks_.end() && next->start < end) end = std::min(next->start, end_of_page(start));
    if (address < end) {
      const size_t index = (next - 1 - blocks_.begin()) * kBlockFunctions + i;
      Symbol symbol{index, start, end - start, {}, modules_[block.module]};
      for (size_t word = 0; word < count; ++word)
        symbol.name += text_at(parts_[kWords], words[word]);
      return symbol;
    }
    if (end < start) break;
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
