#include <iostream>

#include "common/arch/arch.h"
#include "host/cli/commands.h"
#include "host/link/agent_paths.h"

namespace flame {
namespace {

class AgentPathCommand : public Command {
 public:
  Help help() const override {
    return {"agent-path", "Print where the agent for an architecture is installed",
            "  scp \"$(flamehost agent-path riscv64)\" root@board:"};
  }

  void declare(Arguments& arguments) override {
    arguments.positional("ARCH", arch_, arch_choices());
  }

  int run() override {
    std::cout << agent_path(arch_).string() << "\n";
    return 0;
  }

 private:
  std::string arch_;
};

}  // namespace

std::unique_ptr<Command> make_agent_path_command() {
  return std::make_unique<AgentPathCommand>();
}

}  // namespace flame
