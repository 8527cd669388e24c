#include "agent/unwind/frame_rules.h"

#include <algorithm>

#include "common/base/error.h"

namespace flame::agent::unwind {
namespace {

using Kind = FrameRule::Kind;
using Source = FrameRule::Source;

constexpr int kSlotBits = 15;
constexpr size_t kMaxUsedSlots = 3 << (kSlotBits - 2);
constexpr size_t kMaxDistinctRules = 2048;
constexpr size_t kMaxTableBytes = 1 << 20;
constexpr int kBlockCountBits = 7;
constexpr size_t kBlockBytes = 2048;
// A key is a binary's id above an offset in it.
constexpr int kOffsetBits = 36;

size_t hash_of(uint64_t key, int bits) {
  return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

// To learn a rule, libunwind steps from a synthetic frame in which each value tells where it is
// from: registers lie far apart, and a word of memory holds its own address with the top bit set.
constexpr int kRegisterShift = sizeof(Word) == 8 ? 40 : 26;
constexpr Word kFromMemory = Word{1} << (8 * sizeof(Word) - 1);
// aarch64 saves registers at the bottom of a frame, below its buffers.
constexpr intptr_t kFurthestSlot = 16 << 20;

constexpr Word synthetic(unsigned number) {
  return Word{number + 1} << kRegisterShift;
}

Word nearest_register(Word value) {
  return ((value + synthetic(0) / 2) >> kRegisterShift) - 1;
}

FrameRule rule_from(const Registers& caller, Kind kind) {
  const Word cfa = caller.values[kSp];
  const Word base = nearest_register(cfa);
  const auto offset = static_cast<intptr_t>(cfa - synthetic(base));
  if (base >= kPc || offset != static_cast<int32_t>(offset)) return {.kind = Kind::kBadTable};
  FrameRule rule{static_cast<int32_t>(offset), kind, static_cast<uint8_t>(base)};
  for (const Source wanted : {Source::kRegister, Source::kStack, Source::kLost}) {
    for (unsigned number = 0; number <= kPc; ++number) {
      const Word value = caller.values[number];
      if (number == kSp || (caller.has(number) && number != kPc && value == synthetic(number)))
        continue;
      const auto slot = static_cast<intptr_t>((value ^ kFromMemory) - cfa);
      const Word other = nearest_register(value);
      Source source = Source::kLost;
      if (caller.has(number) && slot > -kFurthestSlot && slot < kFurthestSlot)
        source = Source::kStack;
      if (caller.has(number) && other < kPc && value == synthetic(other))
        source = Source::kRegister;
      const int operand = static_cast<int>(source == Source::kStack ? slot : other);
      if (source == wanted) rule.add(number, source, source == Source::kLost ? 0 : operand);
    }
  }
  return rule;
}

}  // namespace

FrameRules::FrameRules(ReadBinary read)
    : read_(std::move(read)), slots_(1 << kSlotBits), blocks_(1 << kBlockCountBits) {}

std::string FrameRules::read(uint32_t binary, uint64_t offset, size_t bytes) {
  std::string result;
  while (result.size() < bytes && offset >> kOffsetBits == 0 && !read_failed_) {
    const uint64_t start = offset - offset % kBlockBytes;
    const uint64_t key = uint64_t{binary} << kOffsetBits | start;
    Block& block = blocks_[hash_of(key, kBlockCountBits)];
    try {
      if (block.key != key) block = {key, read_(binary, start, kBlockBytes)};
    } catch (const base::Error&) {
      read_failed_ = true;
    }
    if (read_failed_ || offset - start >= block.bytes.size()) break;
    result.append(block.bytes, offset - start, bytes - result.size());
    offset = start + kBlockBytes;
  }
  return result;
}

UnwindTables& FrameRules::tables_of(uint32_t binary) {
  if (const auto known = tables_.find(binary); known != tables_.end()) return known->second;
  size_t bytes = 0;
  size_t largest_bytes = 0;
  for (const auto& [id, tables] : tables_) {
    bytes += tables.memory_bytes();
    largest_bytes = std::max(largest_bytes, tables.memory_bytes());
  }
  // One large static program would fill it alone, and be indexed again after every other file.
  if (bytes - largest_bytes > kMaxTableBytes) tables_.clear();
  const auto read_this = [this, binary](uint64_t offset, size_t count) {
    return read(binary, offset, count);
  };
  return tables_.try_emplace(binary, read_this).first->second;
}

// Trampolines have no tables, or wrong ones, and libunwind misses those that are not aligned.
std::optional<FrameRule> FrameRules::signal_rule(const CodePlace& place) {
  for (const arch::SignalTrampoline& trampoline : arch::kNative.signal_trampolines) {
    const auto starts = [&](uint64_t bytes_back) {
      return trampoline.matches(
          read(place.binary, place.file_offset - bytes_back, trampoline.bytes()));
    };
    if (!starts(0) && (place.is_return || !starts(trampoline.load.size()))) continue;
    FrameRule rule{.kind = Kind::kSignal};
    int offset = trampoline.context_offset;
    for (const arch::Register reg : arch::kNative.signal_context) {
      rule.add(own_number(reg), Source::kStack, offset);
      offset += sizeof(Word);
    }
    return rule;
  }
  return std::nullopt;
}

FrameRule FrameRules::ask_libunwind(const FrameEntry* entry, std::string_view exception_entry,
                                    uint64_t address) {
  Registers registers;
  for (unsigned number = 0; number <= kPc; ++number) registers.set(number, synthetic(number));
  const auto read_synthetic = [](Word slot, Word& value) {
    value = slot | kFromMemory;
    return slot < kFromMemory;
  };
  const auto result =
      entry ? libunwind_.step(*entry, address, read_synthetic, registers)
            : libunwind_.step_by_exception_entry(exception_entry, read_synthetic, registers);
  if (result == LibunwindStepper::Result::kRoot) return {.kind = Kind::kRoot};
  if (result == LibunwindStepper::Result::kFailed) return {.kind = Kind::kBadTable};
  return rule_from(registers, entry ? Kind::kCall : Kind::kCallSite);
}

FrameRule FrameRules::compute_rule(const CodePlace& place) {
  UnwindTables& tables = tables_of(place.binary);
  const auto address = tables.link_address(place.file_offset - (place.is_return ? 1 : 0));
  if (!address) return {};
  std::optional<FrameEntry> entry = tables.frame_entry(*address);
  if (place.is_return || !entry || entry->is_signal) {
    if (const std::optional<FrameRule> rule = signal_rule(place)) return *rule;
  }
  if (entry) {
    if (entry->is_signal || !make_safe(*entry)) return {.kind = Kind::kBadTable};
    if (entry->has_expressions) return {.kind = Kind::kExpression};
    return ask_libunwind(&*entry, {}, *address);
  }
  if (!place.is_return && tables.is_in_plt_stub(*address)) {
    FrameRule rule{.kind = Kind::kCall};
    rule.add(kPc, Source::kRegister, arch::kNative.link);
    rule.add(arch::kNative.link, Source::kLost, 0);
    return rule;
  }
  if (!arch::kNative.has_exception_index) return {};
  const std::string exception_entry = tables.exception_entry(*address);
  return exception_entry.empty() ? FrameRule{} : ask_libunwind(nullptr, exception_entry, *address);
}

FrameRules::Slot& FrameRules::slot_of(uint64_t key) {
  for (size_t at = hash_of(key, kSlotBits);; ++at) {
    Slot& slot = slots_[at % (1 << kSlotBits)];
    if (slot.key == key || slot.rule == nullptr) return slot;
  }
}

const FrameRule& FrameRules::add_to_cache(uint64_t key, const FrameRule& rule) {
  if (used_slots_ == kMaxUsedSlots || distinct_rules_.size() == kMaxDistinctRules) {
    std::ranges::fill(slots_, Slot{});
    distinct_rules_.clear();
    used_slots_ = 0;
  }
  static_assert(std::has_unique_object_representations_v<FrameRule>);
  auto copy = std::make_unique<FrameRule>(rule);
  const std::string_view bytes(reinterpret_cast<const char*>(copy.get()), sizeof rule);
  const FrameRule& shared = *distinct_rules_.try_emplace(bytes, std::move(copy)).first->second;
  slot_of(key) = {key, &shared};
  ++used_slots_;
  return shared;
}

const FrameRule& FrameRules::at(const CodePlace& place) {
  static constexpr FrameRule kWithoutFile{.kind = Kind::kNoFile};
  if (place.binary == 0 || place.file_offset >> kOffsetBits != 0) return kWithoutFile;
  const uint64_t key =
      (uint64_t{place.binary} << kOffsetBits | place.file_offset) << 1 | (place.is_return ? 1 : 0);
  if (const FrameRule* known = slot_of(key).rule) return *known;
  read_failed_ = false;
  const FrameRule rule = compute_rule(place);
  if (read_failed_) tables_.erase(place.binary);  // They may be half read.
  return add_to_cache(key, read_failed_ ? kWithoutFile : rule);
}

LibunwindStepper::Result FrameRules::step(const CodePlace& place,
                                          const LibunwindStepper::ReadStack& read,
                                          Registers& registers, uint32_t vector_bytes) {
  read_failed_ = false;
  UnwindTables& tables = tables_of(place.binary);
  const auto address = tables.link_address(place.file_offset - (place.is_return ? 1 : 0));
  std::optional<FrameEntry> entry = address ? tables.frame_entry(*address) : std::nullopt;
  if (!entry || !make_safe(*entry, vector_bytes) ||
      (entry->needs_vector_length && vector_bytes == 0))
    return LibunwindStepper::Result::kFailed;
  return libunwind_.step(*entry, *address, read, registers);
}

}  // namespace flame::agent::unwind
