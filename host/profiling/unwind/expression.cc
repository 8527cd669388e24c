#include "host/profiling/unwind/expression.h"

#include <dwarf.h>

#include "host/profiling/unwind/vector_length.h"

namespace flame::host::unwind {
namespace {

using Result = std::optional<uint64_t>;

Result combine(uint8_t opcode, uint64_t left, uint64_t right) {
  const auto order = static_cast<int64_t>(left) <=> static_cast<int64_t>(right);
  switch (opcode) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_div:
      if (static_cast<int64_t>(right) <= 0) return std::nullopt;
      return static_cast<int64_t>(left) / static_cast<int64_t>(right);
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_xor:
      return left ^ right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_eq:
      return left == right;
    case DW_OP_ne:
      return left != right;
    case DW_OP_lt:
      return std::is_lt(order);
    case DW_OP_le:
      return std::is_lteq(order);
    case DW_OP_gt:
      return std::is_gt(order);
    case DW_OP_ge:
      return std::is_gteq(order);
    default:
      return std::nullopt;
  }
}

Result plus(Result value, uint64_t offset) {
  return value ? Result(*value + offset) : std::nullopt;
}

class Evaluator {
 public:
  Evaluator(const Registers& registers, const StackCopy& stack, Result cfa)
      : registers_(registers), stack_(stack), cfa_(cfa) {}

  Result run(const Expression& expression) {
    for (const ExpressionStep& step : expression) {
      if (step.opcode == DW_OP_drop) {
        pop();
        continue;
      }
      const Result value = result_of(step);
      if (!value || depth_ == values_.size()) return std::nullopt;
      values_[depth_++] = *value;
    }
    return pop();
  }

 private:
  Result pop() { return depth_ > 0 ? Result(values_[--depth_]) : std::nullopt; }
  Result peek(uint64_t down) const {
    return down < depth_ ? Result(values_[depth_ - 1 - down]) : std::nullopt;
  }
  Result read_register(uint64_t reg) const {
    if (reg == kVectorLengthRegister) return kVectorBytes;
    return reg < kRegisterCount ? registers_.get(reg) : std::nullopt;
  }

  Result result_of(const ExpressionStep& step) {
    const uint8_t opcode = step.opcode;
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) return opcode - DW_OP_lit0;
    if (opcode >= DW_OP_const1u && opcode <= DW_OP_consts) return step.operand;
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
      return plus(read_register(opcode - DW_OP_breg0), step.operand);
    }
    switch (opcode) {
      case DW_OP_bregx:
        return plus(read_register(step.operand), step.second_operand);
      case DW_OP_call_frame_cfa:
        return cfa_;
      case DW_OP_plus_uconst:
        return plus(pop(), step.operand);
      case DW_OP_dup:
        return peek(0);
      case DW_OP_over:
        return peek(1);
      case DW_OP_pick:
        return peek(step.operand);
      case DW_OP_deref: {
        const Result address = pop();
        return address ? stack_.read(*address) : std::nullopt;
      }
      default: {
        const Result right = pop();
        const Result left = pop();
        return left && right ? combine(opcode, *left, *right) : std::nullopt;
      }
    }
  }

  const Registers& registers_;
  const StackCopy& stack_;
  Result cfa_;
  std::array<uint64_t, 16> values_{};
  size_t depth_ = 0;
};

}  // namespace

std::optional<uint64_t> evaluate(const Expression& expression, const Registers& registers,
                                 const StackCopy& stack, std::optional<uint64_t> cfa) {
  return Evaluator(registers, stack, cfa).run(expression);
}

}  // namespace flame::host::unwind
