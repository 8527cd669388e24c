#include <gtest/gtest.h>

#include "host/profiling/model/profile_builder.h"
#include "tests/support/errors.h"

namespace flame::host::model {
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

TEST(ProfileBuilder, RefusesAStackPastTheLimit) {
  ProfileBuilder builder;
  const FrameId frame = builder.frame({.function = builder.string("recurse")});
  StackId stack = kEmptyStack;
  for (uint32_t depth = 0; depth < kMaxStackDepth; ++depth) stack = builder.stack(stack, frame);
  EXPECT_EQ(test::error_of([&] { builder.stack(stack, frame); }),
            "a stack is deeper than the limit of 100000 frames, so the input is damaged or is not "
            "a profile");
}

TEST(Profile, WeightsWhoseSumOverflowsAreInvalid) {
  const Profile profile{.threads = {Thread{}},
                        .measures = {{.name = "alloc",
                                      .time_ns = {0, 0},
                                      .thread = {0, 0},
                                      .cpu = {0, 0},
                                      .stack = {kEmptyStack, kEmptyStack},
                                      .weight = {UINT64_MAX, 1}}}};
  EXPECT_EQ(test::error_of([&] { check_valid(profile); }),
            "the weights of alloc add up to more than 64 bits hold, so the input is damaged");
}

}  // namespace
}  // namespace flame::host::model
