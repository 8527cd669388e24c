#include <iostream>

#include "common/arch/arch.h"
#include "host/cli/commands.h"
#include "host/link/agent_paths.h"

namespace flame::host::cli {
namespace {

class AgentPathCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("ARCH", arch_, arch::arch_choices());
  }

  int run() override {
    std::cout << link::agent_path(arch_).string() << "\n";
    return 0;
  }

 private:
  std::string arch_;
};

}  // namespace

const CommandInfo kAgentPathCommand = {make_command<AgentPathCommand>, "agent-path",
                                       "Print where the agent for an architecture is installed",
                                       "  scp \"$(flamehost agent-path riscv64)\" root@board:"};

}  // namespace flame::host::cli
