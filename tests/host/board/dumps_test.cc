// Dumps from real boards, which are kept beside the checkout and not in it.

#include <gtest/gtest.h>

#include <filesystem>

#include "host/board/description.h"
#include "tests/support/programs.h"

namespace flame::host::board {
namespace {

struct Dump {
  const char* file;
  const char* arch;
  const char* cores;
  const char* vector;
  std::optional<double> mhz;
};

constexpr Dump kDumps[] = {
    {"cpuinfo/allwinner-d1-6.1.txt", "riscv64", "1 x T-Head C906", ""},
    {"cpuinfo/eic7700x-p550-6.6.txt", "riscv64", "4 x SiFive P550", ""},
    {"cpuinfo/hifive-unmatched-6.12.txt", "riscv64", "4 x SiFive U74", ""},
    {"cpuinfo/jetson-agx-orin.txt", "aarch64", "12 x Cortex-A78AE", "NEON"},
    {"cpuinfo/jetson-tx2-cpus-offline.txt", "aarch64", "4 x Cortex-A57", "NEON"},
    {"cpuinfo/jh7110-5.15.txt", "riscv64", "4 x SiFive U74", ""},
    {"cpuinfo/licheepi-4a-6.6.txt", "riscv64", "4 x T-Head C910", "0.7.1"},
    {"cpuinfo/orangepi-rv2-x60.txt", "riscv64", "8 x SpacemiT X60", "1.0"},
    {"cpuinfo/raspberry-pi-3b-plus.txt", "aarch64", "4 x Cortex-A53", "NEON"},
    {"cpuinfo/raspberry-pi-4b.txt", "aarch64", "4 x Cortex-A72", "NEON"},
    {"cpuinfo/raspberry-pi-5.txt", "aarch64", "4 x Cortex-A76", "NEON"},
    {"cpuinfo/raspberry-pi-zero2-armv7.txt", "armv7", "4 x Cortex-A53", "NEON"},
    {"cpuinfo/rk3399.txt", "aarch64", "4 x Cortex-A53, 2 x Cortex-A72", "NEON"},
    {"cpuinfo/rk3588.txt", "aarch64", "4 x Cortex-A55, 4 x Cortex-A76", "NEON"},
    {"cpuinfo/sg2042-6.1.txt", "riscv64", "64 x T-Head C920", "0.7.1"},
    {"cpuinfo/sipeed-m1s-vendor-5.10.txt", "riscv64", "1 x T-Head C906 or C910", "0.7.1", 1200},
    {"cpuinfo/spacemit-k1-6.1.txt", "riscv64", "8 x SpacemiT X60", "1.0"},
    {"cpuinfo/th1520-vendor-5.10.txt", "riscv64", "4 x T-Head C910", "0.7.1", 1848},
    {"cpuinfo/thead-c910-vendor-5.10.txt", "riscv64", "2 x T-Head C910", "0.7.1", 1200},
    {"cpuinfo/ti-am335x-armv7.txt", "armv7", "1 x Cortex-A8", "NEON"},
    {"ice-evb/cpuinfo.txt", "riscv64", "2 x T-Head C910", "0.7.1", 1200},
};

TEST(RealDumps, AreAllDescribedRightly) {
  const std::filesystem::path directory = test::source_path("../shared/data");
  if (!std::filesystem::exists(directory / "cpuinfo")) GTEST_SKIP() << directory << " is absent";
  for (const Dump& dump : kDumps) {
    SCOPED_TRACE(dump.file);
    const BoardDescription board =
        describe_cpuinfo(test::read_file(directory / dump.file), dump.file).value();
    EXPECT_EQ(board.arch, dump.arch);
    EXPECT_EQ(summarize_cores(board), dump.cores);
    EXPECT_EQ(board.cpus.back().mhz, dump.mhz);
    EXPECT_EQ(board.clusters.back().vector, dump.vector);
    for (const IsaFeature& feature : board.clusters.back().features) {
      EXPECT_NE(feature.meaning, "") << feature.name;
    }
  }
}

}  // namespace
}  // namespace flame::host::board
