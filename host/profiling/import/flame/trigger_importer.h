#pragma once

#include <cstdint>

#include "host/profiling/model/profile.h"
#include "host/profiling/model/triggers.h"
#include "proto/trigger.pb.h"

namespace flame::host::flame_file {

class TriggerImporter {
 public:
  void add(const wire::Trigger& trigger, uint64_t elapsed_ns);
  void complete(model::Profile& profile) const;

 private:
  model::Triggers triggers_;
  uint64_t left_out_ = 0;
};

}  // namespace flame::host::flame_file
