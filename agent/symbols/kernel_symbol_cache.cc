#include "agent/symbols/kernel_symbol_cache.h"

#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "agent/os/kept_file.h"
#include "agent/os/system.h"

namespace flame::agent::symbols {
namespace {

// Then this process may see addresses that its user's other processes may not.
bool sees_more_than_its_user(const std::string& root) {
  if (::geteuid() == 0) return false;
  uint64_t capabilities = UINT64_MAX;
  os::for_each_line(root + "/proc/self/status", [&](std::string_view line) {
    if (os::take_word(line) == "CapEff:") capabilities = os::parse_hex(line).value_or(UINT64_MAX);
  });
  return (capabilities >> CAP_SYSLOG & 1) != 0;
}

// Text that differs whenever kallsyms would give another table. Empty if that cannot be told.
// BPF programs need no part in it, since the table leaves them out.
std::string cache_key(const std::string& root, const LoadedModules& modules) {
  const std::string boot = os::read_first_line(root + "/proc/sys/kernel/random/boot_id");
  const bool are_listed = ::access((root + "/proc/modules").c_str(), R_OK) == 0 || errno == ENOENT;
  if (boot.empty() || !are_listed) return "";
  // The first lines differ too once the addresses are hidden from this process.
  std::string key = std::string(KernelSymbols::kFormat) + ' ' + boot + '\n' +
                    KernelSymbols::first_lines_of(root + "/proc/kallsyms");
  for (const auto& [name, module] : modules) {
    if (module.load_number == 0 || !module.is_live()) return "";
    key += '\n' + name + ' ' + module.address + ' ' + std::to_string(module.load_number);
  }
  return key;
}

std::optional<KernelSymbols> symbols_in(std::optional<os::KeptFile::Contents> contents) {
  KernelSymbols::Parts parts;
  if (!contents || contents->parts.size() != parts.size()) return std::nullopt;
  std::ranges::copy(contents->parts, parts.begin());
  return KernelSymbols(parts, std::move(contents->mapping));
}

KernelSymbols load_or_read(const std::string& root, const LoadedModules& modules,
                           const std::function<void()>& meanwhile) {
  const os::KeptFile file("symbols", root);
  const std::string key = cache_key(root, modules);
  if (auto kept = symbols_in(file.load(key))) return std::move(*kept);
  KernelSymbols symbols(root + "/proc/kallsyms", meanwhile);
  if (symbols.size() == 0 || key.empty() || sees_more_than_its_user(root)) return symbols;
  // A module may have come or gone meanwhile.
  if (key != cache_key(root, read_loaded_modules(root))) return symbols;
  return symbols_in(file.store(key, symbols.parts())).value_or(symbols);
}

}  // namespace

KernelSymbols current_kernel_symbols(const std::string& root,
                                     const std::function<void()>& meanwhile) {
  LoadedModules modules = read_loaded_modules(root);
  KernelSymbols symbols = load_or_read(root, modules, meanwhile);
  symbols.set_loaded_modules(std::move(modules));
  return symbols;
}

}  // namespace flame::agent::symbols
