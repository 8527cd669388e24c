#include "host/profiling/alloc/allocators.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "host/profiling/symbolize/elf_tables.h"

namespace flame::host::alloc {
namespace {

using Uprobe = wire::AllocUprobe;

constexpr std::string_view kAlignedNew = "_ZnwmSt11align_val_t";

// A 32-bit size_t is mangled as "j".
std::string with_64_bit_size(std::string_view name) {
  std::string result(name);
  if (name.starts_with("_Znwj") || name.starts_with("_Znaj")) result[4] = 'm';
  return result;
}

// Placement forms are left out: they allocate nothing, or do so through one of these.
std::optional<Uprobe::Form> form_of(std::string_view name) {
  static const std::map<std::string_view, Uprobe::Form> forms = {
      {"malloc", Uprobe::FORM_MALLOC},
      {"calloc", Uprobe::FORM_CALLOC},
      {"realloc", Uprobe::FORM_REALLOC},
      {"reallocarray", Uprobe::FORM_REALLOCARRAY},
      {"memalign", Uprobe::FORM_MEMALIGN},
      {"aligned_alloc", Uprobe::FORM_MEMALIGN},
      {"posix_memalign", Uprobe::FORM_POSIX_MEMALIGN},
      {"valloc", Uprobe::FORM_VALLOC},
      {"pvalloc", Uprobe::FORM_VALLOC},
      {"_Znwm", Uprobe::FORM_NEW},
      {"_Znam", Uprobe::FORM_NEW},
      {"_ZnwmRKSt9nothrow_t", Uprobe::FORM_NEW},
      {"_ZnamRKSt9nothrow_t", Uprobe::FORM_NEW},
      {kAlignedNew, Uprobe::FORM_NEW},
      {"_ZnamSt11align_val_t", Uprobe::FORM_NEW},
      {"_ZnwmSt11align_val_tRKSt9nothrow_t", Uprobe::FORM_NEW},
      {"_ZnamSt11align_val_tRKSt9nothrow_t", Uprobe::FORM_NEW}};
  const auto found = forms.find(with_64_bit_size(name));
  return found == forms.end() ? std::nullopt : std::optional(found->second);
}

bool is_cxx_runtime(std::string_view file_name) {
  return file_name.starts_with("libstdc++.so") || file_name.starts_with("libc++.so") ||
         file_name.starts_with("libc++abi.so");
}

std::optional<uint64_t> file_offset_of(const wire::Binary& binary, uint64_t link_address) {
  for (const wire::Segment& segment : binary.segments()) {
    const uint64_t within = link_address - segment.link_address();
    if (segment.executable() && within < segment.file_bytes())
      return segment.file_offset() + within;
  }
  return std::nullopt;
}

std::vector<symbolize::ElfSymbol> symbols_of(const binaries::BinaryFiles& files) {
  std::vector<symbolize::ElfSymbol> symbols;
  if (files.code) symbols = symbolize::DynamicTables(*files.code).symbols();
  for (const auto& file : files.all) {
    std::ranges::copy(symbolize::static_symbols_of(*file), std::back_inserter(symbols));
  }
  return symbols;
}

}  // namespace

void add_allocator_uprobes(const wire::Binary& binary, const binaries::BinaryFiles& files,
                           wire::AllocRequest& request) {
  // These hand each size unchanged to malloc or to the aligned new, so a uprobe would only add
  // cost.
  const bool passes_on = is_cxx_runtime(std::filesystem::path(binary.path()).filename().string());
  std::set<uint64_t> seen;
  std::string in_thumb;
  for (const auto& [name, entry] : symbols_of(files)) {
    const std::optional<Uprobe::Form> form = form_of(name);
    if (!form || entry.st_shndx == SHN_UNDEF ||
        (passes_on && with_64_bit_size(name) != kAlignedNew))
      continue;
    const std::optional<uint64_t> offset = file_offset_of(binary, entry.st_value);
    if (!offset || !seen.insert(*offset).second) continue;
    if (GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC) {
      request.add_caveats(std::string(name) + " in " + binary.path() +
                          " is chosen at run time (an ifunc), so its calls are not counted");
    }
    if (GELF_ST_TYPE(entry.st_info) != STT_FUNC) continue;
    if (arch::arch_info(static_cast<arch::Arch>(binary.arch())).has_thumb &&
        entry.st_value % 2 == 1) {
      in_thumb.append(in_thumb.empty() ? "" : ", ").append(name);
      continue;
    }
    Uprobe& uprobe = *request.add_uprobes();
    uprobe.set_binary_id(binary.id());
    uprobe.set_file_offset(*offset);
    uprobe.set_code_bytes(entry.st_size);
    uprobe.set_form(*form);
  }
  if (in_thumb.empty()) return;
  request.add_caveats("the kernel has no uprobes for Thumb code, so calls of " + in_thumb + " in " +
                      binary.path() + " are not counted unless it is built with -marm");
}

bool is_allocator_library(std::string_view file_name) {
  for (const std::string_view start : {"libc.so", "libc-", "ld-musl", "libuClibc"}) {
    if (file_name.starts_with(start)) return true;
  }
  return is_cxx_runtime(file_name) || file_name.find("malloc") != std::string_view::npos;
}

}  // namespace flame::host::alloc
