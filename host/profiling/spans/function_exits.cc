#include "host/profiling/spans/function_exits.h"

#include <algorithm>
#include <map>
#include <set>

namespace flame::host::spans {
namespace {

using unwind::Effect;
using unwind::Flow;
using unwind::Instruction;
using Listing = std::map<uint64_t, Instruction>;

// A function that many others jump to would cost each of them a trap, so the search stays near.
constexpr size_t kMostFunctionsFollowed = 16;
constexpr int kMostInstructionsOfSwitch = 12;
constexpr uint64_t kLongestUnnamedBytes = 4096;

bool goes_to_target(const Instruction& instruction) {
  return instruction.flow == Flow::kJump || instruction.flow == Flow::kBranch;
}

// Where instructions vary in length, what follows an unknown one is unknown too.
bool is_undecoded(const unwind::Architecture& architecture, const Instruction& instruction,
                  uint8_t first_byte) {
  constexpr uint8_t kInt3 = 0xcc;
  constexpr uint8_t kHlt = 0xf4;
  if (architecture.instruction_alignment > 1 || instruction.flow != Flow::kStop) return false;
  return first_byte == 0 || (instruction.bytes == 1 && first_byte != kInt3 && first_byte != kHlt);
}

std::optional<Listing> list_function(const unwind::Architecture& architecture,
                                     const FunctionCode& function) {
  Listing listing;
  std::set<uint64_t> data;
  for (uint64_t at = 0; at < function.bytes.size();) {
    if (data.contains(at)) {
      at += architecture.instruction_alignment;
      continue;
    }
    const Instruction next = architecture.decode(function.bytes.subspan(at), function.address + at);
    if (is_undecoded(architecture, next, function.bytes[at]) ||
        next.bytes > function.bytes.size() - at) {
      return std::nullopt;
    }
    for (uint64_t byte = 0; byte < next.data_bytes; ++byte)
      data.insert(at + next.data_offset + byte);
    listing[function.address + at] = next;
    at += next.bytes;
  }
  for (const auto& [address, instruction] : listing) {
    const bool is_within = instruction.target - function.address < function.bytes.size();
    if (goes_to_target(instruction) && is_within && !listing.contains(instruction.target)) {
      return std::nullopt;
    }
  }
  return listing;
}

int64_t stack_change(const unwind::Architecture& architecture, const Instruction& instruction) {
  int64_t bytes = 0;
  for (const Effect& effect : instruction.effects()) {
    if (effect.op == Effect::Op::kAdd && effect.reg == architecture.sp &&
        effect.base == effect.reg) {
      bytes += effect.immediate;
    }
  }
  return bytes;
}

// A jump just after a range check, in a frame that is still there. It would trap for nothing.
bool is_switch(const unwind::Architecture& architecture, const Listing& listing,
               Listing::const_iterator jump) {
  const bool has_frame = std::any_of(listing.begin(), jump, [&](const auto& entry) {
    return stack_change(architecture, entry.second) < 0;
  });
  for (int back = 0; has_frame && back < kMostInstructionsOfSwitch && jump != listing.begin();
       ++back) {
    const Instruction& before = (--jump)->second;
    const auto effects = before.effects();
    if (std::ranges::count(effects, architecture.sp, &Effect::reg) > 0) return false;
    if (std::ranges::count(effects, Effect::Op::kRangeCheck, &Effect::op) > 0) return true;
  }
  return false;
}

class ExitSearch {
 public:
  ExitSearch(const unwind::Architecture& architecture, const FindFunction& find_function,
             uint64_t entry)
      : architecture_(architecture), find_function_(find_function), entry_(entry) {}

  // Returns whether the function's exits are among those found, and `target` is an instruction.
  bool follow(const FunctionCode& function, uint64_t target) {
    if (const auto known = listings_.find(function.address); known != listings_.end()) {
      return known->second.contains(target);
    }
    if (listings_.size() == kMostFunctionsFollowed) return false;
    std::optional<Listing> listing = list_function(architecture_, function);
    if (!listing || !listing->contains(target)) return false;
    const Listing& kept = listings_[function.address] = std::move(*listing);
    for (auto at = kept.begin(); at != kept.end(); ++at) inspect(function, kept, at);
    return true;
  }

  Exits found;

 private:
  void inspect(const FunctionCode& function, const Listing& listing, Listing::const_iterator at) {
    const auto& [address, instruction] = *at;
    if (instruction.flow == Flow::kReturn) {
      const bool pops_link = architecture_.has_link_register();
      const int64_t popped = pops_link ? stack_change(architecture_, instruction) : 0;
      found.exits.push_back({address, true, static_cast<uint32_t>(std::max<int64_t>(popped, 0))});
    } else if (instruction.flow == Flow::kIndirectJump) {
      if (!is_switch(architecture_, listing, at)) found.exits.push_back({address});
    } else if (goes_to_target(instruction)) {
      found.loops_to_entry |= instruction.target == entry_;
      if (instruction.target - function.address < function.bytes.size()) return;
      const std::optional<FunctionCode> other = find_function_(instruction.target);
      if (!other || !follow(*other, instruction.target)) found.exits.push_back({address});
    }
  }

  const unwind::Architecture& architecture_;
  const FindFunction& find_function_;
  uint64_t entry_;
  std::map<uint64_t, Listing> listings_;
};

}  // namespace

std::optional<Exits> find_exits(const unwind::Architecture& architecture,
                                const FunctionCode& function, const FindFunction& find_function) {
  ExitSearch search(architecture, find_function, function.address);
  if (!search.follow(function, function.address)) return std::nullopt;
  return std::move(search.found);
}

std::optional<FunctionCode> find_extent(const unwind::Architecture& architecture,
                                        const FunctionCode& code) {
  // There, a call that never returns may be followed by constants.
  if (architecture.has_thumb) return std::nullopt;
  const uint64_t most_bytes = std::min<uint64_t>(code.bytes.size(), kLongestUnnamedBytes);
  uint64_t reach = 0;
  bool has_return = false;
  for (uint64_t at = 0; at < most_bytes;) {
    const Instruction next = architecture.decode(code.bytes.subspan(at), code.address + at);
    at += next.bytes;
    has_return |= next.flow == Flow::kReturn;
    if (next.flow == Flow::kBranch && next.target - code.address < most_bytes) {
      reach = std::max(reach, next.target - code.address);
    }
    const bool goes_on = next.flow != Flow::kReturn && next.flow != Flow::kJump &&
                         next.flow != Flow::kIndirectJump && next.flow != Flow::kStop;
    if (goes_on || at <= reach) continue;
    if (!has_return || at > most_bytes) break;
    return FunctionCode{code.address, code.bytes.first(at)};
  }
  return std::nullopt;
}

}  // namespace flame::host::spans
