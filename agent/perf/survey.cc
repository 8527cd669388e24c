#include "agent/perf/survey.h"

#include "agent/board/facts.h"
#include "agent/perf/event_choice.h"
#include "common/base/error.h"

namespace flame::agent::perf {
namespace {

using Facts = wire::SamplingFacts;

// The same attr as a recording uses, so that the answers hold for a recording.
perf_event_attr cpu_clock_attr(uint32_t cpu, PerfKernel& kernel) {
  wire::StartRecording request;
  request.add_events("cpu-clock");
  return choose_events(request, kThisThread, {cpu}, kernel).sources.front().attr;
}

Facts::Event try_cycles(perf_event_attr attr, uint32_t cpu, PerfKernel& kernel) {
  attr.type = PERF_TYPE_HARDWARE;
  attr.config = PERF_COUNT_HW_CPU_CYCLES;
  const int code = kernel.try_open(attr, kThisThread, cpu);
  if (code == kCounterInUse) return Facts::EVENT_IN_USE;
  if (code == 0) {
    return kernel.is_silent(attr, cpu) ? Facts::EVENT_SILENT : Facts::EVENT_SAMPLES;
  }
  perf_event_attr counting{.type = attr.type, .size = sizeof counting, .config = attr.config};
  counting.exclude_kernel = attr.exclude_kernel;
  return kernel.try_open(counting, kThisThread, cpu) == 0 ? Facts::EVENT_COUNTS_ONLY
                                                          : Facts::EVENT_ABSENT;
}

}  // namespace

wire::SamplingFacts survey_sampling(const wire::BoardFacts& board, PerfKernel& kernel) {
  Facts facts;
  if (const auto paranoid = kernel.setting("perf_event_paranoid")) {
    facts.set_perf_event_paranoid(static_cast<int32_t>(*paranoid));
  }
  const uint32_t first_cpu = board.clusters(0).cpus(0);
  perf_event_attr attr{};
  try {
    attr = cpu_clock_attr(first_cpu, kernel);
  } catch (const base::Error& error) {
    facts.set_refusal(error.what());
    return facts;
  }
  facts.set_cpu_clock(kernel.is_silent(attr, first_cpu) ? Facts::EVENT_SILENT
                                                        : Facts::EVENT_SAMPLES);
  facts.set_kernel_stacks(attr.exclude_callchain_kernel == 0);
  facts.set_user_stack_copies(attr.sample_stack_user != 0);
  facts.set_whole_system(kernel.try_open(attr, kEveryThread, first_cpu) == 0);
  for (const wire::ClusterFacts& cluster : board.clusters()) {
    facts.add_cycles(try_cycles(attr, cluster.cpus(0), kernel));
  }
  return facts;
}

wire::Board survey_board() {
  wire::Board board = board::describe_board();
  wire::BoardFacts& facts = *board.mutable_facts() = board::read_board_facts();
  PerfKernel kernel;
  *facts.mutable_sampling() = survey_sampling(facts, kernel);
  return board;
}

}  // namespace flame::agent::perf
