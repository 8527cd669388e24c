#include "host/profiling/binaries/kernel_candidates.h"

#include <algorithm>

#include "common/base/error.h"
#include "host/support/text.h"

namespace flame::host::binaries {

void check_vmlinux(const std::filesystem::path& path) {
  try {
    ElfFile::open(path);
  } catch (const base::Error& failure) {
    throw base::Error(
        std::string(failure.what()) +
        "; --vmlinux takes the vmlinux at the top of the kernel's build tree, not an Image "
        "or vmlinuz");
  }
}

bool KernelCandidates::is_worth_a_look(const IndexedFile& file) const {
  // The kernel spells a module's name with underscores.
  std::string name = file.name;
  std::ranges::replace(name, '-', '_');
  return (!build_id_.empty() && file.identity.build_id == build_id_) || name == name_ ||
         name == name_ + ".debug" || name.starts_with(name_ + "_");
}

bool KernelCandidates::consider(const std::filesystem::path& path) {
  const auto reject = [&](std::string reason, bool is_other_build = false) {
    found_.rejected.push_back({path.string(), std::move(reason), is_other_build});
    return false;
  };
  if (build_id_.empty()) {
    return reject("the board gives no build id to check it by; mount /sys there");
  }
  try {
    std::shared_ptr<ElfFile> file = ElfFile::open(path);
    const std::string& id = file->identity().build_id;
    if (id != build_id_) {
      return reject("its build id is " + (id.empty() ? "none" : support::to_hex(id)) +
                        ", and the board's is " + support::to_hex(build_id_) +
                        "; give the build that the board runs",
                    true);
    }
    if (found_.status != model::SymbolStatus::kDebugInfo || !found_.files.code)
      accept(std::move(file));
  } catch (const base::Error& failure) {
    return reject(failure.what());
  }
  return true;
}

void KernelCandidates::accept(std::shared_ptr<ElfFile> file) {
  if (file->is_kernel_module()) file = ElfFile::open_laid_out(file->name());
  std::vector<std::shared_ptr<ElfFile>>& all = found_.files.all;
  if (file->has_code() && !found_.files.code) found_.files.code = file;
  all.insert(file->has_debug_info() ? all.begin() : all.end(), file);
  if (file->has_unreadable_debug_info()) {
    found_.rejected.push_back({file->name(), "this libdw cannot read its DWARF"});
  }
  if (all.front()->has_debug_info()) {
    found_.status = model::SymbolStatus::kDebugInfo;
  } else {
    const bool has_symbols = std::ranges::any_of(all, &ElfFile::has_symbol_table);
    found_.status = has_symbols ? model::SymbolStatus::kSymbols : model::SymbolStatus::kStripped;
  }
}

}  // namespace flame::host::binaries
