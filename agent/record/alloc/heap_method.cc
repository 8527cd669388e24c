#include "agent/record/alloc/heap_method.h"

#include <algorithm>
#include <set>

#include "agent/record/alloc/alloc_processes.h"
#include "agent/record/alloc/alloc_tracer.h"
#include "agent/record/preload/preload_tracer.h"
#include "agent/symbols/target_binaries.h"
#include "agent/target/target.h"
#include "common/arch/arch.h"
#include "common/base/error.h"

namespace flame::agent::alloc {
namespace {

using Program = Circumstances::Program;

constexpr char kRestart[] = "restart it as `flameagent preload -- COMMAND`";

std::optional<Obstacle> obstacle_in_process(pid_t pid) {
  if (preload::is_loaded_in(pid)) return std::nullopt;
  if (target::code_mappings(pid).empty()) {
    return Obstacle{"cannot be inspected by this user", "run flameagent as its user, or as root"};
  }
  // If there is one, a restart would not help.
  if (auto obstacle = obstacle_to_preloading(target::proc_path(pid, "exe"))) return obstacle;
  return Obstacle{"was started without it", kRestart};
}

std::string why_no_uprobes(perf::PerfKernel& kernel, bool has_host) {
  try {
    require_allocation_tracing(kernel, {"without the library, --alloc", ""});
  } catch (const base::Error& error) {
    return error.what();
  }
  if (has_host) return "";
  return "without the library, --alloc needs uprobes, which are placed with the workstation's "
         "symbols; for those, use `flamehost connect BOARD --alloc`";
}

Circumstances survey(const wire::StartRecording& request, perf::PerfKernel& kernel, bool has_host) {
  const target::Target target(request);
  Circumstances found{.is_whole_system = target.is_whole_system(),
                      .why_no_uprobes = why_no_uprobes(kernel, has_host),
                      .uprobes_miss_libc = arch::kNative.has_thumb};
  if (!request.command().empty()) {
    const std::string path = symbols::program_of_command(request.command(0));
    found.programs.push_back({path, !found.is_whole_system, obstacle_to_preloading(path)});
  }
  const auto name_of = [](pid_t pid) {
    return target::thread_name(pid) + " (" + std::to_string(pid) + ")";
  };
  if (found.is_whole_system) {
    if (found.why_no_uprobes.empty() && !found.uprobes_miss_libc) return found;
    for (const pid_t pid : target::list_processes()) {
      if (preload::is_loaded_in(pid)) found.programs.push_back({name_of(pid), false});
    }
    return found;
  }
  const std::vector<pid_t> named = target.named_pids();
  for (const pid_t pid : target.pids()) {
    found.programs.push_back(
        {name_of(pid), std::ranges::count(named, pid) != 0, obstacle_in_process(pid)});
  }
  target.require_running();
  return found;
}

std::string gap_of_library(const Circumstances& circumstances) {
  std::set<std::string> with;
  std::set<std::string> without;
  for (const Program& program : circumstances.programs) {
    (program.obstacle ? without : with).insert(program.name);
  }
  return "the heap is recorded only in processes that have the heap library, which at the start "
         "were " +
         some_names(with) + (without.empty() ? "" : ", and not " + some_names(without)) +
         "; to add a dynamically linked program, " + kRestart;
}

}  // namespace

Method choose_method(const Circumstances& circumstances) {
  const std::vector<Program>& programs = circumstances.programs;
  const auto lacking = std::ranges::find_if(
      programs, [](const Program& program) { return program.is_asked_for && program.obstacle; });
  const bool some_have_it =
      std::ranges::any_of(programs, [](const Program& program) { return !program.obstacle; });
  const bool is_enough = lacking == programs.end() && !circumstances.is_whole_system;
  const bool has_uprobes = circumstances.why_no_uprobes.empty();
  if (some_have_it && (is_enough || !has_uprobes || circumstances.uprobes_miss_libc)) {
    return {.uses_library = true, .gap = is_enough ? "" : gap_of_library(circumstances)};
  }
  if (has_uprobes) return {};
  const std::string first =
      lacking == programs.end()
          ? "--alloc found no process with its heap library; start one as `flameagent preload -- "
            "COMMAND`, or give `-- COMMAND`"
          : "--alloc cannot use its heap library, because " + lacking->name + " " +
                lacking->obstacle->cause + "; " + lacking->obstacle->remedy;
  throw base::Error(first + "; " + circumstances.why_no_uprobes + kCountingAllocations.offer);
}

bool will_use_library(const wire::StartRecording& request, perf::PerfKernel& kernel) {
  return choose_method(survey(request, kernel, /*has_host=*/true)).uses_library;
}

std::unique_ptr<perf::Tracer> make_heap_tracer(const perf::TracerContext& context) {
  if (!context.request.alloc().uprobes().empty()) return make_alloc_tracer(context);
  const Method method = choose_method(survey(context.request, context.kernel, /*has_host=*/false));
  if (!method.gap.empty()) context.plan.notices.push_back({"alloc-partial", method.gap});
  return preload::make_preload_tracer(context);
}

}  // namespace flame::agent::alloc
