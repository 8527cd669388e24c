#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/binaries/split_file.h"

namespace flame::host::binaries {

// Nothing unless `root` is a skeleton: what -gsplit-dwarf leaves of a unit in the binary, with its
// addresses and lines but no functions.
std::optional<uint64_t> dwo_id_of(Dwarf_Die root);

// The .dwp packages and .dwo files that complete one binary's skeletons. A name only says where to
// look; a unit is matched by its DWO id.
class SplitDwarf {
 public:
  // Looks beside `file`, and where the compiler wrote.
  explicit SplitDwarf(const ElfFile& file);

  // These return whether the file had a missing unit.
  bool offer(const std::filesystem::path& path) { return take_units(path, /*is_expected=*/true); }
  // Opens a .dwo file only if a missing unit names it, since a build tree has thousands.
  bool offer_from_tree(const std::filesystem::path& path, const std::filesystem::path& program);
  void search_beside(const std::filesystem::path& program);

  bool has_units() const { return !missing_.empty() || !sources_.empty(); }
  bool is_complete() const { return missing_.empty(); }
  bool is_missing(uint64_t id) const { return missing_.contains(id); }
  bool uses(const std::filesystem::path& path) const;
  // Why units are missing, and the remedy.
  std::string explain_missing() const;
  // Adds the files that were used or rejected, and what is missing.
  void describe(FoundBinary& found) const;

  // Null if the unit is missing. Otherwise `id` is among the roots.
  std::unique_ptr<SplitUnits> open(uint64_t id) const;

 private:
  struct Source {
    std::filesystem::path path;
    std::optional<SplitFile> package;  // A .dwo file is opened again if its code is ever sampled.
  };

  bool take_units(const std::filesystem::path& path, bool is_expected);

  std::string file_name_;
  std::map<uint64_t, std::filesystem::path> missing_;  // The path that the compiler wrote to.
  std::set<std::filesystem::path> dwo_names_;
  std::set<std::filesystem::path> searched_;
  std::set<std::filesystem::path> opened_;
  std::vector<Source> sources_;
  std::map<uint64_t, size_t> source_by_id_;
  std::vector<RejectedFile> rejected_;  // Those that should have had a missing unit.
  bool has_lost_lengths_ = false;
};

}  // namespace flame::host::binaries
