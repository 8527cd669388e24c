#include "host/profiling/import/flame/wait_place.h"

#include <gtest/gtest.h>

#include "common/base/strings.h"
#include "host/profiling/model/profile_builder.h"

namespace flame::host::flame_file {
namespace {

// The letter before a colon is the module: a (the program), c (uClibc), x (libc++) or g (libgomp).
std::string place_in(std::string_view folded) {
  model::ProfileBuilder builder;
  model::Profile& profile = builder.profile();
  profile.modules = {
      {"/bin/app"}, {"/lib/libuClibc-1.0.42.so"}, {"/lib/libc++.so.1"}, {"/lib/libgomp.so.1"}};
  std::vector<model::FrameId> path;
  for (const std::string_view name : base::split(folded, ";")) {
    const auto module = static_cast<model::ModuleId>(std::string_view("acxg").find(name[0]));
    path.push_back(builder.frame({.function = builder.string(name.substr(2)), .module = module}));
  }
  return profile.strings[profile.frames[path.at(frames_of_place(profile, path) - 1)].function];
}

TEST(WaitPlace, IsTheProgramsFunctionUnderAnyRuntime) {
  EXPECT_EQ(place_in("a:main;a:publish;x:0x1f00;c:0x2000"), "publish");
  EXPECT_EQ(place_in("a:main;a:blur;g:GOMP_parallel;g:0x1f00"), "blur");
}

TEST(WaitPlace, OfALibrarysOwnThreadIsInThatLibrary) {
  EXPECT_EQ(place_in("c:clone;c:start_thread;g:gomp_thread_start;g:do_wait"), "gomp_thread_start");
}

}  // namespace
}  // namespace flame::host::flame_file
