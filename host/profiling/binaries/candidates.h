#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/profiling/binaries/binary_finder.h"

namespace flame::host::binaries {

struct DebugLink {
  std::string name;
  uint32_t crc = 0;
};

// The files considered for one binary. It keeps those verified to be of its build, and the reasons
// for rejecting the others.
class Candidates {
 public:
  // Whether a file of another build is worth telling the user about.
  // kMention lists it, but does not take it for the user's mistake.
  enum class OnMismatch { kIgnore, kMention, kReport };

  // What, besides the code, ends the search. Opening DWARF may mean decompressing it.
  enum class Goal { kDebugInfo, kSymbols };

  explicit Candidates(const BoardBinary& binary, Goal goal = Goal::kDebugInfo)
      : binary_(binary), goal_(goal) {}

  // Whether a file with these headers could be of this build.
  bool may_match(const base::ElfIdentity& identity) const;
  // Why the file is not proven to be of this build; nothing if it is.
  std::optional<RejectedFile> objection_to(const ElfFile& file) const;

  // Returns whether the file is of this build.
  bool consider(const std::filesystem::path& path, OnMismatch if_wrong);
  void consider(std::shared_ptr<ElfFile> file, OnMismatch if_wrong);
  // The same for a file that a board supplied. It gives only what the user's files lack.
  void consider_boards(std::shared_ptr<ElfFile> file, OnMismatch if_wrong);
  void reject(RejectedFile file) { rejected_.push_back(std::move(file)); }
  // Notes a place that was searched without result.
  void tried(std::string place, std::string outcome) {
    places_tried_.push_back({std::move(place), std::move(outcome)});
  }
  void note_found_in(model::FoundIn place) { found_in_ = std::max(found_in_, place); }
  // Where no file has symbols, takes those that a stripped one carries in .gnu_debugdata.
  void add_mini_debug_info();

  const BoardBinary& binary() const { return binary_; }
  // How often a file was found to be of this build, the same one again included.
  size_t match_count() const { return match_count_; }

  bool has_code() const { return std::ranges::any_of(files_, &ElfFile::has_code); }
  bool has_symbol_table() const { return std::ranges::any_of(files_, &ElfFile::has_symbol_table); }
  bool has_debug_info() const { return std::ranges::any_of(files_, &ElfFile::has_debug_info); }
  bool has_symbols() const { return has_symbol_table() || has_debug_info(); }
  // Only the user's symbols count.
  bool has_everything() const;
  bool is_users(const ElfFile& file) const;
  uint64_t largest_code_file_bytes() const;

  const std::vector<std::shared_ptr<ElfFile>>& files() const { return files_; }
  // Where the accepted files that came from a path really are.
  const std::set<std::filesystem::path>& paths() const { return paths_; }
  // Of the first accepted file that has one.
  const std::optional<DebugLink>& debug_link() const { return debug_link_; }

  FoundBinary result() const;

 private:
  void accept(std::shared_ptr<ElfFile> file);
  bool has_same_code(const ElfFile& file) const;
  void choose_files(FoundBinary& found) const;

  const BoardBinary& binary_;
  Goal goal_;
  std::vector<std::shared_ptr<ElfFile>> boards_files_;
  std::vector<std::shared_ptr<ElfFile>> files_;
  std::set<std::filesystem::path> paths_;
  std::map<std::filesystem::path, RejectedFile> rejected_paths_;
  std::optional<DebugLink> debug_link_;
  std::vector<RejectedFile> rejected_;
  std::vector<RejectedFile> spare_copies_;
  std::vector<RejectedFile> places_tried_;
  size_t match_count_ = 0;
  model::FoundIn found_in_ = model::FoundIn::kElsewhere;
};

}  // namespace flame::host::binaries
