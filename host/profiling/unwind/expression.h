#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/profiling/unwind/registers.h"

namespace flame::host::unwind {

struct ExpressionStep {
  uint8_t opcode = 0;  // DW_OP_*
  uint64_t operand = 0;
  uint64_t second_operand = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes its implicit 0 for a pointer.
  auto operator<=>(const ExpressionStep&) const = default;
};
using Expression = std::vector<ExpressionStep>;

// The number by which an expression reads the bytes of a vector register. It is kVectorBytes.
inline constexpr uint64_t kVectorLengthRegister = kRegisterCount + 1;

// Nothing if it needs what the sample lacks, or if it branches, which no compiler's CFI does.
std::optional<uint64_t> evaluate(const Expression& expression, const Registers& registers,
                                 const StackCopy& stack, std::optional<uint64_t> cfa);

}  // namespace flame::host::unwind
