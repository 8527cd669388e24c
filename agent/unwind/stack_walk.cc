#include "agent/unwind/stack_walk.h"

#include <algorithm>

namespace flame::agent::unwind {
namespace {

// Each costs a reading of the table, and real stacks have one or two.
constexpr int kMaxExpressionSteps = 64;

Registers sampled_registers(const wire::Sample& sample) {
  Registers registers;
  const std::string& bytes = sample.registers();
  size_t at = 0;
  for (size_t bit = 0; bit < arch::kNative.perf_registers.size() && at + 8 <= bytes.size(); ++bit) {
    if ((sample.register_mask() >> bit & 1) == 0) continue;
    Word value = 0;
    std::memcpy(&value, &bytes[at], sizeof value);
    at += 8;
    const arch::Register reg = arch::kNative.perf_registers[bit];
    if (reg != arch::kRegNone) registers.set(own_number(reg), value);
  }
  return registers;
}

std::vector<StackCopy> outer_pieces(const wire::Sample& sample) {
  std::vector<StackCopy> pieces;
  for (const wire::StackPiece& piece : sample.outer_stack()) {
    pieces.push_back({static_cast<Word>(piece.address()), piece.data()});
  }
  return pieces;
}

class StackWalk {
 public:
  StackWalk(const wire::Sample& sample, std::span<const MappedCode> code, FrameRules& rules,
            wire::BoardStack& stack)
      : registers_(sampled_registers(sample)),
        outer_(outer_pieces(sample)),
        copy_{registers_.values[kSp], sample.stack(), outer_},
        floor_(copy_.start),
        code_(code),
        mask_(arch::kNative.return_address_mask(code.empty() ? 0 : code.back().end)),
        vector_bytes_(sample.vector_bytes()),
        rules_(rules),
        stack_(stack) {}

  wire::BoardEnd run(bool is_foreign) {
    if (!registers_.has(kPc)) return wire::BoardEnd::kNoRegisters;
    if (is_foreign || !locate(registers_.values[kPc] & mask_, false)) {
      stack_.frames.push_back(wire::board_frame(registers_.values[kPc], false));
      return is_foreign ? wire::BoardEnd::kOtherArch : wire::BoardEnd::kNoFile;
    }
    while (true) {
      const FrameRule& rule = rules_.at(place_);
      const bool is_signal = rule.kind == FrameRule::Kind::kSignal;
      stack_.frames.push_back(wire::board_frame(pc_, place_.is_return && !is_signal));
      const Word sp = registers_.values[kSp];
      if (const std::optional<wire::BoardEnd> end = step(rule)) return *end;
      if (stack_.frames.size() == wire::BoardStack::kMaxFrames) return wire::BoardEnd::kTooDeep;
      if (!registers_.has(kPc) || !registers_.has(kSp)) return failure(kPc);
      if (is_signal) floor_ = registers_.values[kSp];
      // A caller's frame lies above, and only a function that has made no call may have none.
      const Word pc = registers_.values[kPc] & mask_;
      const bool rises = registers_.values[kSp] > sp || (registers_.values[kSp] == sp && pc != pc_);
      if ((!rises && !is_signal) || !locate(pc, !is_signal)) return wire::BoardEnd::kBadTable;
    }
  }

 private:
  bool locate(Word pc, bool is_return) {
    const uint64_t inside = pc - (is_return ? 1 : 0);
    if (region_ == nullptr || inside < region_->start || inside >= region_->end) {
      const auto next = std::ranges::upper_bound(code_, inside, {}, &MappedCode::start);
      if (next == code_.begin() || inside >= (next - 1)->end) return false;
      region_ = &*(next - 1);
    }
    pc_ = pc;
    place_ = {pc - region_->start + region_->file_offset, region_->binary, is_return};
    return true;
  }

  wire::BoardEnd failure(unsigned missing) const {
    return (beyond_copy_ >> missing & 1) != 0 ? wire::BoardEnd::kCopyCameShort
                                              : wire::BoardEnd::kBadTable;
  }

  std::optional<wire::BoardEnd> step(const FrameRule& rule) {
    switch (rule.kind) {
      case FrameRule::Kind::kCallSite:
        if (!place_.is_return && !assume_call_site(rule)) return wire::BoardEnd::kNoTable;
        [[fallthrough]];
      case FrameRule::Kind::kCall:
      case FrameRule::Kind::kSignal:
        return apply(rule);
      case FrameRule::Kind::kExpression:
        return evaluate();
      case FrameRule::Kind::kRoot:
        return wire::BoardEnd::kRoot;
      case FrameRule::Kind::kNoTable:
        return wire::BoardEnd::kNoTable;
      case FrameRule::Kind::kNoFile:
        return wire::BoardEnd::kNoFile;
      case FrameRule::Kind::kBadTable:
        break;
    }
    return wire::BoardEnd::kBadTable;
  }

  bool assume_call_site(const FrameRule& rule) {
    if (stack_.frames.size() > 1 || rule.cfa_offset < 0) return false;
    stack_.assumption = rule.cfa_register == kSp
                            ? wire::BoardStack::kAssumesFrameBytes + rule.cfa_offset
                            : wire::BoardStack::kAssumesFramePointer;
    return true;
  }

  std::optional<wire::BoardEnd> apply(const FrameRule& rule) {
    if (!registers_.has(rule.cfa_register)) return failure(rule.cfa_register);
    const Word cfa = registers_.values[rule.cfa_register] + rule.cfa_offset;
    const std::span restores(rule.restores.data(), rule.count);
    size_t done = 0;
    if (restores[0].source == FrameRule::Source::kRegister) done = move_registers(restores);
    if (ends_fiber(restores.first(done))) return wire::BoardEnd::kRoot;
    registers_.set(kSp, cfa);
    for (const FrameRule::Restore& restore : restores.subspan(done)) {
      const Word slot = cfa + restore.operand;
      const uint64_t bit = uint64_t{1} << restore.target;
      if (restore.source == FrameRule::Source::kLost) {
        registers_.known &= ~bit;
      } else if (copy_.read(slot, registers_.values[restore.target])) {
        registers_.known |= bit;
      } else if (slot >= floor_ || restore.target == kPc) {
        // Below the stack pointer is what an epilogue has popped: the register has it already.
        registers_.known &= ~bit;
        if (slot >= floor_) beyond_copy_ |= bit;
      }
    }
    return std::nullopt;
  }

  // RISC-V's makecontext has a zeroed register stand for the return address.
  bool ends_fiber(std::span<const FrameRule::Restore> moves) const {
    return !moves.empty() && moves.back().target == kPc &&
           moves.back().operand != arch::kNative.link && registers_.has(kPc) &&
           registers_.values[kPc] == 0;
  }

  size_t move_registers(std::span<const FrameRule::Restore> restores) {
    const Registers before = registers_;
    size_t count = 0;
    for (const FrameRule::Restore& restore : restores) {
      if (restore.source != FrameRule::Source::kRegister) break;
      registers_.set(restore.target, before.values[restore.operand]);
      if (!before.has(restore.operand)) registers_.forget(restore.target);
      ++count;
    }
    return count;
  }

  std::optional<wire::BoardEnd> evaluate() {
    if (++expression_steps_ > kMaxExpressionSteps) return wire::BoardEnd::kBadTable;
    const auto read = [this](Word address, Word& value) {
      if (copy_.read(address, value)) return true;
      if (address >= floor_) beyond_copy_ |= uint64_t{1} << kPc;
      return false;
    };
    registers_.values[kPc] = pc_;
    const LibunwindStepper::Result result = rules_.step(place_, read, registers_, vector_bytes_);
    if (result == LibunwindStepper::Result::kCaller) return std::nullopt;
    return result == LibunwindStepper::Result::kRoot ? wire::BoardEnd::kRoot : failure(kPc);
  }

  Registers registers_;
  std::vector<StackCopy> outer_;
  StackCopy copy_;
  Word floor_;  // The stack pointer where the thread was last interrupted.
  std::span<const MappedCode> code_;
  Word mask_;
  uint32_t vector_bytes_;
  FrameRules& rules_;
  wire::BoardStack& stack_;
  // Of the frame in hand.
  Word pc_ = 0;
  CodePlace place_;
  const MappedCode* region_ = nullptr;
  uint64_t beyond_copy_ = 0;  // Registers that were lost for want of stack.
  int expression_steps_ = 0;
};

}  // namespace

void walk_stack(const wire::Sample& sample, std::span<const MappedCode> code, FrameRules& rules,
                wire::BoardStack& stack) {
  stack.frames.clear();
  stack.assumption = 0;
  stack.end =
      StackWalk(sample, code, rules, stack).run(sample.is_32_bit() != arch::kNative.is_32_bit());
}

}  // namespace flame::agent::unwind
