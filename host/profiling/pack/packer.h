#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/wire/record_encoder.h"
#include "host/profiling/import/flame/analysis_keeper.h"
#include "host/profiling/pack/join.h"

namespace flame::host::pack {

// Makes one recording that opens anywhere from those that it follows, one after another. It copies
// only the fields that it knows, so no registers, stack memory, mappings or binaries get in.
class Packer : public flame_file::AnalysisKeeper {
 public:
  // Before each recording. `source` names it in messages.
  void begin(std::string source);
  // False if nothing was followed since, as happens with another format.
  bool has_recording() const { return has_header_; }
  // The whole file. Throws Error if the recordings cannot be joined.
  std::string finish();
  // After that: the samples of the first event that were left out, since two pieces held them.
  size_t repeated_samples() const { return repeated_samples_; }

  void on_record(const wire::Record& record, uint64_t time_ns) override;
  void on_sample(const wire::Sample& sample, uint64_t time_ns,
                 flame_file::StoredStackId stack) override;

 private:
  void append(wire::Record& record, uint64_t time_ns);
  void end_part();

  std::vector<Part> parts_;
  std::optional<wire::RecordEncoder> encoder_;  // Of the last part.
  bool has_header_ = false;
  size_t repeated_samples_ = 0;
  wire::Record sample_record_;  // Kept for its memory.
};

}  // namespace flame::host::pack
