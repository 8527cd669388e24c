#include "host/scores/model/published.h"

namespace flame::host::scores {
namespace {

constexpr std::string_view kAnybench = "https://github.com/EntityFX/anybench/blob/e2ff88ba/";
constexpr std::string_view kSbcBench = "https://github.com/ThomasKaiser/sbc-bench/blob/53f7951/";

// clang-format off
constexpr PublishedScore kPublished[] = {
    {"T-Head C906", "coremark", 2199.25, "CoreMark", 1000, "GCC 11.2 -O2 rv64g",
     "Allwinner D1. The clock is the one in the log's directory name.", kAnybench,
     "results/allwinner-riscv64-d1_1000mhz_gcc-11/coremark_mp1_rv64-rv64g_O2.stdout_stderr.log"},
    {"T-Head C906", "dhrystone", 1521.49, "DMIPS", 1000, "GCC 11.2 -O2 rv64g",
     "Allwinner D1. The clock is the one in the log's directory name.", kAnybench,
     "results/allwinner-riscv64-d1_1000mhz_gcc-11/dhrystone_rv64-rv64g_O2.stdout_stderr.log"},
    {"T-Head C910", "coremark", 4897.16, "CoreMark", 1200, "GCC 12.2 -O2 rv64g",
     "The clock is the one in the log's directory name.", kAnybench,
     "results/thead-riscv64-c910_1200mhz_gcc-12/coremark_mp1_rv64-rv64g_O2.stdout_stderr.log"},
    {"T-Head C910", "dhrystone", 3642.85, "DMIPS", 1200, "GCC 12.2 -O2 rv64g",
     "The clock is the one in the log's directory name.", kAnybench,
     "results/thead-riscv64-c910_1200mhz_gcc-12/dhrystone_rv64-rv64g_O2.stdout_stderr.log"},
    {"Cortex-A53", "coremark", 3841.0, "CoreMark", 1200, "",
     "Raspberry Pi 3. From a table of results, without the log.", kAnybench,
     "doc/table/coremark.md"},
    {"Cortex-A53", "dhrystone", 2469, "DMIPS", 1200, "",
     "Raspberry Pi 3. From a table of results, without the log.", kAnybench,
     "doc/table/dhrystone.md"},
    {"Cortex-A55", "dhrystone", 6257.49, "DMIPS", 1800, "dhrystonePi64 binary",
     "RK3588. Other lists give 2.3 to 3.0.", kSbcBench,
     "Benchmarking_some_benchmarks.md"},
    {"Cortex-A76", "coremark", 16837.85, "CoreMark", 2260, "GCC 12.2 -O2 native",
     "RK3588, presumably on a big core. The clock is the one in the log's directory name.", kAnybench,
     "results/rockchip-arm-rk3588-rock5b_2260MHz_gcc12/coremark_mp1_arm-native_O2.stdout_stderr.log"},
    {"Cortex-A76", "dhrystone", 18586.86, "DMIPS", 2260, "GCC 12.2 -O2 native",
     "RK3588, presumably on a big core. The clock is the one in the log's directory name.", kAnybench,
     "results/rockchip-arm-rk3588-rock5b_2260MHz_gcc12/dhrystone_arm-native_O2.stdout_stderr.log"},
    {"Cortex-A76", "dhrystone", 14537.51, "DMIPS", 1800, "dhrystonePi64 binary",
     "RK3588. Other lists give 10.7 to 12.4.", kSbcBench,
     "Benchmarking_some_benchmarks.md"},
    {"SiFive U74", "coremark", 5174.28, "CoreMark", 1500, "GCC 11.3 -O2 rv64g",
     "JH7110. The clock is the one in the log's directory name.", kAnybench,
     "results/sifive-riscv64-jh7110_1500mhz_gcc11/coremark_mp1_rv64-rv64g_O2.stdout_stderr.log"},
    {"SiFive U74", "dhrystone", 2864.23, "DMIPS", 1500, "GCC 11.3 -O2 rv64g",
     "JH7110. The clock is the one in the log's directory name.", kAnybench,
     "results/sifive-riscv64-jh7110_1500mhz_gcc11/dhrystone_rv64-rv64g_O2.stdout_stderr.log"},
};
// clang-format on

}  // namespace

std::span<const PublishedScore> published_scores() {
  return kPublished;
}

}  // namespace flame::host::scores
