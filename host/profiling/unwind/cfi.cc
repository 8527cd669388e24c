#include "host/profiling/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <utility>

namespace flame::host::unwind {
namespace {

using Place = SavedRegister::Place;
using Operations = std::span<const Dwarf_Op>;

Expression to_expression(const Architecture& architecture, Operations operations) {
  Expression expression;
  for (const Dwarf_Op& operation : operations) {
    // The x86-64 PLT's rule reads the pc through the return address's column.
    if (architecture.call_pushes_bytes != 0 && operation.atom == DW_OP_breg0 + architecture.link) {
      expression.push_back({DW_OP_bregx, kPc, operation.number});
    } else {
      expression.push_back({operation.atom, operation.number, operation.number2});
    }
  }
  return expression;
}

// libdw gives every register's rule as a location description.
SavedRegister to_saved(const Architecture& architecture, arch::Register reg, Operations location,
                       Rule& rule) {
  const Dwarf_Op& last = location.back();
  if (location.front().atom == DW_OP_call_frame_cfa) {
    if (location.size() == 1) return {reg, Place::kStack, 0};
    if (location.size() == 2 && last.atom == DW_OP_plus_uconst) {
      return {reg, Place::kStack, static_cast<int32_t>(last.number)};
    }
  }
  if (last.atom == DW_OP_regx) {
    if (last.number >= kPc) return {reg, Place::kLost};
    return {reg, Place::kRegister, static_cast<int32_t>(last.number)};
  }
  Expression expression = to_expression(architecture, location);
  if (last.atom == DW_OP_stack_value) {
    expression.pop_back();
  } else {
    expression.push_back({DW_OP_deref});
  }
  rule.expressions.push_back(std::move(expression));
  return {reg, Place::kExpression, static_cast<int32_t>(rule.expressions.size() - 1)};
}

bool read_cfa(const Architecture& architecture, Dwarf_Frame* frame, Rule& rule) {
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0) return false;
  if (count == 1 && operations->atom == DW_OP_bregx && operations->number < kPc) {
    rule.cfa_register = operations->number;
    rule.cfa_offset = static_cast<int64_t>(operations->number2);
  } else {
    rule.cfa_is_expression = true;
    rule.expressions.push_back(to_expression(architecture, {operations, count}));
  }
  return true;
}

std::optional<Rule> to_rule(const Architecture& architecture, Dwarf_Frame* frame) {
  bool is_signal = false;
  const int column = dwarf_frame_info(frame, nullptr, nullptr, &is_signal);
  if (column < 0 || column >= kPc) return std::nullopt;
  Rule rule{.kind = is_signal ? Rule::Kind::kSignal : Rule::Kind::kCall,
            .return_register = static_cast<arch::Register>(column)};
  if (!read_cfa(architecture, frame, rule)) return std::nullopt;

  const arch::RegisterSet wanted =
      architecture.callee_saved | arch::set_of(architecture.link) | arch::set_of(column);
  for (arch::Register reg = 0; reg < kPc; ++reg) {
    if (!contains(wanted, reg)) continue;
    Dwarf_Op storage[3];
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (dwarf_frame_register(frame, reg, storage, &operations, &count) != 0) return std::nullopt;
    if (count > 0) {
      rule.saved.push_back(to_saved(architecture, reg, {operations, count}, rule));
    } else if (operations != nullptr && reg == column && reg == architecture.link) {
      // Undefined. libdw says the same of some registers that the table just does not mention.
      return Rule{.kind = Rule::Kind::kRoot};
    }
  }
  return rule;
}

std::optional<Rule> look_up(const Architecture& architecture, Dwarf_CFI* table, uint64_t address) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  return to_rule(architecture, frame);
}

}  // namespace

CfiTables::CfiTables(const Architecture& architecture, binaries::BinaryFiles files)
    : architecture_(architecture),
      files_(std::move(files)),
      eh_frame_(files_.code ? dwarf_getcfi_elf(files_.code->elf()) : nullptr, dwarf_cfi_end) {}

std::optional<Rule> CfiTables::eh_frame_rule_at(uint64_t link_address) const {
  return look_up(architecture_, eh_frame_.get(), link_address);
}

std::optional<Rule> CfiTables::rule_at(uint64_t link_address) const {
  if (auto rule = eh_frame_rule_at(link_address)) return rule;
  for (const auto& file : files_.all) {
    if (auto rule = look_up(architecture_, dwarf_getcfi(file->dwarf()), link_address)) return rule;
  }
  return std::nullopt;
}

}  // namespace flame::host::unwind
