#include "host/cli/recording_flags.h"

#include <fmt/format.h>

namespace flame {

void declare_target_flags(Arguments& arguments, RecordingFlags& flags, const std::string& verb) {
  arguments.heading("What to " + verb + " (or -- COMMAND; default: the whole system)");
  arguments.option("-p,--pid", "PID[,PID]", flags.pids, "These processes and their children");
  arguments.option("--name", "NAME", flags.name, "Processes with this name and their children");
  arguments.flag("-a,--all-cpus", flags.whole_system, "The whole system");
  arguments.after_dashes(flags.command);
}

void declare_recording_flags(Arguments& arguments, RecordingFlags& flags) {
  declare_target_flags(arguments, flags, "profile");
  arguments.heading("Sampling");
  arguments.option("-d,--duration", "TIME", flags.duration,
                   "Stop after TIME, as in 10s or 2m (default: until Ctrl-C or the target exits)");
  arguments.option("-F,--freq", "HZ", flags.frequency,
                   fmt::format("Samples per second (default: {})", kDefaultFrequencyHz));
  arguments.option("-c,--count", "PERIOD", flags.period, "Events between samples, instead of -F");
  arguments.option("-e,--event", "EVENT[,EVENT]", flags.events,
                   "Events to sample; see flamehost list (default: cpu-clock)");
  arguments.flag("--off-cpu", flags.off_cpu, "Also record where threads wait, and for how long");
  arguments.flag("--alloc", flags.alloc, "Also record heap allocations (malloc and new)");
  arguments.option("-C,--cpu", "CPUS", flags.cpus, "Sample only these CPUs, as in 0,2-3");
  arguments.option("--call-graph", "dwarf[,BYTES]|fp", flags.call_graph,
                   "dwarf (default) needs no frame pointers; BYTES limits each stack copy");
  arguments.option(
      "--unwind", "host|board|both", flags.unwind,
      "Where to unwind; board sends no stack memory, but needs unwind tables; both compares them");
  arguments.option("-m,--mmap-pages", "PAGES", flags.ring_pages,
                   "Ring buffer size per CPU (default: chosen from the rate)");
  static bool always_on = false;
  arguments.flag("-g", always_on, "Ignored, since stacks are always recorded");
}

}  // namespace flame
