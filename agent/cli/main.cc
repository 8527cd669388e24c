#include <csignal>
#include <string_view>

#include "agent/cli/commands.h"
#include "agent/os/priority.h"
#include "agent/os/system.h"
#include "common/base/error.h"
#include "common/net/token.h"

int main(int argc, char** argv) {
  flame::hide_token_variable();
  // A closed link or a full file shows as a failed write, and a command's status must be kept.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  try {
    flame::raise_oom_score();
    if (argc > 1 && std::string_view(argv[1]) == "record") {
      return flame::record_command(argc - 1, argv + 1);
    }
    if (argc > 1 && std::string_view(argv[1]) == "bench") {
      return flame::bench_command(argc - 1, argv + 1);
    }
    return flame::serve_command(argc, argv);
  } catch (const flame::UsageError& error) {
    flame::log_line(std::string(error.what()) + "\nSee flameagent --help.");
    return 2;
  } catch (const std::exception& error) {
    flame::log_line(error.what());
    return 1;
  }
}
