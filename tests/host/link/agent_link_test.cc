#include "host/link/agent_link.h"

#include <gmock/gmock.h>

#include "common/base/version.h"
#include "host/link/child_process.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::test {
namespace {

using testing::HasSubstr;

// To a child process, as for `local` and ssh://, that greets and then falls silent.
void open_link_to(const std::string& version) {
  wire::Reply reply;
  reply.mutable_hello()->set_version(version);
  reply.mutable_hello()->mutable_board()->set_arch(wire::ARCH_RISCV64);
  const TempDir dir;
  write_file(dir / "hello", wire::preamble() + wire::control_packet(reply.SerializeAsString()));
  const std::vector<std::string> agent = {"/bin/sh", "-c", R"(cat "$0"; cat >/dev/null)",
                                          dir / "hello"};
  const host::link::AgentLink link(
      host::link::Transport::to_child(std::make_unique<host::link::ChildProcess>(
          agent, host::link::ChildProcess::Kind::kDetached)),
      "ssh://board", std::nullopt);
}

TEST(AgentLink, TakesOnlyAnAgentWithTheSameVersionAndSchemas) {
  EXPECT_NO_THROW(open_link_to(base::kProtocolVersion));
  // The first is how release 06299a3 greets.
  for (const std::string& version :
       {std::string("0.1.0"), base::kVersion + std::string("+00000000")}) {
    EXPECT_THAT(
        error_of([&] { open_link_to(version); }),
        AllOf(HasSubstr("ssh://board is version " + version + ","),
              HasSubstr(base::kProtocolVersion), HasSubstr("flamehost agent-path riscv64")));
  }
}

}  // namespace
}  // namespace flame::test
