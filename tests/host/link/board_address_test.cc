#include "host/link/board_address.h"

#include <gtest/gtest.h>

#include "proto/error.h"
#include "tests/support/errors.h"

namespace flame {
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
  for (const char* text : {"", ":7000", "board:", "board:0", "board:65536", "board:http", "[::1",
                           "[::1]7000", "../board", "root@board", "http://board:7000"}) {
    EXPECT_THROW(parse_board_address(text), UsageError) << text;
  }
}

TEST(BoardAddress, WithAUserSaysWhatToWrite) {
  EXPECT_TRUE(test::error_of<UsageError>([] {
                parse_board_address("root@board:7100");
              }).ends_with("write board:7100"));
}

}  // namespace
}  // namespace flame
