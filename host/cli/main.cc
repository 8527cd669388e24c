#include <csignal>
#include <exception>
#include <new>

#include "common/base/error.h"
#include "common/net/token.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"

int main(int argc, char** argv) {
  using namespace flame;
  net::hide_token_variable();
  std::signal(SIGXFSZ, [](int) {});  // A file at its size limit then shows as a failed write.
  try {
    const host::cli::CommandInfo commands[] = {
        host::cli::kConnectCommand,  host::cli::kFlameCommand,    host::cli::kReportCommand,
        host::cli::kLatencyCommand,  host::cli::kAnnotateCommand, host::cli::kTopCommand,
        host::cli::kStatCommand,     host::cli::kExportCommand,   host::cli::kDiffCommand,
        host::cli::kPackCommand,     host::cli::kInfoCommand,     host::cli::kListCommand,
        host::cli::kBenchCommand,    host::cli::kCompareCommand,  host::cli::kStressCommand,
        host::cli::kAgentPathCommand};
    const int status = host::cli::run_command_line(commands, {argv + 1, argv + argc});
    host::cli::check_standard_output();
    return status;
  } catch (const base::UsageError& error) {
    host::cli::print_error(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    host::cli::print_error("out of memory");
    return 1;
  } catch (const std::exception& error) {
    host::cli::print_error(error.what());
    return 1;
  }
}
