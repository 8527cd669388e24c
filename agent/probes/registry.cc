#include "agent/probes/registry.h"

#include <algorithm>

#include "agent/probes/families.h"
#include "proto/error.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

namespace flame {

void run_dhrystone(ProbeRun& run);
void run_coremark(ProbeRun& run);
void run_stream(ProbeRun& run);
void run_cache(ProbeRun& run);

namespace {

constexpr Probe kIntegerAndMemoryProbes[] = {
    {.name = "dhrystone", .run = run_dhrystone},
    {.name = "coremark", .run = run_coremark},
    {.name = "stream", .run = run_stream},
    {.name = "cache", .also_on_all_cores = false, .run = run_cache},
};

std::vector<Probe> all_probes() {
  std::vector<Probe> all(std::begin(kIntegerAndMemoryProbes), std::end(kIntegerAndMemoryProbes));
  for (const auto family : {numeric_probes, system_probes, network_probes}) {
    for (const Probe& probe : family()) all.push_back(probe);
  }
  return all;
}

Probe probe_named(std::string_view name) {
  std::string known;
  for (const Probe& probe : all_probes()) {
    if (probe.name == name) return probe;
    known += (known.empty() ? "" : ", ") + std::string(probe.name);
  }
  throw UsageError("there is no probe named '" + std::string(name) + "'; this agent has " + known);
}

}  // namespace

std::vector<Probe> choose_probes(const wire::StartBench& request) {
  if (request.probes().empty()) return all_probes();
  std::vector<Probe> chosen;
  for (const std::string& name : request.probes()) {
    if (std::ranges::count(chosen, name, &Probe::name) == 0) chosen.push_back(probe_named(name));
  }
  return chosen;
}

void describe_probe_build(wire::BenchHeader& header) {
  header.set_compiler(FLAME_PROBE_COMPILER);
  header.set_flags(FLAME_PROBE_FLAGS);
#ifdef __GLIBC__
  header.set_c_library(std::string("glibc ") + ::gnu_get_libc_version() + ", " FLAME_PROBE_LINKAGE);
#else
  header.set_c_library("not glibc, " FLAME_PROBE_LINKAGE);
#endif
}

}  // namespace flame
