#include "host/profiling/binaries/symbol_paths.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "common/base/error.h"
#include "common/base/unique_fd.h"
#include "host/profiling/binaries/board_paths.h"
#include "host/profiling/binaries/elf_sections.h"
#include "host/profiling/binaries/split_dwarf.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;
using OnMismatch = Candidates::OnMismatch;

// Whether the user may have meant `file` for the board's binary `name`. A file that they named
// themselves gets more latitude: gateway.old, gateway.v2.
bool has_same_name(std::string_view file, std::string_view name, bool is_in_tree) {
  const auto before_dot = [](std::string_view text) { return text.substr(0, text.find('.')); };
  return program_stem(file) == program_stem(name) ||
         (!is_in_tree && before_dot(file) == before_dot(name));
}

base::ElfIdentity identity_of(const fs::path& path) {
  const base::UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  auto identity = identify_elf(fd.get(), path.native());
  return identity ? *std::move(identity) : ElfFile::open(path)->identity();  // That says why not.
}

// The root file system whose C library this is, as the start of its path: "out/target/" for
// out/target/usr/lib/riscv64-linux-gnu/libc.so.6. Nothing for any other file.
std::optional<std::string> root_of_c_library(const IndexedFile& file) {
  if (!std::ranges::any_of(std::array{"libc.so", "libc-2.", "ld-musl-", "libuClibc"},
                           [&](const char* start) { return file.name.starts_with(start); })) {
    return std::nullopt;
  }
  fs::path directory = file.path.parent_path();
  for (int level = 0; level < 3; ++level, directory = directory.parent_path()) {
    const fs::path name = directory.filename();
    if (name != "lib" && name != "lib32" && name != "lib64") continue;
    directory = directory.parent_path();
    return (directory.filename() == "usr" ? directory.parent_path() : directory) / "";
  }
  return std::nullopt;
}

// Whether it is installed in a root file system within `tree`, as everybody's programs are.
bool is_installed(std::string_view path, const std::vector<IndexedFile>& tree) {
  if (path.find("usr/lib/debug/") != std::string_view::npos) return true;
  return std::ranges::any_of(tree, [&](const IndexedFile& file) {
    const std::optional<std::string> root = root_of_c_library(file);
    return root && std::ranges::any_of(
                       std::array{"bin/", "sbin/", "lib/", "lib32/", "lib64/", "usr/", "opt/"},
                       [&](const char* directory) { return path.starts_with(*root + directory); });
  });
}

}  // namespace

SymbolPath::SymbolPath(fs::path path, const std::optional<fs::path>& indexes)
    : path_(std::move(path)) {
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (error) throw base::errno_error("cannot read symbols from " + path_.string(), error.value());
  if (fs::is_directory(status)) {
    tree_.emplace(path_, Symlinks::kFollow, indexes);
  } else {
    only_file_.push_back({path_, path_.filename().string(), identity_of(path_)});
  }
}

void SymbolPath::refresh() {
  if (tree_) tree_->refresh();
}

bool SymbolPath::consider(Candidates& candidates, const IndexedFile& file,
                          OnMismatch if_wrong) const {
  if (!candidates.consider(file.path, if_wrong)) return false;
  if (!tree_ || !is_installed(file.path.native(), files()))
    candidates.note_found_in(model::FoundIn::kSymbolPath);
  return true;
}

bool SymbolPath::consider_matches(Candidates& candidates, OnMismatch if_wrong) {
  bool matched = false;
  for (const IndexedFile& file : files()) {
    if (candidates.may_match(file.identity)) matched |= consider(candidates, file, if_wrong);
  }
  is_used_ |= matched;
  return matched;
}

bool SymbolPath::search_by_identity(Candidates& candidates) {
  if (!is_fresh()) {
    // Each file is opened and judged as it is now, so an old index can miss but not mislead.
    const bool matched = consider_matches(candidates, OnMismatch::kIgnore);
    if (matched && candidates.has_everything()) return true;
    refresh();
  }
  // With a build id, all that can be wrong now is damage, which is worth a word.
  const bool has_id = !candidates.binary().identity.build_id.empty();
  return consider_matches(candidates, has_id ? OnMismatch::kReport : OnMismatch::kIgnore);
}

bool SymbolPath::search_by_name(Candidates& candidates) {
  const std::string name = path_on_board(candidates.binary().path).filename();
  const auto link = candidates.debug_link();
  const auto is_for_board = [&](const IndexedFile& file) {
    return file.identity.arch == candidates.binary().identity.arch;
  };
  // A cross build also makes tools for the workstation, often of the same names.
  const bool is_cross_build = std::ranges::any_of(files(), is_for_board);
  bool matched = false;
  for (const IndexedFile& file : files()) {
    if (file.identity.segments.empty()) continue;
    if (has_same_name(file.name, name, tree_.has_value()) || (link && file.name == link->name)) {
      const bool is_tool = is_cross_build && !is_for_board(file);
      matched |= consider(candidates, file, is_tool ? OnMismatch::kMention : OnMismatch::kReport);
    } else if (!tree_ && file.identity.build_id.empty()) {
      matched |= consider(candidates, file, OnMismatch::kIgnore);
    }
  }
  is_used_ |= matched;
  return matched;
}

void SymbolPath::explain_miss(Candidates& candidates) const {
  const std::string among = ", among " + std::to_string(files().size()) +
                            (files().size() == 1 ? " ELF file" : " ELF files");
  candidates.tried("-s " + path_.string(),
                   tree_ ? "it has no file of this build" + among : "it is not of this build");
}

void SymbolPath::search_kernel_file(KernelCandidates& candidates) {
  const auto search = [&](KernelCandidates& among) {
    for (const IndexedFile& file : files()) {
      if (among.is_worth_a_look(file)) is_used_ |= among.consider(file.path);
    }
  };
  if (!is_fresh()) {
    KernelCandidates trial = candidates;
    search(trial);
    if (trial.result().status == model::SymbolStatus::kDebugInfo) {
      candidates = std::move(trial);
      return;
    }
    refresh();
  }
  search(candidates);
}

void SymbolPath::offer_supplement(ElfFile& file) {
  const auto wanted = file.missing_supplement();
  if (!wanted) return;
  refresh();
  for (const IndexedFile& offered : files()) {
    if (offered.identity.build_id != wanted->build_id) continue;
    file.offer_supplement(offered.path);
    is_used_ = true;
  }
}

void SymbolPath::search_split_dwarf(SplitDwarf& split, const fs::path& program) {
  const auto search = [&] {
    for (const IndexedFile& file : files()) {
      if (!file.identity.segments.empty() || !file.identity.build_id.empty()) continue;
      is_used_ |= tree_ ? split.offer_from_tree(file.path, program) : split.offer(file.path);
    }
  };
  if (!split.is_complete()) search();
  if (!split.is_complete() && !is_fresh()) {
    refresh();
    search();
  }
  // It may have been found beside the program before it was offered.
  is_used_ |= !tree_ && split.uses(path_);
}

std::optional<UnusedSymbolPath> SymbolPath::if_unused() const {
  if (is_used_) return std::nullopt;
  return UnusedSymbolPath{path_.string(), tree_.has_value(),
                          tree_ ? std::string() : only_file_.front().identity.build_id};
}

}  // namespace flame::host::binaries
