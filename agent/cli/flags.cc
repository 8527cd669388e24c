#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "agent/cli/commands.h"
#include "common/base/error.h"
#include "common/base/version.h"
#include "common/probes/probe_catalogue.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::cli {
namespace {

constexpr const char* kHelp = R"(flameagent samples programs on this board for flamehost.

Usage:
  flameagent [--listen [ADDR:]PORT] [--token-file FILE] [--no-commands]
  flameagent --stdio [--no-commands]
  flameagent record [FLAGS] [-o FILE] [-- COMMAND...]
  flameagent bench [--probes A,B] [--quick] [FLAGS] [-o FILE.bench]

Serving a host:
  --listen [ADDR:]PORT   Default: port 7000 on all addresses. Port 0 picks a free one
  --token-file FILE      Read the connection's token from FILE; or set FLAME_TOKEN.
                         Without either, one is made, kept and printed
  --stdio                Serve one connection on standard input and output, as under ssh
  --no-commands          Refuse to start commands; running processes can still be profiled

Recording with no network:
  -p, --pid PID[,PID]    Running processes, with their threads and later children
      --name NAME        Every process with this name
  -a, --all-cpus         The whole system; the default
  -- COMMAND...          Start a command and record until it exits
  -d, --duration TIME    Such as 500ms, 30s or 2m. Default: until Ctrl-C
  -F, --freq HZ          Samples per second. Default: 99
  -c, --count PERIOD     One sample every PERIOD events
  -e, --event A[,B]      Such as page-faults or sched:sched_switch; see flamehost list.
                         Default: cpu-clock
      --off-cpu          Also record where threads wait, and for how long
  -C, --cpu LIST         Sample only these CPUs, such as 0,2-3
      --call-graph MODE  dwarf[,BYTES], which needs no frame pointers (default), or fp
      --unwind WHERE     host (default); board, which records no stack memory but needs
                         unwind tables; or both, to compare the two
  -m, --mmap-pages N     Ring buffer size per CPU. Default: chosen from the rate
  -o, --output FILE      Default: a dated name
  -f, --force            Overwrite FILE instead of keeping it as FILE.old
      --embed-binaries   Add the sampled programs and libraries to the recording

Benchmarking with no network:
)";

constexpr const char* kBenchHelp = R"(
      --quick            Run each probe for a few seconds at most; results are rougher
  -o, --output FILE      The results, for flamehost compare. Default: a dated name
  -f, --force            Overwrite FILE instead of keeping it as FILE.old
)";

constexpr const char* kHelpEnd = R"(
  -h, --help    -V, --version

Examples:
  flameagent                           then, on the host: flamehost connect BOARD
  flameagent --listen 127.0.0.1:7100
  flameagent record --name gateway -d 30s --embed-binaries -o run.flame
  flameagent record -F 999 -- ./gateway --self-test
  flameagent bench --quick -o board.bench

Exit status: 0 done, 1 failed, 2 wrong usage.
)";

constexpr int kColumn = 25;

void print_probes_flag() {
  constexpr size_t kLineColumns = 96;
  size_t used = std::printf("%-*sAny of", kColumn, "      --probes A,B");
  for (const std::string_view name : flame::probes::kProbeNames) {
    const std::string word =
        std::string(name) + (name == flame::probes::kProbeNames.back() ? ". Default: all" : ",");
    if (used + word.size() >= kLineColumns) used = std::printf("\n%*s", kColumn - 1, "") - 1;
    used += std::printf(" %s", word.c_str());
  }
}

void print_help() {
  std::fputs(kHelp, stdout);
  print_probes_flag();
  std::fputs(kBenchHelp, stdout);
  for (const flame::probes::SettingFlag& flag : flame::probes::setting_flags()) {
    int used = std::printf("      --%s %s", flag.name, flag.value_name);
    if (used >= kColumn - 1) {
      std::putchar('\n');
      used = 0;
    }
    std::printf("%*s%s\n", kColumn - used, "", flag.help);
  }
  std::fputs(kHelpEnd, stdout);
}

}  // namespace

std::vector<std::string> parse_flags(int argc, char** argv, const std::string& letters,
                                     std::vector<option> names,
                                     const std::function<void(int, const char*)>& take) {
  names.push_back({"help", no_argument, nullptr, 'h'});
  names.push_back({"version", no_argument, nullptr, 'V'});
  names.push_back({});
  // "+" stops at a command's first word; ":" tells a missing value from an unknown flag.
  const std::string spec = "+:hV" + letters;
  while (true) {
    const std::string word = optind < argc ? argv[optind] : "";
    switch (const int flag = ::getopt_long(argc, argv, spec.c_str(), names.data(), nullptr)) {
      case -1:
        return {argv + optind, argv + argc};
      case '?':
        throw base::UsageError("unknown flag " + word);
      case ':':
        throw base::UsageError(word + " needs a value");
      case 'h':
        print_help();
        std::exit(0);
      case 'V':
        std::printf("flameagent %s\n", base::kVersion);
        std::exit(0);
      default:
        if (optarg != nullptr && *optarg == '\0')
          throw base::UsageError(word + " was given an empty value");
        take(flag, optarg);
    }
  }
}

void on_termination(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  // Under nohup, SIGHUP stays ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);
}

}  // namespace flame::agent::cli
