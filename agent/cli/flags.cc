#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "agent/cli/commands.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/base/version.h"
#include "common/options/recording_options.h"
#include "common/probes/probe_catalogue.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::cli {
namespace {

constexpr const char* kHelp = R"(flameagent samples programs on this board for flamehost.

Usage:
  flameagent [--listen [ADDR:]PORT] [--token-file FILE] [--no-commands]
  flameagent --stdio [--no-commands]
  flameagent record [FLAGS] [-o FILE] [-- COMMAND...]
  flameagent preload -- COMMAND...
  flameagent bench [--probes A,B] [--quick] [FLAGS] [-o FILE.bench]

Serving a host:
  --listen [ADDR:]PORT   Default: port 7000 on all addresses. Port 0 picks a free one
  --token-file FILE      Read the connection's token from FILE; or set FLAME_TOKEN.
                         Without either, one is made, kept and printed
  --stdio                Serve one connection on standard input and output, as under ssh
  --rejoin NAME          Pass them to an agent whose login broke; flamehost runs this itself
  --no-commands          Refuse to start commands; running processes can still be profiled

Recording with no network (the whole system by default):
  -- COMMAND...          Start a command and record until it exits
)";

constexpr const char* kRecordHelp =
    R"(  -o, --output FILE      Default: a dated name
  -f, --force            Overwrite FILE instead of keeping it as FILE.old
      --embed-binaries   Add the sampled programs and libraries to the recording
      --continue         Count the files of earlier runs with --continue against --max-size,
                         and remove the oldest of them too; for a service

Starting a service so that --alloc can attach to it later, with no root and no uprobes:
  preload -- COMMAND...  Become COMMAND, with the heap library loaded and asleep

Benchmarking with no network:
)";

constexpr const char* kBenchHelp =
    R"(      --quick            Run each probe for a few seconds at most; results are rougher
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
  flameagent record -a --keep 30s --trigger 'cpu>80' -o /data/spike.flame
  flameagent bench --quick -o board.bench

Exit status: 0 done, 1 failed, 2 wrong usage.
)";

// A flag and its text, wrapped in a column of its own.
void print_flag(char letter, const char* name, const char* value_name, std::string_view text) {
  constexpr int kIndent = 24;
  constexpr int kLineColumns = 96;
  int used =
      letter != 0 ? std::printf("  -%c, --%s", letter, name) : std::printf("      --%s", name);
  if (value_name != nullptr) used += std::printf(" %s", value_name);
  used = used < kIndent ? used + std::printf("%*s", kIndent - used, "") : kLineColumns;
  for (const std::string_view word : base::split(text, " ")) {
    const int length = static_cast<int>(word.size());
    if (used + length >= kLineColumns) used = std::printf("\n%*s", kIndent, "") - 1;
    used += std::printf(" %.*s", length, word.data());
  }
  std::putchar('\n');
}

void print_recording_flags(std::span<const options::RecordingFlag> flags) {
  for (const options::RecordingFlag& flag : flags) {
    print_flag(flag.letter, flag.name, flag.value_name, flag.help);
  }
}

void print_help() {
  std::fputs(kHelp, stdout);
  print_recording_flags(options::kTargetFlags);
  print_recording_flags(options::kSamplingFlags);
  std::fputs(kRecordHelp, stdout);
  std::string names;
  for (const std::string_view name : flame::probes::kProbeNames) {
    names.append(names.empty() ? "Any of " : ", ").append(name);
  }
  print_flag(0, "probes", "A,B", names + ". Default: all");
  std::fputs(kBenchHelp, stdout);
  for (const flame::probes::SettingFlag& flag : flame::probes::setting_flags()) {
    print_flag(0, flag.name, flag.value_name, flag.help);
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
        std::printf("flameagent %s\n", base::kProtocolVersion);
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
