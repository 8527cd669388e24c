#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "host/profiling/binaries/candidates.h"
#include "host/profiling/binaries/elf_index.h"
#include "host/profiling/binaries/kernel_candidates.h"

namespace flame::host::binaries {

// One -s path: a file or a tree. A tree is scanned only after a miss in its stored index.
class SymbolPath {
 public:
  // Throws Error if it does not exist, or is a file but not ELF.
  SymbolPath(std::filesystem::path path, const std::optional<std::filesystem::path>& indexes);

  void refresh();

  // These two return whether it holds a file of the build.
  bool search_by_identity(Candidates& candidates);
  // Call once the code and the debug link are known. It finds the files that only those can verify,
  // and the files of other builds that the user should be told about.
  bool search_by_name(Candidates& candidates);
  void explain_miss(Candidates& candidates) const;

  void search_kernel_file(KernelCandidates& candidates);
  void offer_supplement(ElfFile& file);
  void search_split_dwarf(SplitDwarf& split, const std::filesystem::path& program);

  const std::filesystem::path& path() const { return path_; }
  std::optional<UnusedSymbolPath> if_unused() const;

 private:
  const std::vector<IndexedFile>& files() const { return tree_ ? tree_->files() : only_file_; }
  bool is_fresh() const { return !tree_ || tree_->is_fresh(); }
  bool consider(Candidates& candidates, const IndexedFile& file,
                Candidates::OnMismatch if_wrong) const;
  bool consider_matches(Candidates& candidates, Candidates::OnMismatch if_wrong);

  std::filesystem::path path_;
  std::optional<TreeIndex> tree_;
  std::vector<IndexedFile> only_file_;
  bool is_used_ = false;
};

}  // namespace flame::host::binaries
