#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/probes/probe_catalogue.h"
#include "proto/bench.pb.h"

namespace flame::probes {
struct ProbeSettings;
}

namespace flame::agent::probes {

class HostPeer;

// One run of a probe: where it runs, what it may use, and what it has found. Calls that take time
// throw once the run is interrupted, so a probe needs no checks of its own.
class ProbeRun {
 public:
  virtual ~ProbeRun() = default;

  virtual bool quick() const = 0;
  virtual const flame::probes::ProbeSettings& settings() const = 0;
  // Null where no host asked for the run.
  virtual HostPeer* host() const = 0;
  // The probe is called pinned to the first of these, unless its placement is unpinned.
  virtual const std::vector<uint32_t>& cpus() const = 0;
  virtual const wire::BoardFacts& board() const = 0;
  // Of the first CPU.
  virtual const wire::ClusterFacts& cluster() const = 0;
  // All that the probe may allocate, with the board left enough for its own work.
  virtual uint64_t memory_budget_bytes() const = 0;

  // Calls work(thread) on every CPU at once, pinned, and returns the seconds that each took.
  virtual std::vector<double> on_each_cpu(const std::function<void(size_t thread)>& work) = 0;

  // Warms up, sizes the batches, and repeats until steady. work(thread, count) does `count`
  // iterations; the value is `units_per_iteration` times the iterations a second of all threads.
  struct Rate {
    std::string metric;
    std::string unit;
    double units_per_iteration = 1;
    double full_run_s = 0;  // Timed work, at least; a quick run takes far less.
  };
  virtual void measure_rate(const Rate& rate,
                            const std::function<void(size_t thread, uint64_t count)>& work) = 0;

  // Any thread may call it, and again with the same name: the first failure stands.
  virtual void check(const std::string& name, const std::string& value,
                     const std::string& expected) = 0;
  virtual void throw_if_interrupted() const = 0;
  virtual wire::ProbeResult& result() = 0;
};

inline void set_parameter(ProbeRun& run, const char* name, const std::string& value) {
  (*run.result().mutable_parameters())[std::string(name)] = value;
}

inline void set_parameter(ProbeRun& run, const char* name, uint64_t value) {
  set_parameter(run, name, std::to_string(value));
}

struct Probe {
  std::string_view name;
  flame::probes::Placement placement = flame::probes::Placement::kEachClusterThenAll;
  void (*run)(ProbeRun&) = nullptr;
};

// Each probe's file defines `template <> void run_probe<probe_index("NAME")>(ProbeRun& run)`, so a
// row of the catalogue that has no code does not link. Throws Error if it cannot run here.
template <size_t kIndex>
void run_probe(ProbeRun& run);

}  // namespace flame::agent::probes
