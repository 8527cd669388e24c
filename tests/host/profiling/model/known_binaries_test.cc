#include "host/profiling/model/known_binaries.h"

#include <gtest/gtest.h>

namespace flame::host::model {
namespace {

TEST(KnownBinaries, TheToolchainsLibrariesAreKnownWithEachCLibrary) {
  for (const char* path :
       {"/lib/libc.so.6", "/lib/libc-2.31.so", "/lib/libc.so", "/lib/libc.musl-aarch64.so.1",
        "/lib/ld-musl-riscv64.so.1", "/lib/libuClibc-1.0.42.so", "/lib/libpthread-0.9.33.2.so",
        "/lib/libm-0.9.33.2.so", "/usr/lib/libc++.so.1.0", "/usr/lib/libtcmalloc_minimal.so.4",
        "/lib/libc.so.6 (deleted)"}) {
    EXPECT_TRUE(is_toolchain_library(path)) << path;
  }
}

TEST(KnownBinaries, ANameThatOnlyBeginsAlikeIsNotTheToolchains) {
  for (const char* path :
       {"/usr/lib/libc-client.so.2007e", "/opt/ld-checker", "/opt/libc", "/usr/lib/libdlt.so.2",
        "/usr/lib/libmosquitto.so.1", "/lib/libc/x.so", "/opt/app/libutil.so"}) {
    EXPECT_FALSE(is_toolchain_library(path)) << path;
  }
}

}  // namespace
}  // namespace flame::host::model
