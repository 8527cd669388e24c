#include "host/profiling/unwind/path_walker.h"

#include <bit>
#include <boost/unordered/unordered_flat_set.hpp>
#include <utility>

namespace flame::host::unwind {
namespace {

using Kind = Value::Kind;

constexpr size_t kMaxSteps = 40'000;
constexpr size_t kMaxWaitingPaths = 4096;
constexpr uint64_t kMaxTableEntries = 1024;

// A helper is walked once for each of its callers.
uint64_t place_of(const Path& path, uint64_t address) {
  return address ^ std::rotl(path.helper_return, 32);
}

class Walker {
 public:
  Walker(const Code& code, const CodeMap& map, const PathVisitor& visitor)
      : code_(code), map_(map), visitor_(visitor) {}

  void run(Path start) {
    now_.push_back(std::move(start));
    while (!done_ && !(now_.empty() && later_.empty())) {
      if (now_.empty()) now_.swap(later_);
      Path path = std::move(now_.back());
      now_.pop_back();
      while (step(path)) {
      }
    }
  }

 private:
  // Returns whether the path goes on.
  bool step(Path& path) {
    if (!visited_.insert(place_of(path, path.address)).second) return false;
    const Instruction instruction = code_.decode(path.address);
    done_ = ++steps_ > kMaxSteps ||
            (visitor_.at_instruction && visitor_.at_instruction(path, instruction));
    if (done_) return false;
    const uint64_t skip_to = path.address + instruction.may_skip_bytes;
    if (skip_to != path.address && std::exchange(path.committed_until, skip_to) != skip_to)
      queue(now_, path, skip_to);
    for (const Effect& effect : instruction.effects()) path.state.apply(effect);
    if (path.state.left_function()) return false;
    if (instruction.is_call() && !calls_helper(code_, instruction)) return call(path, instruction);
    path.address += instruction.bytes;
    return follow(path, instruction);
  }

  bool follow(Path& path, const Instruction& instruction) {
    switch (instruction.flow) {
      case Flow::kBranch:
        queue(now_, path, instruction.target);
        [[fallthrough]];
      case Flow::kNext:
      case Flow::kPadding:
        return !map_.is_known_end(path.address);
      case Flow::kJump:
        if (map_.starts_function(instruction.target) && path.helper_return == 0)
          return tail_call(path);
        path.address = instruction.target;
        return true;
      case Flow::kCall:
        path.enter_helper({code_.architecture.link, path.address});
        [[fallthrough]];
      case Flow::kHelperCall:
        path.helper_return = std::exchange(path.address, instruction.target);
        return true;
      case Flow::kIndirectJump:
        return jump_through(path, path.state[instruction.target_register]);
      case Flow::kReturn:
        return return_through(path, instruction.target_register);
      case Flow::kSystemCall:
        return system_call_returns(path) && !map_.starts_function(path.address) &&
               !map_.is_known_end(path.address);
      case Flow::kIndirectCall:
      case Flow::kStop:
        break;
    }
    return false;
  }

  bool call(Path& path, const Instruction& instruction) {
    if (visitor_.at_call) {
      done_ = visitor_.at_call(path);
      return false;
    }
    path.address += instruction.bytes;
    if (!map_.returns(instruction, path.address)) return false;
    path.state.return_from_call();
    ++path.assumptions;
    queue(later_, path, path.address);
    return false;
  }

  bool return_through(Path& path, arch::Register reg) {
    const Value target = path.state[reg];
    if (path.helper_return != 0 && target == Value::constant(path.helper_return)) {
      path.address = std::exchange(path.helper_return, 0);
      if (reg == code_.architecture.link) path.state.lose_link();
      return true;
    }
    const bool is_computed = target.kind == Kind::kTableTarget || target.kind == Kind::kTableSlot;
    return is_computed ? jump_through(path, target) : leave(path, target);
  }

  bool system_call_returns(const Path& path) const {
    const Value& number = path.state[code_.architecture.system_call_number];
    return number.kind != Kind::kConstant ||
           !code_.architecture.final_system_calls.has(number.number);
  }

  bool leave(const Path& path, const Value& return_address) {
    done_ = visitor_.at_exit && visitor_.at_exit(path, return_address);
    return false;
  }
  bool tail_call(Path& path) {
    path.state.pop_return_address();
    return leave(path, path.state[code_.architecture.link]);
  }

  bool jump_through(Path& path, const Value& target) {
    if (target.kind == Kind::kConstant) {
      path.address = code_.architecture.code_at(target.number);
      return true;
    }
    if (target.kind == Kind::kGlobal) return tail_call(path);
    // Unless the link register was reloaded, in which case it held some other pointer.
    if (target == Value::initial(code_.architecture.link)) {
      const bool is_reloaded = path.state[code_.architecture.link].kind == Kind::kLoaded;
      return is_reloaded ? tail_call(path) : leave(path, target);
    }
    if (target.kind == Kind::kTableEntry || target.kind == Kind::kTableTarget)
      queue_cases(path, target);
    if (target.kind == Kind::kTableSlot && code_.architecture.has_thumb)
      queue_branch_table(path, target.number);
    if (visitor_.at_unknown_jump) visitor_.at_unknown_jump(path);
    return false;
  }

  void queue_cases(Path& path, const Value& table) {
    const AddressRange function = map_.between_starts(path.address - 1);
    // A computed goto has no range check, but its table holds whole addresses.
    const uint64_t unchecked = table.kind == Kind::kTableEntry ? kMaxTableEntries : 1;
    const uint64_t last = std::min(path.state.range_limit().value_or(unchecked), kMaxTableEntries);
    const Bytes entries = code_.bytes_at(table.number);
    const size_t size = table.entry_bytes;
    ++path.assumptions;
    for (uint64_t i = 0; i <= last && (i + 1) * size <= entries.size() && ++steps_ <= kMaxSteps;
         ++i) {
      uint64_t target = read_integer(entries.subspan(i * size), size);
      if (table.entry_is_signed) target = sign_extend(target, 8 * size);
      if (table.kind == Kind::kTableTarget)
        target = table.number + table.anchor + (target << table.shift);
      target = code_.architecture.code_at(target);
      if (!function.contains(target) || target % code_.architecture.instruction_alignment != 0)
        break;
      if (visitor_.at_case) visitor_.at_case(target);
      queue(later_, path, target);
    }
  }

  // "addls pc, pc, r0, lsl #2", a jump to the default, then a jump for each case.
  void queue_branch_table(Path& path, uint64_t table) {
    if (table != path.address + 4) return;
    const uint64_t last = std::min(path.state.range_limit().value_or(0), kMaxTableEntries);
    ++path.assumptions;
    for (uint64_t i = 0; i <= last && ++steps_ <= kMaxSteps; ++i)
      queue(later_, path, table + 4 * i);
  }

  void queue(std::vector<Path>& paths, const Path& path, uint64_t address) {
    if (paths.size() == kMaxWaitingPaths || visited_.contains(place_of(path, address))) return;
    paths.push_back({address, path.state, path.assumptions, 0, path.helper_return});
  }

  const Code& code_;
  const CodeMap& map_;
  const PathVisitor& visitor_;
  std::vector<Path> now_;
  std::vector<Path> later_;  // With one more assumption.
  boost::unordered_flat_set<uint64_t> visited_;
  size_t steps_ = 0;
  bool done_ = false;
};

}  // namespace

void walk_paths(const Code& code, const CodeMap& map, Path start, const PathVisitor& visitor) {
  Walker(code, map, visitor).run(std::move(start));
}

}  // namespace flame::host::unwind
