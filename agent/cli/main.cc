#include <csignal>
#include <string_view>

#include "agent/cli/commands.h"
#include "agent/os/doorbell.h"
#include "agent/os/priority.h"
#include "agent/os/system.h"
#include "common/base/error.h"
#include "common/net/token.h"

int main(int argc, char** argv) {
  try {
    // First, since the command inherits all that is set below.
    if (argc > 1 && std::string_view(argv[1]) == "preload") {
      return flame::agent::cli::preload_command(argc - 1, argv + 1);
    }
    flame::net::hide_token_variable();
    // A closed link or a full file shows as a failed write, and a command's status must be kept.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGCHLD, SIG_DFL);
    flame::agent::os::catch_sigusr2();
    flame::agent::os::raise_oom_score();
    if (argc > 1 && std::string_view(argv[1]) == "record") {
      return flame::agent::cli::record_command(argc - 1, argv + 1);
    }
    if (argc > 1 && std::string_view(argv[1]) == "bench") {
      return flame::agent::cli::bench_command(argc - 1, argv + 1);
    }
    return flame::agent::cli::serve_command(argc, argv);
  } catch (const flame::base::UsageError& error) {
    flame::agent::os::log_line(std::string(error.what()) + "\nSee flameagent --help.");
    return 2;
  } catch (const std::exception& error) {
    flame::agent::os::log_line(error.what());
    return 1;
  }
}
