#pragma once

#include <map>
#include <memory>

#include "host/profiling/import/flame/analysis_tables.h"
#include "host/profiling/stacks/resolver.h"

namespace flame::host::flame_file {

// Gathers the user stacks of one recording, or of several in turn, into a wire::Analysis.
class AnalysisWriter {
 public:
  AnalysisWriter();
  ~AnalysisWriter();

  // Equal stacks of one recording share a number, and new ones get the next.
  StoredStackId number_of(const stacks::NamedStack& stack);
  // Ends a recording. `profile` is the one that holds its stacks, before the names of namesakes are
  // lengthened, since that depends on the rest of the profile.
  void add_names(const model::Profile& profile, stacks::Resolver& resolver,
                 const std::map<uint32_t, stacks::BinaryId>& binary_ids);

  wire::Analysis& analysis();

 private:
  struct Tables;
  class Recording;
  std::unique_ptr<Tables> tables_;
};

}  // namespace flame::host::flame_file
