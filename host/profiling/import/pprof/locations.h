#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "host/profiling/import/pprof/tables.h"
#include "host/profiling/stacks/binary_table.h"
#include "host/profiling/unwind/unwinder.h"

namespace flame::host::pprof {

// Turns locations into frames. Those that the file leaves unnamed are looked up by build id.
class Locations {
 public:
  Locations(const Tables& tables, const binaries::SearchPaths& paths, bool has_link_addresses,
            model::ProfileBuilder& builder);

  // Outermost first.
  const std::vector<model::FrameId>& frames_of(uint64_t location_id);

  // Warns of the binaries whose symbols are missing.
  void explain(std::vector<model::Warning>& warnings) const;

 private:
  struct Binary {
    model::ModuleId module = model::kNoModule;
    bool kernel = false;
    bool was_sought = false;
    bool has_unnamed = false;
    std::vector<base::LoadSegment> segments;
    std::optional<stacks::BinaryId> id;  // If it has files that can name its addresses.
    std::optional<unwind::RuleSource>
        rules;  // If it has its code, which shows where functions start.
  };

  Binary& binary_of(const Mapping& mapping);
  void seek(Binary& binary, const Mapping& mapping);
  uint64_t link_address_of(const Location& location, const Binary& binary) const;
  std::vector<symbolize::SourceFrame> stated_frames(const Location& location) const;
  std::vector<model::FrameId> new_frames(const Location& location);

  const Tables& tables_;
  stacks::BinaryTable table_;
  bool has_link_addresses_;
  model::ProfileBuilder& builder_;
  Binary no_binary_{.was_sought = true};
  std::map<std::pair<std::string, std::string>, Binary> binaries_;  // By file and build id.
  std::unordered_map<uint64_t, std::vector<model::FrameId>> frames_;
};

}  // namespace flame::host::pprof
