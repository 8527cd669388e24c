#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/perf/tracer.h"
#include "agent/record/alloc/preload_obstacle.h"

namespace flame::agent::alloc {

// What decides whether --alloc uses the preloaded heap library or uprobes.
struct Circumstances {
  struct Program {
    std::string name;
    bool is_asked_for = true;  // Not just a child, or a part of the whole system.
    std::optional<Obstacle> obstacle = std::nullopt;  // To its having the library.
  };

  std::vector<Program> programs;
  bool is_whole_system = false;
  std::string why_no_uprobes;
  bool uprobes_miss_libc = false;  // As they do where that is Thumb code.
};

struct Method {
  bool uses_library = false;
  std::string gap;  // What the library leaves out of what was asked for.
};

// Throws Error, with the causes and a remedy, if neither can work.
Method choose_method(const Circumstances& circumstances);

// For a host, which must otherwise look up where the uprobes go. Throws Error.
bool will_use_library(const wire::StartRecording& request, perf::PerfKernel& kernel);

// The tracer of --alloc. It uses uprobes if the request has any. Throws Error.
std::unique_ptr<perf::Tracer> make_heap_tracer(const perf::TracerContext& context);

}  // namespace flame::agent::alloc
