#include <csignal>
#include <exception>
#include <new>

#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "common/base/error.h"
#include "common/net/token.h"

int main(int argc, char** argv) {
  using namespace flame;
  hide_token_variable();
  std::signal(SIGXFSZ, [](int) {});  // A file at its size limit then shows as a failed write.
  try {
    const CommandInfo commands[] = {
        kConnectCommand, kFlameCommand,   kReportCommand, kAnnotateCommand, kTopCommand,
        kStatCommand,    kExportCommand,  kDiffCommand,   kInfoCommand,     kListCommand,
        kBenchCommand,   kCompareCommand, kStressCommand, kAgentPathCommand};
    const int status = run_command_line(commands, {argv + 1, argv + argc});
    check_standard_output();
    return status;
  } catch (const UsageError& error) {
    print_error(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
    return 1;
  } catch (const std::exception& error) {
    print_error(error.what());
    return 1;
  }
}
