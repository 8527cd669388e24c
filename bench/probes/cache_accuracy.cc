// How often the quick cache probe finds the L1 and L2 sizes that this machine's kernel claims.
#include <fmt/core.h>

#include <cmath>

#include "agent/bench/pinned_run.h"
#include "agent/board/facts.h"
#include "agent/probes/registry.h"

namespace flame {
namespace {

constexpr int kRuns = 10;
constexpr double kTolerance = 0.3;

bool finds_level(const wire::ProbeResult& result, const wire::ClusterFacts& cluster,
                 uint32_t level) {
  double claimed = 0;
  for (const wire::CacheFacts& cache : cluster.caches()) {
    if (cache.level() == level && cache.type() != "Instruction") claimed = cache.size_bytes();
  }
  double found = 0;
  for (const wire::Measurement& measurement : result.measurements()) {
    if (measurement.metric() == fmt::format("l{}_bytes", level)) found = measurement.value();
  }
  fmt::print("L{}: {} KiB found, {} claimed   ", level, found / 1024, claimed / 1024);
  return std::abs(found - claimed) < kTolerance * claimed;
}

int count_right_runs() {
  const wire::BoardFacts board = agent::board::read_board_facts();
  const wire::ClusterFacts& cluster = board.clusters(0);
  wire::StartBench request;
  request.add_probes("cache");
  const std::atomic<bool> stop = false;
  int right = 0;
  for (int run = 0; run < kRuns; ++run) {
    const wire::ProbeResult result = agent::bench::run_pinned(
        agent::probes::choose_probes(request)[0], {cluster.cpus(0)}, board, {.quick = true}, stop);
    const bool first = finds_level(result, cluster, 1);
    const bool second = finds_level(result, cluster, 2);
    fmt::print("other load {:.0f}% {}\n", 100 * result.other_load(), result.error());
    right += first && second;
  }
  return right;
}

}  // namespace
}  // namespace flame

int main() try {
  fmt::print("{} of {} runs found both within 30%\n", flame::count_right_runs(), flame::kRuns);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
