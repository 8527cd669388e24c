#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "host/profiling/import/perf_data/find_by_name.h"
#include "host/profiling/import/perf_data/local_files.h"
#include "host/profiling/stacks/address_space.h"
#include "host/profiling/stacks/binary_table.h"

namespace flame::host::perf_data {

// perf.data has no program headers, so a mapping's link addresses are known only once its file is
// found. That waits for the process's first sample: a whole system maps much that never runs.
class MappedFiles {
 public:
  MappedFiles(const Description& description, const binaries::SearchPaths& paths,
              stacks::BinaryTable& binaries)
      : description_(description),
        paths_(paths),
        binaries_(binaries),
        by_name_(paths),
        local_(description, paths.host_root) {}

  void map(Mapping mapping, stacks::AddressSpace& space);
  // Call before the regions of `space` are used.
  void find_files(const stacks::AddressSpace& space);

  // Adds which of the files in use are unverified.
  void explain(std::vector<model::Warning>& warnings) const;

 private:
  stacks::BinaryId binary_id(const Mapping& mapping);
  binaries::FoundBinary find_jitted(const Mapping& mapping);
  binaries::FoundBinary find_by_id(binaries::BoardBinary& binary);
  binaries::FoundBinary find_by_name(const Mapping& mapping, const binaries::BoardBinary& binary);

  const Description& description_;
  const binaries::SearchPaths& paths_;
  stacks::BinaryTable& binaries_;
  FindByName by_name_;
  LocalFiles local_;
  std::vector<Mapping> mappings_;
  // By path and build id or, without one, inode and generation.
  std::map<std::tuple<std::string, std::string, uint64_t, uint64_t>, stacks::BinaryId> ids_;
  std::set<std::string> local_files_;  // The paths whose files are surely those that were mapped.
  std::map<std::string, std::string> unverified_files_;  // By the path on the board.
};

}  // namespace flame::host::perf_data
