#include "host/profiling/alloc/allocators.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "host/profiling/spans/binary_functions.h"

namespace flame::host::alloc {
namespace {

using symbolize::ElfSymbol;
using Uprobe = wire::AllocUprobe;

constexpr std::string_view kAlignedNew = "_ZnwmSt11align_val_t";

// A 32-bit size_t is mangled as "j".
std::string with_64_bit_size(std::string_view name) {
  std::string result(name);
  if (name.starts_with("_Znwj") || name.starts_with("_Znaj")) result[4] = 'm';
  return result;
}

// With a size, an alignment or nothrow, but no placement.
bool is_delete(std::string_view name) {
  if (!name.starts_with("_ZdlPv") && !name.starts_with("_ZdaPv")) return false;
  name.remove_prefix(std::string_view("_ZdlPv").size());
  if (name.starts_with('m') || name.starts_with('j')) name.remove_prefix(1);
  for (const std::string_view parameter : {"St11align_val_t", "RKSt9nothrow_t"}) {
    if (name.starts_with(parameter)) name.remove_prefix(parameter.size());
  }
  return name.empty();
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
      {"mallocx", Uprobe::FORM_MALLOC},
      {"rallocx", Uprobe::FORM_REALLOC},
      {"free", Uprobe::FORM_FREE},
      {"cfree", Uprobe::FORM_FREE},
      {"free_sized", Uprobe::FORM_FREE},
      {"free_aligned_sized", Uprobe::FORM_FREE},
      {"dallocx", Uprobe::FORM_FREE},
      {"sdallocx", Uprobe::FORM_FREE},
      {"_Znwm", Uprobe::FORM_NEW},
      {"_Znam", Uprobe::FORM_NEW},
      {"_ZnwmRKSt9nothrow_t", Uprobe::FORM_NEW},
      {"_ZnamRKSt9nothrow_t", Uprobe::FORM_NEW},
      {kAlignedNew, Uprobe::FORM_NEW},
      {"_ZnamSt11align_val_t", Uprobe::FORM_NEW},
      {"_ZnwmSt11align_val_tRKSt9nothrow_t", Uprobe::FORM_NEW},
      {"_ZnamSt11align_val_tRKSt9nothrow_t", Uprobe::FORM_NEW}};
  if (is_delete(name)) return Uprobe::FORM_FREE;
  const auto found = forms.find(with_64_bit_size(name));
  return found == forms.end() ? std::nullopt : std::optional(found->second);
}

bool is_cxx_runtime(std::string_view file_name) {
  return file_name.starts_with("libstdc++.so") || file_name.starts_with("libc++.so") ||
         file_name.starts_with("libc++abi.so");
}

struct Function {
  ElfSymbol symbol;
  Uprobe::Form form;
};

class Placer {
 public:
  Placer(const wire::Binary& binary, const binaries::BinaryFiles& files,
         wire::AllocRequest& request)
      : binary_(binary), functions_(binary, files), request_(request) {}

  void place() {
    find_functions();
    for (const auto& [address, function] : found_) {
      if (function.form != Uprobe::FORM_FREE) {
        add_allocator(function);
      } else if (sees_every_free_ && !only_jumps_to_a_free(function)) {
        add(address, function.form);
      }
    }
  }

 private:
  void find_functions() {
    // These hand each size unchanged to malloc or to the aligned new, and each block to free, so a
    // uprobe would only add cost.
    const bool passes_on =
        is_cxx_runtime(std::filesystem::path(binary_.path()).filename().string());
    std::set<uint64_t> seen;
    std::string in_thumb;
    for (const ElfSymbol& symbol : functions_.symbols()) {
      const std::optional<Uprobe::Form> form = form_of(symbol.name);
      const uint64_t address = symbol.entry.st_value;
      if (!form || (passes_on && with_64_bit_size(symbol.name) != kAlignedNew) ||
          !functions_.file_offset_at(address) || !seen.insert(address).second) {
        continue;
      }
      if (GELF_ST_TYPE(symbol.entry.st_info) == STT_GNU_IFUNC) {
        request_.add_caveats(std::string(symbol.name) + " in " + binary_.path() +
                             " is chosen at run time (an ifunc), so its calls are not counted");
      } else if (functions_.is_thumb(symbol)) {
        in_thumb.append(in_thumb.empty() ? "" : ", ").append(symbol.name);
      } else {
        found_.emplace(address, Function{symbol, *form});
        continue;
      }
      sees_every_free_ &= form != Uprobe::FORM_FREE;
    }
    if (in_thumb.empty()) return;
    request_.add_caveats("the kernel has no uprobes for Thumb code, so calls of " + in_thumb +
                         " in " + binary_.path() +
                         " are not counted unless it is built with -marm");
  }

  // As a static program's operator delete does. Each trap costs microseconds.
  bool only_jumps_to_a_free(const Function& function) const {
    const unwind::Instruction first = functions_.instruction_at(function.symbol.entry.st_value);
    const auto target = found_.find(first.target);
    return first.flow == unwind::Flow::kJump && target != found_.end() &&
           target->second.form == Uprobe::FORM_FREE;
  }

  // A stripped C library has no symbols for the helpers in which its allocators end. memset is left
  // alone, since the whole program calls it.
  std::optional<spans::FunctionCode> function_jumped_to(uint64_t address) const {
    const auto is_memset = [&](const ElfSymbol& symbol) {
      return symbol.entry.st_value == address && symbol.name.find("memset") != std::string::npos;
    };
    if (std::ranges::any_of(functions_.symbols(), is_memset)) return std::nullopt;
    const std::optional<spans::FunctionCode> named = functions_.at(address);
    return named ? named : functions_.entered_at(address);
  }

  // A jump to unknown code needs no uprobe: if that is an allocator, it has its own. But calloc
  // may end in memset, which is given the block.
  void add_allocator(const Function& function) {
    const uint64_t address = function.symbol.entry.st_value;
    const std::optional<spans::Exits> found =
        sees_every_free_ ? functions_.exits_of(function.symbol,
                                               std::bind_front(&Placer::function_jumped_to, this))
                         : std::nullopt;
    Uprobe& entry = add(address, function.form);
    entry.set_code_bytes(function.symbol.entry.st_size);
    entry.set_is_followed(found.has_value());
    if (!found) return;
    for (const spans::Exits::Exit& exit : found->exits) {
      const bool may_clear = function.form == Uprobe::FORM_CALLOC && exit.address != address &&
                             functions_.instruction_at(exit.address).flow != unwind::Flow::kBranch;
      if ((!exit.is_return && !may_clear) || !returns_.insert(exit.address).second) continue;
      Uprobe& uprobe = add(exit.address, exit.is_return ? function.form : Uprobe::FORM_FREE);
      uprobe.set_is_return(true);
      uprobe.set_popped_bytes(exit.popped_bytes);
    }
  }

  Uprobe& add(uint64_t address, Uprobe::Form form) {
    Uprobe& uprobe = *request_.add_uprobes();
    uprobe.set_binary_id(binary_.id());
    uprobe.set_file_offset(functions_.file_offset_at(address).value_or(0));
    uprobe.set_form(form);
    return uprobe;
  }

  const wire::Binary& binary_;
  spans::BinaryFunctions functions_;
  wire::AllocRequest& request_;
  std::map<uint64_t, Function> found_;  // By address, and so once for all its aliases.
  std::set<uint64_t> returns_;
  bool sees_every_free_ = true;  // If not, every block would seem to leak, so none is followed.
};

}  // namespace

void add_allocator_uprobes(const wire::Binary& binary, const binaries::BinaryFiles& files,
                           wire::AllocRequest& request) {
  Placer(binary, files, request).place();
}

bool is_allocator_library(std::string_view file_name) {
  for (const std::string_view start : {"libc.so", "libc-", "ld-musl", "libuClibc"}) {
    if (file_name.starts_with(start)) return true;
  }
  return is_cxx_runtime(file_name) || file_name.find("malloc") != std::string_view::npos;
}

}  // namespace flame::host::alloc
