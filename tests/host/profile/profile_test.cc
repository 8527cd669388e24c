#include <gtest/gtest.h>

#include "host/profile/profile_builder.h"
#include "tests/support/errors.h"

namespace flame {
namespace {

TEST(ProfileBuilder, EqualThingsShareAnId) {
  ProfileBuilder builder;
  const FrameId frame = builder.frame({.function = builder.string("main")});
  EXPECT_EQ(builder.frame({.function = builder.string("main")}), frame);
  EXPECT_NE(builder.frame({.function = builder.string("main"), .kernel = true}), frame);

  const StackId once = builder.stack(kEmptyStack, frame);
  EXPECT_EQ(builder.stack(kEmptyStack, frame), once);
  EXPECT_NE(builder.stack(once, frame), once);
  EXPECT_EQ(builder.string("\xFF"), builder.string("\uFFFD"));
}

TEST(Profile, TheCompleteShareIsByWeight) {
  ProfileBuilder builder;
  const FrameId leaf = builder.frame({.function = builder.string("leaf")});
  const Measure measure{
      .stack = {builder.stack(kEmptyStack, leaf), builder.stack(builder.truncated_root(), leaf)},
      .weight = {3, 1}};
  EXPECT_EQ(complete_share(builder.profile(), measure), 0.75);
  EXPECT_EQ(complete_share(builder.profile(), Measure{}), 0);
}

TEST(Profile, AStackThatIsItsOwnCallerIsInvalid) {
  ProfileBuilder builder;
  const StackId root = builder.truncated_root();
  builder.profile().stacks[root].parent = root;
  EXPECT_EQ(test::error_of([&] { check_valid(builder.profile()); }),
            "invalid profile: parent stack 1 is not below 1");
}

}  // namespace
}  // namespace flame
