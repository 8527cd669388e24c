#pragma once

#include <map>
#include <vector>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/import/perf_data/records.h"
#include "host/profiling/stacks/resolver.h"

namespace flame::host::perf_data {

// Tells the resolver of the recorded kernel: from perf's copy of its kallsyms, or a vmlinux. Both
// are found by build id, and moved to where the kernel lay in this boot.
class KallsymsLoader {
 public:
  KallsymsLoader(const Description& description, const binaries::SearchPaths& paths,
                 stacks::Resolver& resolver);

  // Of the kernel itself, or a module.
  void map(const Mapping& mapping);
  // Call before a kernel address is named.
  void load();

  // Call before Resolver::explain_names, which knows whether a vmlinux made up for missing symbols.
  void explain(std::vector<model::Warning>& warnings) const;

 private:
  bool load_kallsyms(const std::filesystem::path& path);

  const binaries::SearchPaths& paths_;
  stacks::Resolver& resolver_;
  stacks::KernelImageRecord image_;
  std::map<uint64_t, uint64_t> module_ends_;  // By start.
  std::vector<stacks::KernelModuleMmapRecord> new_modules_;
  uint64_t kernel_start_ = 0;
  bool is_loaded_ = false;
  bool has_kallsyms_ = false;
};

}  // namespace flame::host::perf_data
