#include "host/link/board_address.h"

#include <gtest/gtest.h>

#include "common/base/error.h"
#include "tests/support/errors.h"

namespace flame::host::link {
namespace {

TEST(BoardAddress, EachFormHasOneSpelling) {
  EXPECT_EQ(parse_board_address("Board").text(), "board:7000");
  EXPECT_EQ(parse_board_address("10.0.0.2:7100").text(), "10.0.0.2:7100");
  EXPECT_EQ(parse_board_address("[::1]:7100").text(), "[::1]:7100");
  EXPECT_EQ(parse_board_address("[::1]").text(), "[::1]:7000");
  EXPECT_EQ(parse_board_address("FE80::1%enP4s0").text(), "[fe80::1%enP4s0]:7000");
  EXPECT_TRUE(parse_board_address("local").is_local);
  EXPECT_FALSE(parse_board_address("local:7000").is_local);
}

TEST(BoardAddress, AnythingElseIsWrongUsage) {
  for (const char* text :
       {"", ":7000", "board:", "board:0", "board:65536", "board:http", "[::1", "[::1]7000",
        "../board", "[../board]", "[::1%/x]:1", "root@board", "http://board:7000"}) {
    EXPECT_THROW(parse_board_address(text), base::UsageError) << text;
  }
}

TEST(BoardAddress, WithAUserSaysWhatToWrite) {
  EXPECT_TRUE(test::error_of<base::UsageError>([] {
                parse_board_address("root@board:7100");
              }).ends_with("write board:7100"));
}

TEST(SshAddress, LeavesToSshWhatItDoesNotSay) {
  const SshAddress alias = parse_ssh_address("ssh://Lab-Board/");
  EXPECT_EQ(alias.host, "Lab-Board");
  EXPECT_EQ(alias.user, "");
  EXPECT_FALSE(alias.port);

  const SshAddress whole = parse_ssh_address("ssh://me@corp@[fe80::1%eth0]:2222");
  EXPECT_EQ(whole.user, "me@corp");
  EXPECT_EQ(whole.host, "fe80::1%eth0");
  EXPECT_EQ(whole.port, 2222);
  EXPECT_EQ(parse_ssh_address("ssh://root@::1").text(), "ssh://root@[::1]");
}

TEST(SshAddress, IsNeverAnOptionOrACommand) {
  for (const char* text :
       {"ssh://", "ssh://-V", "ssh://root@-V", "ssh://[-V]", "ssh://-V@board", "ssh://@board",
        "ssh://a b", "ssh://$USER@board", "ssh://board:0", "ssh://board/tmp"}) {
    EXPECT_THROW(parse_ssh_address(text), base::UsageError) << text;
  }
}

TEST(SshAddress, WithAPasswordIsRefusedWithoutRepeatingIt) {
  EXPECT_EQ(test::error_of<base::UsageError>([] { parse_ssh_address("ssh://root:secret@board"); }),
            "an ssh:// address takes no password; ssh asks for it");
}

}  // namespace
}  // namespace flame::host::link
