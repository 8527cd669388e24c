#include "host/profiling/unwind/cfi/tables.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "host/profiling/binaries/elf_sections.h"
#include "host/profiling/unwind/elf_layout.h"
#include "host/profiling/unwind/vector_length.h"

namespace flame::host::unwind {
namespace {

using Place = SavedRegister::Place;
using Operations = std::span<const Dwarf_Op>;

// By the DWARF supplements of the two architectures. Neither number has a use in another's CFI.
constexpr uint64_t kRiscvVectorBytes = 7202;  // vlenb
constexpr uint64_t kSveVectorWords = 46;      // VG

Expression to_expression(const Architecture& architecture, Operations operations) {
  Expression expression;
  for (const Dwarf_Op& operation : operations) {
    // The x86-64 PLT's rule reads the pc through the return address's column.
    if (architecture.call_pushes_bytes != 0 && operation.atom == DW_OP_breg0 + architecture.link) {
      expression.push_back({DW_OP_bregx, kPc, operation.number});
    } else if (operation.atom == DW_OP_bregx && operation.number == kRiscvVectorBytes) {
      expression.push_back({DW_OP_bregx, kVectorLengthRegister});
    } else if (operation.atom == DW_OP_bregx && operation.number == kSveVectorWords) {
      expression.insert(expression.end(),
                        {{DW_OP_bregx, kVectorLengthRegister}, {DW_OP_lit3}, {DW_OP_shr}});
    } else {
      expression.push_back({operation.atom, operation.number, operation.number2});
    }
  }
  return expression;
}

bool reads_vector_length(const Expression& expression) {
  return std::ranges::count(expression, ExpressionStep{DW_OP_bregx, kVectorLengthRegister}) > 0;
}

// The value of an expression that adds so many bytes and so many vectors to `base`, which counts as
// 0, or to the CFA.
std::optional<uint64_t> scalable_offset(const Expression& expression, arch::Register base,
                                        std::optional<uint64_t> cfa = std::nullopt) {
  Registers registers;
  registers.set(base, 0);
  return evaluate(expression, registers, {}, cfa);
}

// libdw gives every register's rule as a location description.
SavedRegister to_saved(const Architecture& architecture, arch::Register reg, Operations location,
                       Rule& rule) {
  const Dwarf_Op& last = location.back();
  if (location.front().atom == DW_OP_call_frame_cfa) {
    if (location.size() == 1) return {reg, Place::kStack, 0};
    if (location.size() == 2 && last.atom == DW_OP_plus_uconst) {
      return {reg, Place::kStack, static_cast<int64_t>(last.number)};
    }
  }
  if (last.atom == DW_OP_regx) {
    if (last.number >= kPc) return {reg, Place::kLost};
    return {reg, Place::kRegister, static_cast<int32_t>(last.number)};
  }
  Expression expression = to_expression(architecture, location);
  if (reads_vector_length(expression) || vector_eighths_in(rule.cfa_offset) != 0) {
    const auto slot = scalable_offset(expression, rule.cfa_register, rule.cfa_offset);
    if (!slot) return {reg, Place::kLost};
    return {reg, Place::kStack, static_cast<int64_t>(*slot - rule.cfa_offset)};
  }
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
    return true;
  }
  Expression expression = to_expression(architecture, {operations, count});
  if (!reads_vector_length(expression)) {
    rule.cfa_is_expression = true;
    rule.expressions.push_back(std::move(expression));
    return true;
  }
  for (const arch::Register base : {architecture.sp, architecture.fp}) {
    if (const std::optional<uint64_t> offset = scalable_offset(expression, base)) {
      rule.cfa_register = base;
      rule.cfa_offset = static_cast<int64_t>(*offset);
      return true;
    }
  }
  return false;
}

// glibc's lazy binder on aarch64 leaves out the two words that the PLT pushed, and so has its
// return address in the caller's frame.
void take_in_return_address(const Architecture& architecture, Rule& rule) {
  const SavedRegister* link = rule.find(architecture.link);
  if (link == nullptr || *link != SavedRegister{architecture.link, Place::kStack, 8} ||
      rule.kind != Rule::Kind::kCall || rule.cfa_register != architecture.sp) {
    return;
  }
  rule.corrects_table = true;
  rule.cfa_offset += 16;
  for (SavedRegister& saved : rule.saved) saved.operand -= saved.place == Place::kStack ? 16 : 0;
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
  Dwarf_Op storage[3];
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  rule.ends_throws =
      dwarf_frame_register(frame, architecture.arguments[2], storage, &operations, &count) == 0 &&
      count > 0 && !is_signal;
  take_in_return_address(architecture, rule);
  return rule;
}

// The section may lie outside every segment, and a file without section headers has only those.
FdeIndex index_eh_frame(const binaries::ElfFile& file, uint8_t word_bytes) {
  for (const binaries::Section& section : binaries::sections_of(file.elf())) {
    if (section.name == ".eh_frame")
      return FdeIndex::of_eh_frame(section.bytes(), section.header.sh_addr, word_bytes);
  }
  const auto segment = binaries::segment_of_type(file.elf(), PT_GNU_EH_FRAME);
  const Bytes header = segment ? file.bytes_at(segment->p_vaddr) : Bytes();
  if (header.size() < 8 || header[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) return {};
  const uint64_t address =
      segment->p_vaddr + 4 + sign_extend(read_integer(header.subspan(4), 4), 32);
  return FdeIndex::of_eh_frame(file.bytes_at(address), address, word_bytes);
}

}  // namespace

CfiTable CfiTable::of_eh_frame(const Architecture& architecture, const binaries::ElfFile* file) {
  CfiTable table(architecture);
  if (file == nullptr) return table;
  table.table_.reset(dwarf_getcfi_elf(file->elf()), dwarf_cfi_end);
  table.index_ = index_eh_frame(*file, architecture.word_bytes);
  return table;
}

CfiTable CfiTable::of_debug_frame(const Architecture& architecture, const binaries::ElfFile& file) {
  CfiTable table(architecture);
  if (!file.has_debug_frame()) return table;
  table.table_.reset(dwarf_getcfi(file.dwarf()), [](Dwarf_CFI*) {});  // The file owns it.
  if (!table.table_) return table;
  table.moved_by_ = file.moved_by();
  std::vector<AddressRange> text = text_ranges(file);
  for (AddressRange& range : text)
    range = {range.start - table.moved_by_, range.end - table.moved_by_};
  for (const binaries::Section& section : binaries::sections_of(file.elf())) {
    if (section.name != ".debug_frame" && section.name != ".zdebug_frame") continue;
    // The bytes are this process's own copy, and libdw has already unpacked them.
    const Elf_Data* data = elf_getdata(section.handle, nullptr);
    if (data == nullptr || data->d_buf == nullptr) continue;
    table.index_ = FdeIndex::of_debug_frame({static_cast<uint8_t*>(data->d_buf), data->d_size},
                                            text, architecture.word_bytes);
  }
  return table;
}

std::optional<Rule> CfiTable::rule_at(uint64_t link_address) const {
  const uint64_t address = link_address - moved_by_;
  Dwarf_Frame* frame = nullptr;
  if (!index_.find(address) || dwarf_cfi_addrframe(table_.get(), address, &frame) != 0)
    return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  return to_rule(*architecture_, frame);
}

std::optional<AddressRange> CfiTable::function_at(uint64_t link_address) const {
  const std::optional<AddressRange> range = index_.find(link_address - moved_by_);
  if (!range) return std::nullopt;
  return AddressRange{range->start + moved_by_, range->end + moved_by_};
}

AddressRange CfiTable::gap_around(uint64_t link_address) const {
  const AddressRange gap = index_.gap_around(link_address - moved_by_);
  return {gap.start == 0 ? 0 : gap.start + moved_by_,
          gap.end == UINT64_MAX ? UINT64_MAX : gap.end + moved_by_};
}

CfiTables::CfiTables(const Architecture& architecture, binaries::BinaryFiles files)
    : architecture_(architecture),
      files_(std::move(files)),
      eh_frame_(CfiTable::of_eh_frame(architecture, files_.code.get())) {}

const std::vector<CfiTable>& CfiTables::debug_frames() const {
  if (!debug_frames_) {
    debug_frames_.emplace();
    for (const auto& file : files_.all)
      debug_frames_->push_back(CfiTable::of_debug_frame(architecture_, *file));
  }
  return *debug_frames_;
}

const CfiTable* CfiTables::covering(uint64_t link_address) const {
  if (eh_frame_.function_at(link_address)) return &eh_frame_;
  for (const CfiTable& table : debug_frames()) {
    if (table.function_at(link_address)) return &table;
  }
  return nullptr;
}

std::optional<Rule> CfiTables::rule_at(uint64_t link_address) const {
  const CfiTable* table = covering(link_address);
  return table != nullptr ? table->rule_at(link_address) : std::nullopt;
}

AddressRange CfiTables::gap_around(uint64_t link_address) const {
  AddressRange gap = eh_frame_.gap_around(link_address);
  for (const CfiTable& table : debug_frames()) gap = gap.within(table.gap_around(link_address));
  return gap;
}

}  // namespace flame::host::unwind
