#include "bench/unwinding/agreement.h"

#include <algorithm>

#include "common/base/error.h"
#include "host/profiling/unwind/analysis.h"
#include "host/profiling/unwind/armv7/exidx.h"
#include "host/profiling/unwind/cfi/tables.h"
#include "host/profiling/unwind/elf_layout.h"

namespace flame::host::unwind {
namespace {

bool is_on_stack(const SavedRegister* saved) {
  return saved != nullptr && saved->place == SavedRegister::Place::kStack;
}

bool conflict(const Rule& stated, const Rule& analyzed) {
  if (stated.cfa_register == analyzed.cfa_register && stated.cfa_offset != analyzed.cfa_offset)
    return true;
  return std::ranges::any_of(analyzed.saved, [&](const SavedRegister& saved) {
    const SavedRegister* other = stated.find(saved.reg);
    return is_on_stack(&saved) && is_on_stack(other) && saved != *other;
  });
}

void count(CodeAddress address, const Rule& stated, const std::optional<Rule>& analyzed,
           Tally& tally) {
  if (!analyzed) return tally.no_answer.push_back({address.value(), stated, {}});
  const bool same_place = is_on_stack(stated.find(stated.return_register)) ==
                          is_on_stack(analyzed->find(analyzed->return_register));
  // After a call the link register holds no second copy.
  if (conflict(stated, *analyzed) || (address.is_return() && !same_place)) {
    return tally.wrong.push_back({address.value(), stated, *analyzed});
  }
  ++(same_place && stated.cfa_register == analyzed->cfa_register ? tally.agree : tally.other_form);
}

}  // namespace

Agreement measure_agreement(const std::filesystem::path& path, size_t stride) {
  const std::shared_ptr<binaries::ElfFile> file = binaries::ElfFile::open(path);
  const Architecture* architecture = find_architecture(file->identity().arch);
  if (architecture == nullptr)
    throw base::Error(path.string() + " is not for riscv64, aarch64, armv7 or x86-64");
  const Code code = code_of(*architecture, file, {});
  const Code marked_code = code_of(*architecture, file, instruction_set_marks({file, {file}}));
  const std::vector<AddressRange> text = text_ranges(*file);
  const CodeMap map(code, text, {});
  const CfiTables tables(*architecture, {file, {file}});
  const ExceptionIndex exception_index(file);

  Agreement agreement;
  const auto check = [&](CodeAddress address, Tally& tally) {
    std::optional<Rule> stated = tables.rule_at(address.lookup());
    if (!stated && address.is_return()) stated = exception_index.rule_at({address.value()});
    if (!stated && !address.is_return()) {
      ++agreement.without_cfi;
      if (!analyze(code, map, address)) agreement.without_any_rule.push_back({address.value()});
    }
    if (!stated || stated->kind != Rule::Kind::kCall || stated->cfa_is_expression) return;
    count(address, *stated, analyze(code, map, address), tally);
  };
  size_t index = 0;
  for (const AddressRange& range : text) {
    // With the symbols, so that a wrong guess at the instruction set counts against the analysis.
    marked_code.for_each_instruction(range, [&](uint64_t address, const Instruction& instruction) {
      if (instruction.flow == Flow::kPadding || index++ % stride != 0) return;
      check(ProgramCounter{address}, agreement.program_counters);
      if (instruction.is_call())
        check(ReturnAddress{address + instruction.bytes}, agreement.return_addresses);
    });
  }
  return agreement;
}

}  // namespace flame::host::unwind
