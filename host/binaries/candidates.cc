#include "host/binaries/candidates.h"

#include <elfutils/libdwelf.h>

#include <algorithm>
#include <bitset>
#include <tuple>

#include "host/binaries/checksum.h"
#include "host/binaries/packed_sections.h"
#include "host/binaries/run_path.h"
#include "host/support/text.h"
#include "proto/error.h"

namespace flame {
namespace {

namespace fs = std::filesystem;

std::string id_text(std::string_view id) {
  constexpr size_t kMaxShownBytes = 64;
  return id.empty() ? "none" : to_hex(id.substr(0, kMaxShownBytes));
}

std::string both_ids(const std::string& kind, std::string_view ours, std::string_view boards) {
  return "its " + kind + " is " + id_text(ours) + ", and the board's is " + id_text(boards);
}

bool is_same_arch(Arch file, Arch board) {
  return board == Arch::kUnknown || file == board;
}

std::optional<DebugLink> read_debug_link(const ElfFile& file) {
  GElf_Word crc = 0;
  const char* name = dwelf_elf_gnu_debuglink(file.elf(), &crc);
  if (name == nullptr) return std::nullopt;
  return DebugLink{fs::path(name).filename().string(), crc};
}

RejectedFile spare_copy(const ElfFile& file) {
  return {file.name(), "it is of this build, but adds nothing to what was used"};
}

}  // namespace

bool Candidates::has_same_code(const ElfFile& file) const {
  return std::ranges::any_of(files_, [&](const auto& proven) {
    return proven->has_code() && differs_only_in_run_path(file, *proven);
  });
}

bool Candidates::may_match(const ElfIdentity& identity) const {
  const ElfIdentity& wanted = binary_.identity;
  if (!is_same_arch(identity.arch, wanted.arch)) return false;
  if (!wanted.build_id.empty()) return identity.build_id == wanted.build_id;
  // Spares hashing every file of a tree.
  return std::ranges::all_of(wanted.segments, [&](const LoadSegment& segment) {
    return !segment.executable || std::ranges::count(identity.segments, segment) > 0;
  });
}

std::optional<RejectedFile> Candidates::objection_to(const ElfFile& file) const {
  const ElfIdentity& wanted = binary_.identity;
  const ElfIdentity& offered = file.identity();
  const auto other_build = [&](std::string reason) {
    return RejectedFile{file.name(), std::move(reason), true};
  };
  const std::string build_ids = both_ids("build id", offered.build_id, wanted.build_id);
  if (!is_same_arch(offered.arch, wanted.arch)) {
    return other_build("it is for " + std::string(arch_name(offered.arch)) + ", not " +
                       std::string(arch_name(wanted.arch)) + "; " + build_ids);
  }
  if (!wanted.build_id.empty()) {
    if (offered.build_id != wanted.build_id) return other_build(build_ids);
    if (file.has_code() || file.has_symbol_table() || file.dwarf() != nullptr) return std::nullopt;
    return RejectedFile{file.name(), "it is truncated or damaged: it has neither code nor symbols"};
  }
  if (file.has_code()) {
    const std::string hash = read_code_hash(read_from_memory(file.image()));
    if ((!hash.empty() && hash == binary_.code_hash) || has_same_code(file)) return std::nullopt;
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

bool Candidates::consider(const fs::path& path, IfWrong if_wrong) {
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
  } catch (const Error& failure) {
    objection = {path.string(), failure.what()};
  }
  // A debug file may be judged again, once the debug link is known. The last verdict stands.
  if (objection) {
    if (if_wrong == IfWrong::kMention) objection->is_other_build = false;
    if (if_wrong != IfWrong::kIgnore) rejected_paths_[real] = std::move(*objection);
    return false;
  }
  rejected_paths_.erase(real);
  paths_.insert(real);
  accept(std::move(file));
  return true;
}

void Candidates::consider(std::shared_ptr<ElfFile> file, IfWrong if_wrong) {
  auto objection = objection_to(*file);
  if (!objection) {
    accept(std::move(file));
  } else if (if_wrong == IfWrong::kReport) {
    reject(std::move(*objection));
  }
}

void Candidates::accept(std::shared_ptr<ElfFile> file) {
  ++match_count_;
  if (has_everything()) {
    spare_copies_.push_back(spare_copy(*file));
    return;
  }
  if (file->has_unreadable_debug_info()) {
    reject({file->name(),
            "its DWARF is damaged, or in a form that this libdw cannot read, such as the output of "
            "dwz -5"});
  }
  if (!debug_link_) debug_link_ = read_debug_link(*file);
  files_.push_back(std::move(file));
}

void Candidates::reject(RejectedFile file) {
  rejected_.push_back(std::move(file));
}

void Candidates::tried(std::string place, std::string outcome) {
  places_tried_.push_back({std::move(place), std::move(outcome)});
}

void Candidates::add_mini_debug_info() {
  for (const auto& file : std::vector(files_)) {
    if (has_symbols()) return;
    try {
      std::shared_ptr<ElfFile> mini = open_mini_debug_info(*file);
      if (!mini) continue;
      // With neither id nor code, all that vouches for it is the file that it is in.
      if (mini->has_code() || !mini->identity().build_id.empty()) {
        consider(std::move(mini), IfWrong::kReport);
      } else {
        accept(std::move(mini));
      }
    } catch (const Error& failure) {
      reject({file->name(), failure.what()});
    }
  }
}

bool Candidates::has_debug_info() const {
  return std::ranges::any_of(files_, &ElfFile::has_debug_info);
}

bool Candidates::has_code() const {
  return std::ranges::any_of(files_, &ElfFile::has_code);
}

bool Candidates::has_symbols() const {
  return std::ranges::any_of(files_, &ElfFile::has_symbol_table) || has_debug_info();
}

bool Candidates::has_everything() const {
  return has_code() && std::ranges::any_of(files_, &ElfFile::has_symbol_table) && has_debug_info();
}

uint64_t Candidates::largest_code_file_bytes() const {
  uint64_t bytes = 0;
  for (const auto& file : files_) {
    if (file->has_code()) bytes = std::max<uint64_t>(bytes, file->image().size());
  }
  return bytes;
}

// Of each thing that a file can give, the richest file's is taken.
void Candidates::choose_files(FoundBinary& found) const {
  auto ranked = files_;
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& file) {
    return std::tuple(file->has_debug_info(), file->has_symbol_table(), file->image().size());
  });
  std::bitset<4> taken;
  for (const auto& file : ranked) {
    std::bitset<4> gives;
    gives.set(0, file->has_code()).set(1, file->has_symbol_table());
    gives.set(2, file->has_debug_info()).set(3, dwarf_getcfi(file->dwarf()) != nullptr);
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
  FoundBinary found{.rejected = rejected_, .passed_over = spare_copies_};
  // A build tree has many copies of one wrong build, and one warning will do.
  std::set<std::string> reasons;
  for (const auto& [path, file] : rejected_paths_) {
    const bool is_repeat = file.is_other_build && !reasons.insert(file.reason).second;
    (is_repeat ? found.passed_over : found.rejected).push_back(file);
  }
  choose_files(found);
  if (has_debug_info()) {
    found.status = SymbolStatus::kDebugInfo;
    return found;
  }
  std::ranges::copy(places_tried_, std::back_inserter(found.passed_over));
  if (has_symbols()) {
    found.status = SymbolStatus::kSymbols;
  } else if (std::ranges::any_of(found.rejected, &RejectedFile::is_other_build)) {
    found.status = SymbolStatus::kMismatched;
  } else {
    found.status = has_code() ? SymbolStatus::kStripped : SymbolStatus::kMissing;
  }
  return found;
}

}  // namespace flame
