#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "host/profiling/binaries/elf_file.h"

namespace flame::host::binaries {

// One unit's part of each section of a .dwo file or .dwp package.
struct SplitSections {
  std::string_view info;
  std::string_view abbreviations;
  std::string_view string_offsets;
  std::string_view strings;
  std::string_view range_lists;
};

using SplitIndex = std::unordered_map<uint64_t, SplitSections>;  // By DWO id.

// Cuts a package's sections up as its .debug_cu_index says, in GNU's version 2 or DWARF's
// version 5. Throws Error.
SplitIndex read_package_index(std::string_view index, const SplitSections& whole);

// Split DWARF as libdw reads it. libdw 0.188 knows no packages, and follows a skeleton only to the
// path that the compiler wrote, so it is shown a made-up .dwo file of just these sections. It
// cannot give the addresses or source files of the entries, which are the skeleton's.
class SplitUnits {
 public:
  // The sections lie in `owner`.
  SplitUnits(const SplitSections& sections, std::shared_ptr<ElfFile> owner);
  SplitUnits(const SplitUnits&) = delete;
  ~SplitUnits();

  const SplitSections& sections() const { return sections_; }
  // The root entry of each compilation unit, by DWO id.
  const std::unordered_map<uint64_t, Dwarf_Die>& roots() const { return roots_; }

 private:
  SplitSections sections_;
  std::shared_ptr<ElfFile> owner_;
  std::string headers_;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
  std::unordered_map<uint64_t, Dwarf_Die> roots_;
};

// A .dwo file or a .dwp package.
struct SplitFile {
  // Throws Error unless it has a unit.
  static SplitFile open(const std::filesystem::path& path);

  // Whether the unit gives all its functions the length 0.
  bool has_lost_lengths(uint64_t id) const;

  std::shared_ptr<ElfFile> elf;
  SplitIndex units;
  bool is_package = false;
};

}  // namespace flame::host::binaries
