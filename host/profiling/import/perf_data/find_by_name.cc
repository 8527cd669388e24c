#include "host/profiling/import/perf_data/find_by_name.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/error.h"
#include "host/profiling/binaries/board_paths.h"
#include "host/profiling/binaries/elf_index.h"
#include "host/profiling/model/known_binaries.h"

namespace flame::host::perf_data {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kPageSizes[] = {4 << 10, 16 << 10, 64 << 10};

bool arch_fits(arch::Arch file, arch::Arch kernel, const Mapping& mapping) {
  const bool may_be_compat = arch::arch_info(kernel).has_compat() && mapping.start <= UINT32_MAX;
  return kernel == arch::Arch::kUnknown || file == kernel ||
         (file == arch::compat_arch(kernel) && may_be_compat);
}

// A mapping covers the pages of one segment, or starts with the first and reserves room for all.
bool size_fits(const std::vector<base::LoadSegment>& segments, const Mapping& mapping) {
  if (model::is_jitted(mapping.path)) {
    // perf maps exactly the function, and then its unwind tables.
    const base::LoadSegment& code = segments.front();
    return code.file_offset == mapping.file_offset && code.file_bytes <= mapping.length;
  }
  const uint64_t span_bytes =
      segments.back().link_address + segments.back().file_bytes - segments.front().link_address;
  for (const base::LoadSegment& segment : segments) {
    for (const uint64_t page : kPageSizes) {
      if (!segment.executable || segment.file_offset / page * page != mapping.file_offset) continue;
      const uint64_t end = (segment.file_offset + segment.file_bytes + page - 1) / page * page;
      if (end == mapping.file_offset + mapping.length) return true;
      if (&segment == &segments.front() && mapping.length >= span_bytes) return true;
    }
  }
  return false;
}

std::string objection_to(const binaries::ElfFile& file, const Mapping& mapping, arch::Arch arch) {
  const base::ElfIdentity& identity = file.identity();
  if (!arch_fits(identity.arch, arch, mapping)) {
    return fmt::format("it is for {}, not {}", arch::arch_name(identity.arch),
                       arch::arch_name(arch));
  }
  if (size_fits(identity.segments, mapping)) return "";
  return fmt::format("its code does not fit the {} bytes that were mapped from offset {:#x}",
                     mapping.length, mapping.file_offset);
}

bool is_same_build(const binaries::ElfFile& one, const binaries::ElfFile& other) {
  return one.identity().build_id == other.identity().build_id &&
         identify(one, "").code_hash == identify(other, "").code_hash;
}

// Returns whether any of `paths` fits.
bool choose_among(const std::vector<fs::path>& paths, const Mapping& mapping, arch::Arch arch,
                  FindByName::Choice& choice) {
  for (const fs::path& path : paths) {
    std::shared_ptr<binaries::ElfFile> file;
    try {
      if (std::error_code error; fs::is_regular_file(path, error))
        file = binaries::ElfFile::open(path);
    } catch (const base::Error& failure) {
      choice.rejected.push_back({path.string(), failure.what()});
    }
    if (!file || !file->has_code()) continue;
    if (std::string objection = objection_to(*file, mapping, arch); !objection.empty()) {
      if (std::ranges::count(choice.rejected, path.string(), &binaries::RejectedFile::path) > 0)
        continue;
      choice.rejected.push_back({path.string(), std::move(objection), true});
    } else if (!choice.file) {
      choice.file = std::move(file);
    } else if (!is_same_build(*choice.file, *file)) {
      choice.rejected.push_back(
          {path.string(),
           choice.file->name() + " matches too, and perf.data has no build id to choose by", true});
      choice.file = nullptr;
      return true;
    }
  }
  return choice.file != nullptr;
}

}  // namespace

binaries::BoardBinary identify(const binaries::ElfFile& file, const std::string& board_path) {
  binaries::BoardBinary binary{.path = board_path, .identity = file.identity()};
  if (binary.identity.build_id.empty()) {
    binary.code_hash = base::read_code_hash(base::read_from_memory(file.image()));
  }
  return binary;
}

FindByName::Choice FindByName::choose(const Mapping& mapping, arch::Arch arch) {
  // As perf's cache names it.
  const std::string name = mapping.path == "[vdso]" ? "vdso" : fs::path(mapping.path).filename();
  Choice choice;
  if (!choose_among(named_files(name), mapping, arch, choice) &&
      !choose_among(in_sysroot(mapping.path), mapping, arch, choice)) {
    choose_among(in_trees(name), mapping, arch, choice);
  }
  return choice;
}

FindByName::Choice FindByName::check(const fs::path& path, const Mapping& mapping,
                                     arch::Arch arch) {
  Choice choice;
  choose_among({path}, mapping, arch, choice);
  return choice;
}

FindByName::Paths FindByName::named_files(const std::string& name) const {
  Paths files = paths_.symbols;
  std::erase_if(files, [&](const fs::path& path) {
    return binaries::program_stem(path.filename().native()) != binaries::program_stem(name);
  });
  return files;
}

FindByName::Paths FindByName::in_sysroot(const fs::path& path) const {
  if (!paths_.sysroot || !path.is_absolute()) return {};
  for (const fs::path& directory : binaries::usr_merge_spellings(path.parent_path())) {
    if (auto file = binaries::resolve_in_root(*paths_.sysroot, directory / path.filename()))
      return {*file};
  }
  return {};
}

FindByName::Paths FindByName::in_trees(const std::string& name) {
  if (!tree_files_) {
    tree_files_.emplace();
    for (const fs::path& tree : paths_.symbols) {
      if (std::error_code error; !fs::is_directory(tree, error)) continue;
      for (const binaries::IndexedFile& file :
           binaries::index_tree(tree, binaries::Symlinks::kFollow, paths_.tree_indexes)) {
        (*tree_files_)[file.name].push_back(file.path);
      }
    }
  }
  return (*tree_files_)[name];
}

}  // namespace flame::host::perf_data
