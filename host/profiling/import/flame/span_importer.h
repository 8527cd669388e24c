#pragma once

#include "host/profiling/model/profile_builder.h"
#include "host/profiling/stacks/process_table.h"
#include "proto/recording.pb.h"

namespace flame::host::flame_file {

// Fills Profile::spans.
class SpanImporter {
 public:
  SpanImporter(stacks::ProcessTable& processes, model::ProfileBuilder& builder)
      : processes_(processes), builder_(builder) {}

  // `elapsed_ns` is the time of their record. A piece may have spans from before its start.
  void add(const wire::Spans& spans, uint64_t elapsed_ns, bool is_piece);
  // Call it after everything that takes an event's index for that of its measure.
  void complete(const wire::Header& header, model::Profile& profile) const;

 private:
  stacks::ProcessTable& processes_;
  model::ProfileBuilder& builder_;
  uint64_t refused_ = 0;
  uint64_t longest_cut_ns_ = 0;
};

}  // namespace flame::host::flame_file
