#include "host/profiling/spans/binary_functions.h"

#include <algorithm>

#include "host/profiling/import/flame/from_wire.h"

namespace flame::host::spans {
namespace {

using symbolize::ElfSymbol;

uint64_t start_of(const ElfSymbol& symbol) {
  return symbol.entry.st_value;
}

}  // namespace

BinaryFunctions::BinaryFunctions(const wire::Binary& binary, binaries::BinaryFiles files)
    : binary_(binary),
      files_(std::move(files)),
      architecture_(unwind::find_architecture(flame_file::arch_from_wire(binary.arch()))) {
  if (files_.code) symbols_ = symbolize::DynamicTables(*files_.code).symbols();
  for (const auto& file : files_.all) {
    std::ranges::copy(symbolize::static_symbols_of(*file), std::back_inserter(symbols_));
  }
  std::erase_if(symbols_, [](const ElfSymbol& symbol) {
    const int type = GELF_ST_TYPE(symbol.entry.st_info);
    return symbol.entry.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC);
  });
  std::ranges::stable_sort(symbols_, {}, start_of);
}

bool BinaryFunctions::is_thumb(const ElfSymbol& symbol) const {
  return architecture_ != nullptr && architecture_->has_thumb && start_of(symbol) % 2 == 1;
}

std::optional<uint64_t> BinaryFunctions::file_offset_at(uint64_t address) const {
  for (const wire::Segment& segment : binary_.segments()) {
    const uint64_t within = address - segment.link_address();
    if (segment.executable() && within < segment.file_bytes()) {
      return segment.file_offset() + within;
    }
  }
  return std::nullopt;
}

std::optional<Exits> BinaryFunctions::exits_of(const ElfSymbol& symbol,
                                               const FindFunction& find_function) const {
  const std::optional<FunctionCode> code = code_of(symbol);
  return code ? find_exits(*architecture_, *code, find_function) : std::nullopt;
}

unwind::Instruction BinaryFunctions::instruction_at(uint64_t address) const {
  if (!files_.code || architecture_ == nullptr) return {.flow = unwind::Flow::kStop};
  return architecture_->decode(files_.code->bytes_at(address), address);
}

std::optional<FunctionCode> BinaryFunctions::entered_at(uint64_t address) const {
  if (!files_.code || architecture_ == nullptr || !file_offset_at(address)) return std::nullopt;
  return find_extent(*architecture_, {address, files_.code->bytes_at(address)});
}

std::optional<FunctionCode> BinaryFunctions::code_of(const ElfSymbol& symbol) const {
  const uint64_t address = start_of(symbol);
  const uint64_t size = symbol.entry.st_size;
  if (!files_.code || architecture_ == nullptr || is_thumb(symbol) || size == 0 ||
      !file_offset_at(address) || !file_offset_at(address + size - 1)) {
    return std::nullopt;
  }
  const unwind::Bytes bytes = files_.code->bytes_at(address);
  if (bytes.size() < size) return std::nullopt;
  return FunctionCode{address, bytes.first(size)};
}

std::optional<FunctionCode> BinaryFunctions::at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, start_of);
  if (after == symbols_.begin()) return std::nullopt;
  const ElfSymbol& symbol = *std::prev(after);
  return address - start_of(symbol) < symbol.entry.st_size ? code_of(symbol) : std::nullopt;
}

}  // namespace flame::host::spans
