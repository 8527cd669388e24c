#include "host/profiling/binaries/candidates.h"

#include <elfutils/libdwelf.h>

#include <bitset>
#include <tuple>

#include "common/base/error.h"
#include "host/profiling/binaries/board_paths.h"
#include "host/profiling/binaries/cache_space.h"
#include "host/profiling/binaries/checked_file.h"
#include "host/profiling/binaries/elf_sections.h"
#include "host/profiling/binaries/packed_sections.h"
#include "host/profiling/golang/table_search.h"
#include "host/profiling/model/known_binaries.h"
#include "host/support/text.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;

std::string id_text(std::string_view id) {
  constexpr size_t kMaxShownBytes = 64;
  return id.empty() ? "none" : support::to_hex(id.substr(0, kMaxShownBytes));
}

std::string both_ids(const std::string& kind, std::string_view ours, std::string_view boards) {
  return "its " + kind + " is " + id_text(ours) + ", and the board's is " + id_text(boards);
}

bool is_same_arch(arch::Arch file, arch::Arch board) {
  return board == arch::Arch::kUnknown || file == board;
}

std::optional<DebugLink> read_debug_link(const ElfFile& file) {
  GElf_Word crc = 0;
  const char* name = dwelf_elf_gnu_debuglink(file.elf(), &crc);
  if (name == nullptr) return std::nullopt;
  return DebugLink{fs::path(name).filename().string(), crc};
}

struct FileRange {
  uint64_t begin = 0;
  uint64_t end = 0;
};

std::optional<FileRange> find_run_path(const ElfFile& file) {
  for (const Section& section : sections_of(file.elf())) {
    GElf_Shdr strings;
    if (section.header.sh_type != SHT_DYNAMIC ||
        gelf_getshdr(elf_getscn(file.elf(), section.header.sh_link), &strings) == nullptr) {
      continue;
    }
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(data, index, &entry) != nullptr; ++index) {
      if (entry.d_tag != DT_RPATH && entry.d_tag != DT_RUNPATH) continue;
      const char* text = elf_strptr(file.elf(), section.header.sh_link, entry.d_un.d_val);
      if (text == nullptr) continue;
      const uint64_t begin = strings.sh_offset + entry.d_un.d_val;
      return FileRange{begin, begin + std::string_view(text).size()};
    }
  }
  return std::nullopt;
}

std::string hash_without(const ElfFile& file, FileRange blank) {
  const base::ReadAt read = base::read_from_memory(file.image());
  return base::read_code_hash([&](uint64_t offset, void* out, size_t bytes) {
    if (!read(offset, out, bytes)) return false;
    const uint64_t begin = std::max(offset, blank.begin);
    const uint64_t end = std::min(offset + bytes, blank.end);
    if (begin < end) std::fill_n(static_cast<char*>(out) + (begin - offset), end - begin, '\0');
    return true;
  });
}

// Installing a program often overwrites its RPATH or RUNPATH in place, as CMake and Buildroot do,
// which changes the code hash. Whether that string of `built` is all that tells the two apart.
bool differs_only_in_run_path(const ElfFile& built, const ElfFile& installed) {
  const std::optional<FileRange> run_path = find_run_path(built);
  if (!run_path) return false;
  const std::string hash = hash_without(built, *run_path);
  return !hash.empty() && hash == hash_without(installed, *run_path);
}

bool has_go_function_table(const std::shared_ptr<ElfFile>& file) {
  return file && golang::find_function_table(file->elf());
}

// Stripping a Go program changes its code hash.
bool strips_to(const std::string& code_hash, const ElfFile& file) {
  return !code_hash.empty() && golang::find_function_table(file.elf()) &&
         base::read_stripped_code_hash(base::read_from_memory(file.image())) == code_hash;
}

RejectedFile spare_copy(const ElfFile& file) {
  return {file.name(), "it is of this build, but adds nothing to what was used"};
}

// Samples have the board's addresses. Where the input lacks its segments, the code's stand for
// them.
void agree_on_addresses(const BinaryFiles& files, std::vector<base::LoadSegment> segments) {
  if (files.all.empty()) return;
  if (segments.empty()) segments = (files.code ? files.code : files.all[0])->identity().segments;
  for (const auto& file : files.all) file->move_to(segments);
}

// perf may hash only a function's code for its build id, and two functions can have the same code.
// Its cache keeps the file's name as that of a directory.
bool is_other_jitted_function(const ElfFile& file, const BoardBinary& binary) {
  if (!model::is_jitted(binary.path)) return false;
  std::error_code error;
  const fs::path real = fs::canonical(file.name(), error);
  return std::ranges::any_of(real, [&](const fs::path& part) {
    return model::is_jitted(part.native()) && part != fs::path(binary.path).filename();
  });
}

}  // namespace

bool Candidates::has_same_code(const ElfFile& file) const {
  return std::ranges::any_of(files_, [&](const auto& proven) {
    return proven->has_code() && differs_only_in_run_path(file, *proven);
  });
}

bool Candidates::may_match(const base::ElfIdentity& identity) const {
  const base::ElfIdentity& wanted = binary_.identity;
  if (!is_same_arch(identity.arch, wanted.arch)) return false;
  if (!wanted.build_id.empty()) return identity.build_id == wanted.build_id;
  // Spares hashing every file of a tree.
  return std::ranges::all_of(wanted.segments, [&](const base::LoadSegment& segment) {
    return !segment.executable || std::ranges::count(identity.segments, segment) > 0;
  });
}

std::optional<RejectedFile> Candidates::objection_to(const ElfFile& file) const {
  const base::ElfIdentity& wanted = binary_.identity;
  const base::ElfIdentity& offered = file.identity();
  const auto other_build = [&](std::string reason) {
    return RejectedFile{file.name(), std::move(reason), true};
  };
  const std::string build_ids = both_ids("build id", offered.build_id, wanted.build_id);
  if (!is_same_arch(offered.arch, wanted.arch)) {
    return other_build("it is for " + std::string(arch::arch_name(offered.arch)) + ", not " +
                       std::string(arch::arch_name(wanted.arch)) + "; " + build_ids);
  }
  if (!wanted.build_id.empty()) {
    if (offered.build_id != wanted.build_id) return other_build(build_ids);
    if (is_other_jitted_function(file, binary_)) {
      return RejectedFile{file.name(), "it has the same code, but is another function's file"};
    }
    if (file.has_code() || file.has_symbol_table() || file.dwarf() != nullptr) return std::nullopt;
    return RejectedFile{file.name(), "it is truncated or damaged: it has neither code nor symbols"};
  }
  if (file.has_code()) {
    const std::string hash = base::read_code_hash(base::read_from_memory(file.image()));
    if ((!hash.empty() && hash == binary_.code_hash) || has_same_code(file)) return std::nullopt;
    if (strips_to(binary_.code_hash, file)) return std::nullopt;
    return other_build(offered.build_id.empty() ? both_ids("code hash", hash, binary_.code_hash)
                                                : build_ids);
  }
  if (!debug_link_) {
    return RejectedFile{file.name(),
                        "it has no code to compare, and no build id or .gnu_debuglink ties it to "
                        "the board's binary; give the unstripped binary, or link with --build-id"};
  }
  const uint32_t crc = crc32_of(file.image());
  if (crc == debug_link_->crc) return std::nullopt;
  return other_build("its CRC is " + std::to_string(crc) + ", and the board's binary asks for " +
                     std::to_string(debug_link_->crc));
}

bool Candidates::consider(const fs::path& path, OnMismatch if_wrong) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  // Merely opening a device can have an effect.
  if (error || !fs::is_regular_file(real, error)) return false;
  if (paths_.contains(real)) {
    ++match_count_;
    return true;
  }
  std::shared_ptr<ElfFile> file;
  std::optional<RejectedFile> objection;
  try {
    file = ElfFile::open(path);
    objection = objection_to(*file);
  } catch (const base::Error& failure) {
    objection = {path.string(), failure.what()};
  }
  // A debug file may be judged again, once the debug link is known. The last verdict stands.
  if (objection) {
    if (if_wrong == OnMismatch::kMention) objection->is_other_build = false;
    if (if_wrong != OnMismatch::kIgnore) rejected_paths_[real] = std::move(*objection);
    return false;
  }
  rejected_paths_.erase(real);
  paths_.insert(real);
  if (is_in_cache(real)) {
    file->mark_as_from_board();
    boards_files_.push_back(file);
  }
  accept(std::move(file));
  return true;
}

void Candidates::consider(std::shared_ptr<ElfFile> file, OnMismatch if_wrong) {
  auto objection = objection_to(*file);
  if (!objection) {
    accept(std::move(file));
  } else if (if_wrong == OnMismatch::kReport) {
    reject(std::move(*objection));
  }
}

void Candidates::consider_boards(std::shared_ptr<ElfFile> file, OnMismatch if_wrong) {
  boards_files_.push_back(file);
  consider(std::move(file), if_wrong);
}

bool Candidates::is_users(const ElfFile& file) const {
  return std::ranges::none_of(boards_files_, [&](const auto& its) { return its.get() == &file; });
}

bool Candidates::has_everything() const {
  const auto users_have = [&](bool (ElfFile::*has)() const) {
    return std::ranges::any_of(files_,
                               [&](const auto& file) { return is_users(*file) && (*file.*has)(); });
  };
  return has_code() && users_have(&ElfFile::has_symbol_table) &&
         (goal_ == Goal::kSymbols || users_have(&ElfFile::has_debug_info));
}

void Candidates::accept(std::shared_ptr<ElfFile> file) {
  ++match_count_;
  if (has_everything()) {
    spare_copies_.push_back(spare_copy(*file));
    return;
  }
  if (file->image().size() == binary_.sound_debug_file_bytes) file->presume_sound();
  if (goal_ == Goal::kDebugInfo && file->has_unreadable_debug_info()) {
    reject({file->name(),
            "its DWARF is damaged, or in a form that this libdw cannot read, such as the output of "
            "dwz -5"});
  }
  if (!debug_link_) debug_link_ = read_debug_link(*file);
  files_.push_back(std::move(file));
}

void Candidates::add_mini_debug_info() {
  for (const auto& file : std::vector(files_)) {
    if (has_symbols()) return;
    try {
      std::shared_ptr<ElfFile> mini = open_mini_debug_info(*file);
      if (!mini) continue;
      // With neither id nor code, all that vouches for it is the file that it is in.
      if (mini->has_code() || !mini->identity().build_id.empty()) {
        consider(std::move(mini), OnMismatch::kReport);
      } else {
        accept(std::move(mini));
      }
    } catch (const base::Error& failure) {
      reject({file->name(), failure.what()});
    }
  }
}

uint64_t Candidates::largest_code_file_bytes() const {
  uint64_t bytes = 0;
  for (const auto& file : files_) {
    if (file->has_code()) bytes = std::max<uint64_t>(bytes, file->image().size());
  }
  return bytes;
}

// Of each thing that a file can give, the richest file's is taken, but the user's before a board's.
void Candidates::choose_files(FoundBinary& found) const {
  auto ranked = files_;
  std::ranges::stable_sort(ranked, std::greater(), [&](const auto& file) {
    const bool has_dwarf = file->has_debug_info();
    const bool has_table = file->has_symbol_table();
    const bool is_own = is_users(*file);
    return std::tuple(has_dwarf, has_dwarf && is_own, has_table && is_own, has_table,
                      file->image().size());
  });
  std::bitset<4> taken;
  for (const auto& file : ranked) {
    std::bitset<4> gives;
    gives.set(0, file->has_code()).set(1, file->has_symbol_table());
    gives.set(2, file->has_debug_info()).set(3, file->has_debug_frame());
    if ((gives & ~taken).none()) {
      found.passed_over.push_back(spare_copy(*file));
      continue;
    }
    taken |= gives;
    found.files.all.push_back(file);
    if (file->has_code() && !found.files.code) found.files.code = file;
  }
}

FoundBinary Candidates::result() const {
  FoundBinary found{.rejected = rejected_, .passed_over = spare_copies_, .found_in = found_in_};
  // A build tree has many copies of one wrong build, and one warning will do.
  std::set<std::string> reasons;
  for (const auto& [path, file] : rejected_paths_) {
    const bool is_repeat = file.is_other_build && !reasons.insert(file.reason).second;
    (is_repeat ? found.passed_over : found.rejected).push_back(file);
  }
  choose_files(found);
  agree_on_addresses(found.files, binary_.identity.segments);
  found.paths.assign(paths_.begin(), paths_.end());
  if (has_debug_info()) {
    found.status = model::SymbolStatus::kDebugInfo;
    return found;
  }
  std::ranges::copy(places_tried_, std::back_inserter(found.passed_over));
  if (has_symbols() || has_go_function_table(found.files.code)) {
    found.status = model::SymbolStatus::kSymbols;
  } else if (std::ranges::any_of(found.rejected, &RejectedFile::is_other_build)) {
    found.status = model::SymbolStatus::kMismatched;
  } else {
    found.status = has_code() ? model::SymbolStatus::kStripped : model::SymbolStatus::kMissing;
  }
  return found;
}

}  // namespace flame::host::binaries
