#include "agent/probes/registry.h"

#include <algorithm>
#include <utility>

#include "common/probes/probe_settings.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

namespace flame::agent::probes {

namespace {

template <size_t... kIndex>
consteval auto bind_catalogue(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{Probe{flame::probes::kProbeNames[kIndex],
                          flame::probes::kProbeCatalogue[kIndex].placement, run_probe<kIndex>}...};
}

constexpr auto kRegistry =
    bind_catalogue(std::make_index_sequence<flame::probes::kProbeNames.size()>());

}  // namespace

std::vector<Probe> choose_probes(const wire::StartBench& request) {
  std::vector<Probe> chosen;
  for (const std::string& name : flame::probes::requested_probes(request)) {
    chosen.push_back(*std::ranges::find(kRegistry, name, &Probe::name));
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

}  // namespace flame::agent::probes
