#include "host/profiling/binaries/split_dwarf.h"

#include <dwarf.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "common/base/error.h"
#include "host/profiling/binaries/board_paths.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSplitFilesListed = 5;

fs::path path_in(Dwarf_Die root, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr(&root, name, &attribute));
  return text != nullptr ? std::string_view(text, ::strnlen(text, PATH_MAX)) : "";
}

fs::path dwo_name_of(Dwarf_Die root) {
  const fs::path name = path_in(root, DW_AT_dwo_name);
  return name.empty() ? path_in(root, DW_AT_GNU_dwo_name) : name;
}

bool has_addresses(Dwarf_Die root) {
  return dwarf_hasattr(&root, DW_AT_high_pc) != 0 || dwarf_hasattr(&root, DW_AT_ranges) != 0;
}

bool is_package_of(const fs::path& package, const fs::path& program) {
  return program_stem(package.stem().native()) == program_stem(program.filename().native());
}

}  // namespace

std::optional<uint64_t> dwo_id_of(Dwarf_Die root) {
  uint64_t id = 0;
  if (dwo_name_of(root).empty() ||
      dwarf_cu_info(root.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr) != 0) {
    return std::nullopt;
  }
  return id;
}

SplitDwarf::SplitDwarf(const ElfFile& file) : file_name_(file.name()) {
  if (file.is_presumed_sound()) return;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  while (dwarf_get_units(file.dwarf(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    const auto id = root.addr != nullptr ? dwo_id_of(root) : std::nullopt;
    if (!id || !has_addresses(root)) continue;
    missing_.emplace(*id, (path_in(root, DW_AT_comp_dir) / dwo_name_of(root)).lexically_normal());
    dwo_names_.insert(dwo_name_of(root).filename());
  }
  if (!file.is_from_board()) search_beside(file.name());
  // A path is relative if the build used -fdebug-prefix-map.
  const fs::path directory = fs::path(file.name()).parent_path();
  for (const auto& [id, path] : std::map(missing_)) {
    if (is_missing(id)) offer(directory / path);
  }
}

void SplitDwarf::search_beside(const fs::path& program) {
  if (is_complete()) return;
  offer(fs::path(program) += ".dwp");
  std::error_code error;
  const fs::path directory = fs::absolute(program, error).parent_path();
  if (is_complete() || !searched_.insert(directory).second) return;
  for (fs::directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.extension() == ".dwp" || path.extension() == ".dwo") offer_from_tree(path, program);
  }
}

bool SplitDwarf::offer_from_tree(const fs::path& path, const fs::path& program) {
  if (path.extension() == ".dwo") return dwo_names_.contains(path.filename()) && offer(path);
  return take_units(path, is_package_of(path, program));
}

bool SplitDwarf::take_units(const fs::path& path, bool is_expected) {
  if (is_complete()) return false;
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  // Merely opening a device can have an effect.
  if (error || !fs::is_regular_file(real, error) || !opened_.insert(real).second) return false;
  std::string objection =
      "it is the split DWARF of another build: its DWO ids are not the binary's";
  try {
    SplitFile file = SplitFile::open(real);
    bool is_of_use = false;
    for (const auto& [id, sections] : file.units) {
      is_expected &= !source_by_id_.contains(id);  // A second copy is no mistake.
      if (!is_missing(id)) continue;
      if (file.has_lost_lengths(id)) {
        has_lost_lengths_ = true;
        objection = "it gives every function the length 0";
        continue;
      }
      missing_.erase(id);
      source_by_id_[id] = sources_.size();
      is_of_use = true;
    }
    if (is_of_use) {
      sources_.push_back({real});
      if (file.is_package) sources_.back().package = std::move(file);
      return true;
    }
  } catch (const base::Error& failure) {
    objection = failure.what();
  }
  if (is_expected && rejected_.size() < kSplitFilesListed) {
    rejected_.push_back({path.lexically_normal().string(), std::move(objection)});
  }
  return false;
}

bool SplitDwarf::uses(const fs::path& path) const {
  std::error_code error;
  return !sources_.empty() &&
         std::ranges::count(sources_, fs::canonical(path, error), &Source::path) > 0;
}

std::string SplitDwarf::explain_missing() const {
  if (has_lost_lengths_) {
    return "its split DWARF gives every function the length 0, as GCC's does on RISC-V; build it "
           "without -gsplit-dwarf";
  }
  return (rejected_.empty() ? "its split DWARF was not found"
                            : rejected_[0].path + " is not used: " + rejected_[0].reason) +
         "; give -s this build's .dwp package, or the tree with its .dwo files";
}

void SplitDwarf::describe(FoundBinary& found) const {
  for (size_t index = 0; index < std::min(sources_.size(), kSplitFilesListed); ++index) {
    found.split_dwarf_used.push_back(sources_[index].path);
  }
  if (sources_.size() > kSplitFilesListed) {
    found.split_dwarf_used.back() +=
        ", and " + std::to_string(sources_.size() - kSplitFilesListed) + " more like it";
  }
  if (is_complete()) return;
  std::ranges::copy(rejected_, std::back_inserter(found.rejected));
  const auto& [id, path] = *missing_.begin();
  found.passed_over.push_back(
      {"split DWARF", "no usable .dwp or .dwo file was found for " +
                          std::to_string(missing_.size()) + " of the " +
                          std::to_string(missing_.size() + source_by_id_.size()) +
                          " split units of " + file_name_ + ", such as " + path.string() +
                          ", so their inlined functions are not shown"});
  if (missing_.size() >= source_by_id_.size()) found.status = model::SymbolStatus::kSymbols;
}

std::unique_ptr<SplitUnits> SplitDwarf::open(uint64_t id) const try {
  const auto index = source_by_id_.find(id);
  if (index == source_by_id_.end()) return nullptr;
  const Source& source = sources_[index->second];
  const SplitFile reopened = source.package ? SplitFile() : SplitFile::open(source.path);
  const SplitFile& file = source.package ? *source.package : reopened;
  const auto sections = file.units.find(id);
  if (sections == file.units.end()) return nullptr;
  auto units = std::make_unique<SplitUnits>(sections->second, file.elf);
  return units->roots().contains(id) ? std::move(units) : nullptr;
} catch (const base::Error&) {
  return nullptr;  // A build has replaced the file since it was found.
}

}  // namespace flame::host::binaries
