#pragma once

#include <memory>
#include <vector>

#include "agent/sampling/binary_catalog.h"
#include "agent/sampling/event_choice.h"
#include "agent/sampling/target.h"
#include "agent/sampling/tracer.h"

namespace flame {

// The inputs for creating a tracer. All of them outlive it.
struct TracerContext {
  const wire::StartRecording& request;
  const Target& target;
  pid_t scope;                        // kEveryThread for the whole system, else kThisThread.
  const std::vector<uint32_t>& cpus;  // All of the board's CPUs.
  EventPlan& plan;                    // Start from its `base` attr, and add to its `notices`.
  BinaryCatalog& catalog;
  PerfKernel& kernel;
};

// Makes the tracers that the request asks for, and adds their events to the plan. Throws Error.
std::vector<std::unique_ptr<Tracer>> make_tracers(const TracerContext& context);

}  // namespace flame
