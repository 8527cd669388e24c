#include "host/profiling/import/heap/allocator_frames.h"

#include <gtest/gtest.h>

#include "common/base/strings.h"

namespace flame::host::heap {
namespace {

// In "main;c:malloc", the letter before a single colon is the module: c, x (libstdc++), h (the
// preloaded library) or l (the loader). In the result, a star marks each frame below the call site.
std::string trimmed(std::string_view folded, bool is_allocation = true) {
  model::ProfileBuilder builder;
  model::Profile& profile = builder.profile();
  profile.modules = {{"/bin/app"},
                     {"/lib/libc.so.6"},
                     {"/lib/libstdc++.so.6"},
                     {"/tmp/flameheap-1.so"},
                     {"/lib/ld-linux.so.2"}};
  model::StackId stack = model::kEmptyStack;
  for (std::string_view name : base::split(folded, ";")) {
    model::Frame frame{.module = 0, .kind = model::imported_kind(name, !name.starts_with("0x"))};
    if (name[1] == ':') {
      frame.module = std::string_view(" cxhl").find(name[0]);
      name.remove_prefix(2);
    }
    frame.function = builder.string(name);
    stack = builder.stack(stack, builder.frame(frame));
  }
  AllocatorFrames frames(builder);
  std::string text;
  stack = is_allocation ? frames.of_allocation(stack) : frames.of_sample(stack);
  if (is_runtime_reserve(profile, stack)) return "the reserve";
  for (; stack != model::kEmptyStack; stack = profile.stacks[stack].parent) {
    const model::Frame& frame = profile.frames[profile.stacks[stack].frame];
    EXPECT_NE(frame.module, 3);
    text.insert(0, ";" + profile.strings[frame.function] + (frame.wait_mechanism ? "*" : ""));
  }
  return text.substr(1);
}

TEST(AllocatorFrames, AnAllocationEndsInTheFunctionThatWasCalled) {
  EXPECT_EQ(trimmed("main;load;h:calloc;h:take_sample"), "main;load;calloc*");
  EXPECT_EQ(trimmed("main;load;h:take_sample"), "main;load;[allocator]*");
  EXPECT_EQ(trimmed("main;load;c:__libc_malloc"), "main;load;__libc_malloc*");
  EXPECT_EQ(trimmed("main;h:dlopen;c:dlopen;init;h:malloc"), "main;dlopen;init;malloc*");
}

TEST(AllocatorFrames, TheSiteIsTheProgramsOwnCode) {
  EXPECT_EQ(trimmed("main;put;std::map<int>::insert;x:operator new;h:malloc"),
            "main;put;std::map<int>::insert*;operator new*;malloc*");
  EXPECT_EQ(trimmed("main;name;xstrdup;xmalloc;h:malloc"), "main;name;xstrdup*;xmalloc*;malloc*");
  EXPECT_EQ(trimmed("main;0x1;sqlite3Malloc;0x2;h:malloc"), "main;0x1;sqlite3Malloc*;0x2*;malloc*");
  EXPECT_EQ(trimmed("main;open;c:fopen;h:malloc"), "main;open;fopen*;malloc*");
  EXPECT_EQ(trimmed("main;leak_by_malloc;h:malloc"), "main;leak_by_malloc;malloc*");
  EXPECT_EQ(trimmed("main;c:qsort;compare;h:malloc"), "main;qsort;compare;malloc*");
}

TEST(AllocatorFrames, TheRuntimeAnswersForItsOwnBlocks) {
  EXPECT_EQ(trimmed("_start;c:exit;c:flush;h:malloc"), "_start;exit;flush;malloc*");
  EXPECT_EQ(trimmed("[truncated];c:fopen;h:malloc"), "[truncated];fopen;malloc*");
  EXPECT_EQ(trimmed("[truncated];h:malloc"), "[truncated];malloc");
}

TEST(AllocatorFrames, KnowsTheReserveForExceptions) {
  EXPECT_EQ(trimmed("l:_start;l:call_init;x:0xa5780;h:malloc"), "the reserve");
  EXPECT_EQ(trimmed("_start;_GLOBAL__sub_I_eh_alloc.cc;pool;malloc"), "the reserve");
  EXPECT_NE(trimmed("l:_start;l:call_init;init;x:operator new;h:malloc"), "the reserve");
  EXPECT_NE(trimmed("[truncated];x:operator new;h:malloc"), "the reserve");
}

TEST(AllocatorFrames, ACpuSampleShowsTheLibraryOnlyAsItsCost) {
  EXPECT_EQ(trimmed("main;h:malloc;c:malloc", false), "main;malloc");
  EXPECT_EQ(trimmed("main;h:malloc;h:take_sample", false), "main;[heap recording]");
}

}  // namespace
}  // namespace flame::host::heap
