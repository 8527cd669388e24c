#include <unistd.h>

#include <cstdlib>

#include "agent/cli/commands.h"
#include "agent/os/system.h"
#include "agent/record/preload/library_file.h"
#include "common/base/error.h"

namespace flame::agent::cli {

int preload_command(int argc, char** argv) {
  const size_t words = parse_flags(argc, argv, "", {}, [](int, const char*) {}).size();
  if (words == 0) throw base::UsageError("preload needs a command: flameagent preload -- COMMAND");
  char** command = argv + argc - words;
  try {
    ::setenv("LD_PRELOAD", preload::preload_list(std::getenv("LD_PRELOAD")).c_str(), 1);
  } catch (const base::Error& error) {  // A service matters more than its profile.
    os::log_line(std::string(error.what()) + "; " + command[0] + " starts without it");
  }
  ::execvp(command[0], command);
  throw base::errno_error(std::string("cannot run ") + command[0]);
}

}  // namespace flame::agent::cli
