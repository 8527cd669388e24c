// An input is an ELF image with Go's function table, or the table alone followed by its data.

#include <cstdlib>
#include <string>

#include "common/base/error.h"
#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/golang/table_search.h"
#include "host/profiling/unwind/elf_layout.h"
#include "host/profiling/unwind/go_frames.h"

namespace flame {
namespace {

constexpr uint64_t kAddresses = 256;
constexpr uint64_t kStride = 13;

void require(bool holds) {
  if (!holds) std::abort();
}

// The program's own functions come last.
uint64_t address_in(const host::golang::FunctionTable& table, uint64_t index) {
  return table.text_end() - index * (index % 2 == 0 ? kStride : kStride * kStride * kStride);
}

void read_table(const host::golang::FunctionTable& table) {
  for (uint64_t index = 0; index < kAddresses; ++index) {
    const uint64_t address = address_in(table, index);
    const auto function = table.function_at(address);
    const auto frames = table.frames_at(address);
    require(function ? function->start <= address && address < function->end : frames.empty());
    require(frames.empty() || frames.front().function.starts_with(function->name));
    for (const host::golang::SourceFrame& frame : frames) require(!frame.function.empty());
  }
}

void read_program(std::string_view image) {
  const auto file = host::binaries::ElfFile::from_memory(std::string(image), "input");
  base::read_stripped_code_hash(base::read_from_memory(image));
  const auto table = host::golang::find_function_table(file->elf());
  const auto* architecture = host::unwind::find_architecture(file->identity().arch);
  if (!table || architecture == nullptr) return;
  read_table(*table);
  const host::unwind::Code code = host::unwind::code_of(*architecture, file, {});
  const host::unwind::GoFrames frames(code, file.get());
  for (uint64_t index = 0; index < kAddresses; ++index) {
    const uint64_t address = address_in(*table, index);
    const bool is_go = frames.function_at(address).has_value();
    require(frames.rule_at(host::unwind::ProgramCounter{address}).has_value() == is_go);
    require(frames.rule_at(host::unwind::ReturnAddress{address + 1}).has_value() == is_go);
  }
}

}  // namespace
}  // namespace flame

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (const auto table = flame::host::golang::FunctionTable::parse(input, {0, input})) {
    flame::read_table(*table);
  } else {
    flame::read_program(input);
  }
  return 0;
} catch (const flame::base::Error&) {
  return 0;
}
