#include "agent/server/rejoin.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/wait.h>

#include "common/net/token.h"

namespace flame::test {
namespace {

constexpr uid_t kNobody = 65534;

struct Outcome {
  bool login_lent = false;
  bool agent_took = false;
};

// The kernel tells a login who the agent was when it began to listen.
Outcome rejoin(uid_t listening, uid_t login, uid_t accepting) {
  const std::string name = net::random_token();
  const uid_t own = geteuid();
  const auto become = [own](uid_t user) { EXPECT_TRUE(seteuid(own) == 0 && seteuid(user) == 0); };
  become(listening);
  const base::UniqueFd listener = agent::server::listen_for_logins(name);
  become(login);
  const pid_t child = fork();
  if (child == 0) _exit(agent::server::lend_stdio(name) ? 0 : 1);
  become(accepting);
  pollfd arrival{listener.get(), POLLIN};
  poll(&arrival, 1, 60'000);
  const bool agent_took = agent::server::accept_login(listener.get()).has_value();
  become(own);
  int status = 0;
  waitpid(child, &status, 0);
  return {status == 0, agent_took};
}

TEST(Rejoin, JoinsOnlyALoginAndAnAgentOfOneUser) {
  if (seteuid(kNobody) != 0 || seteuid(0) != 0) GTEST_SKIP() << "it needs root";
  const Outcome same = rejoin(kNobody, kNobody, kNobody);
  EXPECT_TRUE(same.login_lent && same.agent_took);
  EXPECT_FALSE(rejoin(kNobody, kNobody, 0).agent_took);
  EXPECT_FALSE(rejoin(kNobody, 0, 0).login_lent);
}

}  // namespace
}  // namespace flame::test
