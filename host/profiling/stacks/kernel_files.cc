#include "host/profiling/stacks/kernel_files.h"

#include <algorithm>

#include "host/profiling/symbolize/elf_tables.h"
#include "host/profiling/unwind/architecture.h"

namespace flame::host::stacks {
namespace {

// One call fits a moved kernel by chance periodically; this many in one stack do not.
constexpr size_t kCallsForProof = 3;
// Of a direct call: jal or bl, x86's call, and auipc with jalr.
constexpr uint8_t kCallBytes[] = {4, 5, 8};

}  // namespace

Vmlinux::Vmlinux(const binaries::BinaryFiles& files, const KernelImageRecord& image)
    : files_(files), symbolizer_(files) {
  if (image.anchor_name.empty()) {
    symbols_.emplace(files_);
    return;
  }
  for (const auto& file : files.all) {
    const std::vector<symbolize::ElfSymbol> symbols = symbolize::static_symbols_of(*file);
    const auto anchor = std::ranges::find(symbols, image.anchor_name, &symbolize::ElfSymbol::name);
    if (anchor == symbols.end()) continue;
    offset_ = image.anchor_address - anchor->entry.st_value;
    return;
  }
}

std::optional<uint64_t> Vmlinux::link_address(uint64_t address) const {
  if (!offset_) return std::nullopt;
  return address - *offset_;
}

void Vmlinux::learn_from(std::span<const uint64_t> kernel_chain) {
  if (!symbols_ || !files_.code) return;
  std::vector<uint64_t> proven;
  for (size_t i = 1; i < kernel_chain.size(); ++i) {
    const symbolize::FunctionSymbol* callee = symbols_->find(kernel_chain[i - 1] - (i > 1 ? 1 : 0));
    if (callee != nullptr && follows_call_of(kernel_chain[i], callee->address) &&
        std::ranges::count(proven, callee->address) == 0) {
      proven.push_back(callee->address);
    }
  }
  if (proven.size() < kCallsForProof) return;
  offset_ = 0;
  symbols_.reset();
}

bool Vmlinux::follows_call_of(uint64_t return_address, uint64_t function) const {
  const auto* architecture = unwind::find_architecture(files_.code->identity().arch);
  return architecture != nullptr && std::ranges::any_of(kCallBytes, [&](uint8_t bytes) {
           const auto code = files_.code->bytes_at(return_address - bytes);
           if (code.size() < bytes) return false;
           const unwind::Instruction call = architecture->decode(code, return_address - bytes);
           return call.flow == unwind::Flow::kCall && call.bytes == bytes &&
                  call.target == function;
         });
}

ModuleFile::ModuleFile(const std::shared_ptr<binaries::ElfFile>& file,
                       const KernelModuleRecord& module)
    : symbolizer_({.all = {file}}) {
  for (const binaries::Section& section : binaries::sections_of(file->elf())) {
    for (const auto& [name, address] : module.section_addresses) {
      if (!section.is_code() || section.name != name) continue;
      sections_.push_back({address, section.header.sh_addr, section.header.sh_size});
    }
  }
}

std::vector<symbolize::SourceFrame> ModuleFile::symbolize(uint64_t address,
                                                          std::string_view function) {
  for (const PlacedSection& section : sections_) {
    if (address - section.on_board >= section.bytes) continue;
    std::vector<symbolize::SourceFrame> frames =
        symbolizer_.symbolize(address - section.on_board + section.in_file);
    // After a dot comes the compiler's mark of a clone.
    if (!frames.empty() && frames[0].function == function.substr(0, function.find('.'))) {
      return frames;
    }
  }
  return {};
}

}  // namespace flame::host::stacks
