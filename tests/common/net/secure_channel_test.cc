#include "common/net/secure_channel.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "common/net/token.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::net {
namespace {

using test::error_of;
using testing::HasSubstr;
using Cause = ChannelError::Cause;
using Role = SecureChannel::Role;

constexpr std::string_view kToken = "correct horse battery";

std::optional<Cause> deliver(SecureChannel& from, SecureChannel& to) {
  try {
    to.receive(from.take_outgoing());
  } catch (const ChannelError& error) {
    return error.cause();
  }
  return std::nullopt;
}

struct ConnectedChannel : testing::Test {
  void SetUp() override {
    for (int flight = 0; flight < 2; ++flight) {
      ASSERT_FALSE(deliver(host, agent));
      ASSERT_FALSE(deliver(agent, host));
    }
    ASSERT_TRUE(host.established() && agent.established());
  }

  SecureChannel host{Role::kHost, kToken};
  SecureChannel agent{Role::kAgent, kToken};
};

TEST_F(ConnectedChannel, CarriesALongMessageInPiecesAndHidesIt) {
  std::string secret;
  while (secret.size() < 100000) secret += "password on the stack ";
  agent.send(secret);
  const std::string ciphertext = agent.take_outgoing();
  EXPECT_EQ(ciphertext.find("password"), std::string::npos);

  std::string received;
  for (size_t at = 0; at < ciphertext.size(); at += 1001) {
    received += host.receive(std::string_view(ciphertext).substr(at, 1001));
  }
  EXPECT_TRUE(received == secret);
}

TEST_F(ConnectedChannel, RefusesAnAlteredMessage) {
  host.send("run this");
  std::string ciphertext = host.take_outgoing();
  ciphertext[7] ^= 1;
  EXPECT_THAT(error_of<ChannelError>([&] { agent.receive(ciphertext); }), HasSubstr("altered"));
}

TEST(SecureChannel, BothSidesLearnThatTheTokensDiffer) {
  SecureChannel host(Role::kHost, kToken);
  SecureChannel agent(Role::kAgent, "another long token");
  ASSERT_FALSE(deliver(host, agent));
  ASSERT_FALSE(deliver(agent, host));
  EXPECT_EQ(deliver(host, agent), Cause::kWrongToken);
  EXPECT_EQ(deliver(agent, host), Cause::kWrongToken);
  EXPECT_FALSE(host.established() || agent.established());
}

TEST(SecureChannel, AnotherServiceIsNotTakenForAWrongToken) {
  SecureChannel host(Role::kHost, kToken);
  EXPECT_THAT(error_of<ChannelError>([&] { host.receive("SSH-2.0-dropbear_2022.83\r\n"); }),
              HasSubstr("does not speak"));
}

TEST(Token, IsTheSameHoweverItWasSaved) {
  for (const char* text : {"0123456789abcdef", "0123456789abcdef\r\n", "\uFEFF0123456789abcdef\n",
                           "\n  0123456789abcdef \t\n\n", "FLAME_TOKEN=0123456789abcdef\n"}) {
    EXPECT_EQ(parse_token(text, "file"), "0123456789abcdef");
  }
}

TEST(Token, LosesTheQuotesOfAnAssignment) {
  EXPECT_EQ(parse_token("FLAME_TOKEN=\"0123456789abcdef\"\n", "file"), "0123456789abcdef");
  EXPECT_EQ(parse_token("export FLAME_TOKEN='0123456789abcdef'", "file"), "0123456789abcdef");
  EXPECT_EQ(parse_token("'0123456789abcdef'", "file"), "'0123456789abcdef'");
  EXPECT_THROW(parse_token("FLAME_TOKEN='0123456789abcd'", "file"), base::Error);
}

TEST(Token, ThatIsShortOrAmbiguousIsRefusedWithTheCause) {
  const auto refusal = [](std::string_view text) {
    return error_of([&] { parse_token(text, "file"); });
  };
  EXPECT_THAT(refusal("0123456789abcde\n"), HasSubstr("has 15 characters; use at least 16"));
  EXPECT_THAT(refusal("$ cat token\n0123456789abcdef\n"), HasSubstr("has 2 lines"));
  EXPECT_THAT(refusal({"0\0001\0", 4}), HasSubstr("UTF-16"));
}

TEST(Token, IsSavedForItsOwnerAlone) {
  const test::TempDir dir;
  const std::string token = random_token();
  EXPECT_NE(token, random_token());
  save_token_file(dir / "new/directory/token", token);
  EXPECT_EQ(read_token_file(dir / "new/directory/token"), token);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(dir / "new/directory/token").permissions(),
            perms::owner_read | perms::owner_write);
}

TEST(Token, LeavesTheEnvironmentOnceRead) {
  setenv("FLAME_TOKEN", "0123456789abcdef", 1);
  EXPECT_EQ(given_token(""), "0123456789abcdef");
  EXPECT_EQ(std::getenv("FLAME_TOKEN"), nullptr);
}

}  // namespace
}  // namespace flame::net
