#include "host/profiling/import/perf_data/mapped_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/profiling/binaries/candidates.h"
#include "host/profiling/import/perf_data/build_id_cache.h"
#include "host/profiling/model/known_binaries.h"

namespace flame::host::perf_data {
namespace {

// In a region's tag, beside the index of its mapping.
constexpr uint32_t kFileNotSought = 1U << 31;
constexpr size_t kFilesNamed = 3;

bool has_file(std::string_view path) {
  if (path == "[vdso]") return true;
  return path.starts_with('/') && !path.starts_with("//") && !path.starts_with("/dev/zero") &&
         !path.starts_with("/anon_hugepage") && !path.starts_with("/memfd:");
}

// A split debug file keeps its segments' addresses, but not their offsets in the binary.
std::vector<base::LoadSegment> segments_without_code(const base::ElfIdentity& debug,
                                                     const Mapping& mapping) {
  if (std::ranges::count(debug.segments, true, &base::LoadSegment::executable) != 1) return {};
  const uint64_t address =
      std::ranges::find(debug.segments, true, &base::LoadSegment::executable)->link_address;
  uint64_t page_bytes = arch::arch_info(debug.arch).max_page_bytes;
  const uint64_t bounds = mapping.start | mapping.length | mapping.file_offset;
  while (page_bytes > 4 << 10 && bounds % page_bytes != 0) page_bytes /= 4;
  return {{mapping.file_offset, mapping.length, address - address % page_bytes, true}};
}

void take_layout(binaries::FoundBinary& found, const Mapping& mapping,
                 base::ElfIdentity& identity) {
  if (found.files.all.empty()) return;
  const binaries::ElfFile& file = found.files.code ? *found.files.code : *found.files.all.front();
  identity.arch = file.identity().arch;
  identity.segments =
      file.has_code() ? file.identity().segments : segments_without_code(file.identity(), mapping);
  if (!identity.segments.empty()) return;
  found = {
      .rejected = {{file.name(), "it does not say where its code was loaded; add the binary"}}};
}

}  // namespace

void MappedFiles::map(Mapping mapping, stacks::AddressSpace& space) {
  const auto recorded = description_.build_ids.find(mapping.path);
  if (mapping.build_id.empty() && recorded != description_.build_ids.end()) {
    mapping.build_id = recorded->second;
  }
  if (model::is_jitted(mapping.path)) {
    // Its link addresses are its file offsets, so it can wait until it is on a stack. A JIT makes
    // many thousands.
    return space.map(binaries_.region_for(
        {mapping.pid, mapping.start, mapping.length, mapping.file_offset, binary_id(mapping)}));
  }
  space.map({.start = mapping.start,
             .end = mapping.start + mapping.length,
             .tag = kFileNotSought | static_cast<uint32_t>(mappings_.size())});
  mappings_.push_back(std::move(mapping));
}

void MappedFiles::find_files(const stacks::AddressSpace& space) {
  space.regions().complete_new([this](unwind::CodeRegion& waiting) {
    if ((waiting.tag & kFileNotSought) == 0) return;
    const Mapping& mapping = mappings_[waiting.tag & ~kFileNotSought];
    const stacks::BinaryId binary =
        has_file(mapping.path)
            ? binary_id(mapping)
            : binaries_.fileless(mapping.path.starts_with('[') ? mapping.path : "[anon]");
    unwind::CodeRegion region = binaries_.region_for(
        {mapping.pid, mapping.start, mapping.length, mapping.file_offset, binary});
    region.start = waiting.start;
    region.end = waiting.end;
    waiting = region;
  });
}

stacks::BinaryId MappedFiles::binary_id(const Mapping& mapping) {
  const FileId file = mapping.build_id.empty() ? mapping.file : FileId();
  const auto [known, added] =
      ids_.try_emplace({mapping.path, mapping.build_id, file.inode, file.generation});
  if (!added) return known->second;
  binaries::BoardBinary binary{.path = mapping.path,
                               .identity = {description_.arch, mapping.build_id}};
  if (model::is_jitted(mapping.path)) {
    return known->second = binaries_.add({.board = std::move(binary), .find = [this, mapping] {
                                            return find_jitted(mapping);
                                          }});
  }
  // It is used only if it has the build id.
  if (mapping.path == "[vdso]" && !mapping.build_id.empty()) binary.image = local_.vdso_image();
  binaries::FoundBinary found =
      mapping.build_id.empty() ? find_by_name(mapping, binary) : find_by_id(binary);
  take_layout(found, mapping, binary.identity);
  return known->second = binaries_.add({.board = std::move(binary), .found = std::move(found)});
}

// The file has the architecture of the machine that ran perf inject, whatever its code is.
binaries::FoundBinary MappedFiles::find_jitted(const Mapping& mapping) {
  binaries::BoardBinary binary{.path = mapping.path, .identity = {.build_id = mapping.build_id}};
  binaries::FoundBinary found =
      mapping.build_id.empty() ? find_by_name(mapping, binary) : find_by_id(binary);
  if (found.files.code && found.files.code->identity().arch != description_.arch) {
    found.files.code = nullptr;
  }
  return found;
}

binaries::FoundBinary MappedFiles::find_by_id(binaries::BoardBinary& binary) {
  binaries::FoundBinary found = binaries_.finder().find(binary);
  if (found.files.all.empty() && arch::arch_info(binary.identity.arch).has_compat()) {
    // Such a kernel also runs 32-bit programs.
    binary.identity.arch = arch::compat_arch(binary.identity.arch);
    binaries::FoundBinary compat = binaries_.finder().find(binary);
    if (!compat.files.all.empty()) found = std::move(compat);
  }
  if (found.files.code && found.status == model::SymbolStatus::kDebugInfo) return found;

  binaries::BoardBinary any_arch = binary;
  any_arch.identity.arch = arch::Arch::kUnknown;
  binaries::Candidates candidates(any_arch);
  for (const auto& file : found.files.all)
    candidates.consider(file, binaries::Candidates::OnMismatch::kIgnore);
  bool is_cached = false;
  for (const std::filesystem::path& entry :
       cache_entries(paths_, binary.identity.build_id, binary.path)) {
    for (const char* name : {"elf", "debug", "vdso"}) {
      is_cached |= candidates.consider(entry / name, binaries::Candidates::OnMismatch::kIgnore);
    }
  }
  if (!is_cached) return found;
  for (const binaries::RejectedFile& file : found.rejected) candidates.reject(file);
  binaries::FoundBinary cached = candidates.result();
  std::ranges::copy(found.paths, std::back_inserter(cached.paths));
  cached.found_in = found.found_in;
  return cached;
}

binaries::FoundBinary MappedFiles::find_by_name(const Mapping& mapping,
                                                const binaries::BoardBinary& binary) {
  using enum LocalFiles::Match;
  const arch::Arch arch = binary.identity.arch;
  const LocalFiles::File local = local_.find(mapping);
  FindByName::Choice choice;
  if (local.match == kSame) choice = FindByName::check(local.path, mapping, arch);
  const bool is_verified = choice.file != nullptr;
  if (!choice.file) choice = by_name_.choose(mapping, arch);
  if (!choice.file && choice.rejected.empty()) {
    if (local.match == kLikely) choice = FindByName::check(local.path, mapping, arch);
    if (local.match == kChanged) {
      choice.rejected.push_back({local.path, "it is no longer the file that was recorded", true});
    }
  }
  if (!choice.file) {
    const bool is_mismatch =
        std::ranges::any_of(choice.rejected, &binaries::RejectedFile::is_other_build);
    return {
        .status = is_mismatch ? model::SymbolStatus::kMismatched : model::SymbolStatus::kMissing,
        .rejected = std::move(choice.rejected)};
  }
  if (is_verified) {
    local_files_.insert(mapping.path);
  } else {
    unverified_files_[mapping.path] = choice.file->name();
  }
  // Its own identity leads to its unstripped copy and its debug file.
  binaries::BoardBinary chosen = identify(*choice.file, binary.path);
  return find_by_id(chosen);
}

void MappedFiles::explain(std::vector<model::Warning>& warnings) const {
  std::vector<std::string> unverified;
  std::vector<std::string> unknown;
  for (const stacks::BinaryTable::Entry& binary : binaries_.entries()) {
    if (!binary.is_resolved || !binary.board.identity.build_id.empty()) continue;
    if (const auto file = unverified_files_.find(binary.board.path);
        file != unverified_files_.end()) {
      unverified.push_back(file->second);
    } else if (binary.board.path.starts_with('/') && !local_files_.contains(binary.board.path)) {
      unknown.push_back(binary.board.path);
    }
  }
  const auto listed = [](std::vector<std::string>& names) {
    const size_t more = names.size() - std::min(names.size(), kFilesNamed);
    names.resize(names.size() - more);
    return fmt::format("{}{}", fmt::join(names, ", "),
                       more > 0 ? fmt::format(" and {} more", more) : "");
  };
  if (!unverified.empty()) {
    warnings.push_back(
        {"symbols-unverified",
         fmt::format("unverified, since perf.data has no build id to check them by: {}. Name and "
                     "size match, but another build gives wrong names; record with --buildid-mmap, "
                     "or to a file with --buildid-all and no -z",
                     listed(unverified))});
  }
  if (!unknown.empty()) {
    warnings.push_back(
        {"no-build-id",
         fmt::format("perf.data has no build id for {}, so only a file of the same name from -s or "
                     "--sysroot is tried; give the file that ran, or record with --buildid-mmap",
                     listed(unknown))});
  }
}

}  // namespace flame::host::perf_data
