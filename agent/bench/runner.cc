#include "agent/bench/runner.h"

#include <algorithm>
#include <future>

#include "agent/bench/resources.h"
#include "agent/board/facts.h"
#include "agent/probes/registry.h"
#include "common/base/strings.h"
#include "common/base/version.h"

namespace flame::agent::bench {
namespace {

struct Step {
  probes::Probe probe;
  std::vector<uint32_t> cpus;
};

wire::BenchRecord make_header(const std::vector<probes::Probe>& probes, bool quick) {
  wire::BenchRecord record;
  wire::BenchHeader& header = *record.mutable_header();
  header.set_agent_version(base::kVersion);
  *header.mutable_board() = board::describe_board();
  *header.mutable_board()->mutable_facts() = board::read_board_facts();
  header.set_start_unix_s(std::time(nullptr));
  header.set_quick(quick);
  header.set_typed_marks(true);
  for (const probes::Probe& probe : probes) header.add_probes(std::string(probe.name));
  probes::describe_probe_build(header);
  return record;
}

// On one core of each cluster or, with --threads, once on that many CPUs.
std::vector<Step> program_steps(probes::Probe probe, uint64_t threads,
                                const wire::BoardFacts& board) {
  using enum flame::probes::Placement;
  probe.placement = threads == 0 ? kEachCluster : kUnpinned;
  std::vector<Step> steps;
  for (std::vector<uint32_t>& cpus : placements(probe, board, allowed_cpus())) {
    // The last, as for one core.
    while (threads != 0 && cpus.size() > threads) cpus.erase(cpus.begin());
    steps.push_back({probe, cpus});
    steps.back().probe.placement = kUnpinned;  // It may start threads of its own.
  }
  return steps;
}

}  // namespace

std::vector<std::vector<uint32_t>> placements(const probes::Probe& probe,
                                              const wire::BoardFacts& board,
                                              const std::vector<uint32_t>& allowed) {
  std::vector<std::vector<uint32_t>> places;
  std::vector<uint32_t> all;
  for (const wire::ClusterFacts& cluster : board.clusters()) {
    const size_t earlier = all.size();
    std::ranges::copy_if(cluster.cpus(), std::back_inserter(all),
                         [&](uint32_t cpu) { return std::ranges::count(allowed, cpu) != 0; });
    // The last, since the first CPU usually takes the interrupts.
    if (all.size() > earlier) places.push_back({all.back()});
  }
  std::ranges::sort(all);
  if (probe.placement == flame::probes::Placement::kUnpinned && !all.empty()) return {all};
  if (probe.placement != flame::probes::Placement::kEachCluster && all.size() > 1)
    places.push_back(all);
  return places;
}

wire::BenchRecord run_bench(const std::vector<probes::Probe>& probes, const BenchContext& context,
                            const std::atomic<bool>& stop, BenchSink& sink) {
  const wire::BenchRecord header = make_header(probes, context.quick);
  const wire::BoardFacts& board = header.header().board().facts();
  std::vector<Step> steps;
  for (probes::Probe probe : probes) {
    if (context.program) {
      steps = program_steps(probe, context.settings.threads, board);
      continue;
    }
    if (probe.placement == flame::probes::Placement::kUnpinnedIfThreadsGiven &&
        context.settings.threads != 0) {
      probe.placement = flame::probes::Placement::kUnpinned;
    }
    for (auto& cpus : placements(probe, board, allowed_cpus())) steps.push_back({probe, cpus});
  }
  sink.on_record(header);

  wire::BenchProgress progress;
  progress.set_steps(steps.size());
  wire::BenchRecord record;
  for (const Step& step : steps) {
    progress.set_step(std::string(step.probe.name) + " on " + base::describe_cpus(step.cpus));
    auto result = std::async(std::launch::async, [&] {
      return run_pinned(step.probe, step.cpus, board, context, stop);
    });
    do {
      sink.on_progress(progress);
    } while (result.wait_for(std::chrono::seconds(1)) != std::future_status::ready);
    try {
      *record.mutable_result() = result.get();
    } catch (const BenchInterrupted&) {
      break;
    }
    sink.on_record(record);
    progress.set_steps_done(progress.steps_done() + 1);
  }
  record.mutable_end()->set_interrupted(progress.steps_done() < steps.size());
  return record;
}

}  // namespace flame::agent::bench
