#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "host/profiling/import/perf_data/find_by_name.h"
#include "host/profiling/stacks/address_space.h"
#include "host/profiling/stacks/binary_table.h"

namespace flame::perf_data {

// perf.data has no program headers, so a mapping's link addresses are known only once its file is
// found. That waits for the process's first sample: a whole system maps much that never runs.
class MappedFiles {
 public:
  MappedFiles(const Description& description, const SearchPaths& paths, BinaryTable& binaries)
      : description_(description), paths_(paths), binaries_(binaries), by_name_(paths) {}

  void map(Mapping mapping, AddressSpace& space);
  // Call before the regions of `space` are used.
  void find_files(AddressSpace& space);

  // Adds which of the files in use are unverified.
  void explain(std::vector<Warning>& warnings) const;

 private:
  BinaryId binary_id(const Mapping& mapping);
  FoundBinary find_by_id(BoardBinary& binary);
  FoundBinary find_by_name(const Mapping& mapping, const BoardBinary& binary);

  const Description& description_;
  const SearchPaths& paths_;
  BinaryTable& binaries_;
  FindByName by_name_;
  std::vector<Mapping> mappings_;
  std::map<std::pair<std::string, std::string>, BinaryId> ids_;  // By path and build id.
  std::map<std::string, std::string> unverified_files_;          // By the path on the board.
};

}  // namespace flame::perf_data
