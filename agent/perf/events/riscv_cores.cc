// The codes are those of Linux's tools/perf/pmu-events/arch/riscv, and for the X60 of miniperf.

#include "agent/os/system.h"
#include "agent/perf/events/core_family.h"
#include "agent/perf/events/thead_driver.h"
#include "common/base/strings.h"

namespace flame::agent::events {
namespace riscv {
namespace {

using enum wire::Meaning;

constexpr CoreModels kC906 = 1 << 0;
constexpr CoreModels kC910 = 1 << 1;  // Or a C920.
constexpr CoreModels kC906OrC910 = 1 << 2;
constexpr CoreModels kU74 = 1 << 3;
constexpr CoreModels kP550 = 1 << 4;
constexpr CoreModels kX60 = 1 << 5;
// Beside any model: the kernel has the SBI driver, which counts what traps to firmware.
constexpr CoreModels kSbiFirmware = 1 << 6;
constexpr CoreModels kThead = kC906 | kC910 | kC906OrC910;
constexpr CoreModels kSifive = kU74 | kP550;

constexpr uint64_t kFirmwareEvent = uint64_t{1} << 63;

constexpr CoreEvent kEvents[] = {
    {MEANING_CONDITIONAL_BRANCHES, kThead, 0x07},
    {MEANING_CONDITIONAL_BRANCH_MISSES, kThead, 0x06},
    {MEANING_JUMPS, kC910, 0x09},
    {MEANING_JUMP_MISSES, kC910, 0x08},
    {MEANING_L1I_ACCESSES, kThead, 0x01},
    {MEANING_L1I_MISSES, kThead, 0x02},
    {MEANING_L1D_LOADS, kThead, 0x0c},
    {MEANING_L1D_LOAD_MISSES, kThead, 0x0d},
    {MEANING_L1D_STORES, kThead, 0x0e},
    {MEANING_L1D_STORE_MISSES, kThead, 0x0f},
    {MEANING_L2_LOADS, kC910, 0x10},
    {MEANING_L2_LOAD_MISSES, kC910, 0x11},
    {MEANING_L2_STORES, kC910, 0x12},
    {MEANING_L2_STORE_MISSES, kC910, 0x13},
    {MEANING_ITLB_MISSES, kThead, 0x03},
    {MEANING_DTLB_MISSES, kThead, 0x04},
    {MEANING_L2_TLB_MISSES, kThead, 0x05},
    {MEANING_STORE_INSTRUCTIONS, kThead, 0x0b},
    {MEANING_ALU_INSTRUCTIONS, kThead, 0x1d},
    {MEANING_MEMORY_INSTRUCTIONS, kThead, 0x1e},
    {MEANING_VECTOR_INSTRUCTIONS, kThead, 0x1f},
    {MEANING_FP_INSTRUCTIONS, kThead, 0x2a},
    {MEANING_MISALIGNED_ACCESSES, kThead, 0x22},
    {MEANING_SPECULATION_FAILURES, kC910, 0x0a},
    // The same two codes exclude each other on a C906, and overlap on a C910.
    {MEANING_FRONTEND_STALLS, kC906, 0x27},
    {MEANING_BACKEND_STALLS, kC906, 0x28},
    {MEANING_FETCH_STALLS, kC910 | kC906OrC910, 0x27},
    {MEANING_DECODE_STALLS, kC910 | kC906OrC910, 0x28},
    {MEANING_FENCE_STALLS, kThead, 0x29},

    {MEANING_CONDITIONAL_BRANCHES, kSifive, 0x4000},
    {MEANING_CONDITIONAL_BRANCH_MISSES, kSifive, 0x2001},
    {MEANING_BRANCH_TARGET_MISSES, kU74, 0x4001},
    {MEANING_L1I_MISSES, kSifive, 0x102},
    {MEANING_L1D_MISSES, kSifive, 0x202},
    {MEANING_L1D_WRITEBACKS, kSifive, 0x402},
    {MEANING_ITLB_MISSES, kSifive, 0x802},
    {MEANING_DTLB_MISSES, kSifive, 0x1002},
    {MEANING_L2_TLB_MISSES, kSifive, 0x2002},
    {MEANING_PIPELINE_FLUSHES, kU74, 0x8001},
    {MEANING_REPLAYS, kU74, 0x10001},
    {MEANING_FRONTEND_STALLS, kU74, 0x801},
    {MEANING_BACKEND_STALLS, kU74, 0x61301},  // Any of the next five.
    {MEANING_DCACHE_STALLS, kU74, 0x1001},
    {MEANING_ADDRESS_STALLS, kU74, 0x101},
    {MEANING_LONG_LATENCY_STALLS, kU74, 0x201},
    {MEANING_MULDIV_STALLS, kU74, 0x20001},
    {MEANING_FP_STALLS, kU74, 0x40001},

    {MEANING_USER_CYCLES, kX60, 0x22},
    {MEANING_SUPERVISOR_CYCLES, kX60, 0x21},
    {MEANING_MACHINE_CYCLES, kX60, 0x20},
    {MEANING_CONDITIONAL_BRANCHES, kX60, 0x01},
    {MEANING_CONDITIONAL_BRANCH_MISSES, kX60, 0x02},
    {MEANING_L1I_ACCESSES, kX60, 0x0c},
    {MEANING_L1I_MISSES, kX60, 0x0b},
    {MEANING_L1D_LOADS, kX60, 0x06},
    {MEANING_L1D_LOAD_MISSES, kX60, 0x05},
    {MEANING_L1D_STORES, kX60, 0x0a},
    {MEANING_L1D_STORE_MISSES, kX60, 0x09},
    {MEANING_L2_ACCESSES, kX60, 0xb8},
    {MEANING_L2_MISSES, kX60, 0xb9},
    {MEANING_ITLB_MISSES, kX60, 0x1b},
    {MEANING_LOAD_TLB_MISSES, kX60, 0x15},
    {MEANING_STORE_TLB_MISSES, kX60, 0x19},
    {MEANING_L2_TLB_MISSES, kX60, 0xa3},
    {MEANING_VECTOR_INSTRUCTIONS, kX60, 0x3b},
    {MEANING_FP_INSTRUCTIONS, kX60, 0x2b},
    {MEANING_MISALIGNED_LOADS, kX60, 0x2e},
    {MEANING_MISALIGNED_STORES, kX60, 0x2f},
    {MEANING_FRONTEND_STALLS, kX60, 0x03},
    {MEANING_BACKEND_STALLS, kX60, 0x04},

    {MEANING_MISALIGNED_LOAD_TRAPS, kSbiFirmware, kFirmwareEvent | 0},
    {MEANING_MISALIGNED_STORE_TRAPS, kSbiFirmware, kFirmwareEvent | 1},
    {MEANING_ILLEGAL_INSTRUCTION_TRAPS, kSbiFirmware, kFirmwareEvent | 4},
};

// A U74 has 2 programmable counters, a P550 has 4, and a C910 or an X60 has 16. The C906's are
// those that the D1's firmware allows.
constexpr DefaultCoreEvents kDefaults[] = {
    {kC906 | kC906OrC910,
     "conditional-branches,conditional-branch-misses,l1i-accesses,l1i-misses,l1d-loads,"
     "l1d-load-misses"},
    {kC910,
     "conditional-branches,conditional-branch-misses,l1i-accesses,l1i-misses,l1d-loads,"
     "l1d-load-misses,l2-loads,l2-load-misses,fetch-stalls,decode-stalls"},
    {kU74, "frontend-stalls,backend-stalls"},
    {kP550, "conditional-branches,conditional-branch-misses,l1i-misses,l1d-misses"},
    {kX60,
     "conditional-branches,conditional-branch-misses,l1d-loads,l1d-load-misses,l2-accesses,"
     "l2-misses,frontend-stalls,backend-stalls"},
};

struct NumberedModel {
  uint64_t mvendorid;
  uint64_t marchid;
  CoreModels model;
};

constexpr uint64_t kTheadVendor = 0x5b7;
constexpr NumberedModel kNumberedModels[] = {{0x489, 0x8000000000000007, kU74},
                                             {0x489, 0x8000000000000008, kP550},
                                             {0x710, 0x8000000058000001, kX60}};

// By the compatible of the core's device-tree node, which cpuinfo calls uarch.
constexpr std::pair<std::string_view, CoreModels> kNamedModels[] = {
    {"thead,c906", kC906},  {"thead,c910", kC910},   {"thead,c920", kC910},
    {"sifive,u74", kU74},   {"sifive,u74-mc", kU74}, {"sifive,bullet0", kU74},
    {"sifive,p550", kP550}, {"spacemit,x60", kX60},  {"ky,x60", kX60}};

// What firmware makes of perf's names, from cache-references to ref-cycles. Linux cannot ask it,
// so these come from each chip's published device tree.
struct FirmwareMap {
  std::string_view chip;  // The start of one of the compatibles of the tree's root.
  wire::Meaning meanings[8];
};

constexpr FirmwareMap kTh1520 = {
    "thead,th1520",
    {MEANING_L1I_ACCESSES, MEANING_L1I_MISSES, MEANING_CONDITIONAL_BRANCHES,
     MEANING_CONDITIONAL_BRANCH_MISSES, MEANING_JUMP_MISSES, MEANING_JUMPS,
     MEANING_SPECULATION_FAILURES, MEANING_STORE_INSTRUCTIONS}};
constexpr wire::Meaning kNotKnown = MEANING_UNKNOWN;
constexpr FirmwareMap kFirmwareMaps[] = {
    kTh1520,
    {"allwinner,sun20i-d1",
     {MEANING_L1I_ACCESSES, MEANING_L1I_MISSES, kNotKnown, kNotKnown, kNotKnown, kNotKnown,
      kNotKnown, kNotKnown}},
    {"sifive,fu740",
     {MEANING_L1_BUSY_CYCLES, MEANING_L1_MISSES, kNotKnown, kNotKnown, kNotKnown, kNotKnown,
      kNotKnown, kNotKnown}},
    {"eswin,eic7700",
     {kNotKnown, MEANING_L1D_MISSES, kNotKnown, kNotKnown, kNotKnown, kNotKnown, kNotKnown,
      kNotKnown}},
    {"spacemit,k1",
     {kNotKnown, kNotKnown, kNotKnown, kNotKnown, kNotKnown, MEANING_FRONTEND_STALLS,
      MEANING_BACKEND_STALLS, kNotKnown}},
};

constexpr std::string_view kNul{"\0", 1};

CoreModels model_by_name(uint32_t cpu, const CpuinfoFields& fields, const EventDirs& directories) {
  const std::string names = fields["uarch"] + '\0' +
                            os::read_small_file(directories.root + "/sys/devices/system/cpu/cpu" +
                                                std::to_string(cpu) + "/of_node/compatible");
  for (const std::string_view name : base::split(names, kNul)) {
    for (const auto& [compatible, model] : kNamedModels) {
      if (name == compatible) return model;
    }
  }
  return 0;
}

CoreModels model_of(uint32_t cpu, const CpuinfoFields& fields, size_t cpu_count,
                    const EventDirs& directories) {
  const std::optional<uint64_t> mvendorid = os::parse_hex(fields["mvendorid"]);
  const std::optional<uint64_t> marchid = os::parse_hex(fields["marchid"]);
  for (const NumberedModel& known : kNumberedModels) {
    if (known.mvendorid == mvendorid && known.marchid == marchid) return known.model;
  }
  // T-Head's later cores have a marchid, and other codes.
  if (mvendorid == kTheadVendor && marchid != 0U) return 0;
  if (const CoreModels model = model_by_name(cpu, fields, directories)) return model;
  // T-Head's 5.10 kernels print no ids, and some call a C906 a C910.
  const bool is_thead =
      mvendorid ? mvendorid == kTheadVendor
                : fields["cpu-vector"] == "0.7.1" || fields["vector version"] == "0.7.1";
  if (!is_thead) return 0;
  return cpu_count > 1 ? kC910 : kC906OrC910;  // A chip has only one C906.
}

CoreModels identify(uint32_t cpu, const CpuinfoFields& fields, size_t cpu_count,
                    const EventDirs& directories) {
  const bool has_sbi_driver =
      !os::read_first_line(directories.pmus + "/cpu/format/firmware").empty();
  return model_of(cpu, fields, cpu_count, directories) | (has_sbi_driver ? kSbiFirmware : 0);
}

const FirmwareMap* find_firmware_map(const EventDirs& directories) {
  const std::string compatibles =
      os::read_small_file(directories.root + "/proc/device-tree/compatible");
  for (const std::string_view name : base::split(compatibles, kNul)) {
    for (const FirmwareMap& map : kFirmwareMaps) {
      if (name.starts_with(map.chip)) return &map;
    }
  }
  return nullptr;
}

wire::Meaning cache_meaning(uint64_t config, CoreModels models, const EventDirs& directories) {
  const uint64_t cache = config & 0xff;
  const bool is_mapped = cache == PERF_COUNT_HW_CACHE_L1D ||
                         (cache == PERF_COUNT_HW_CACHE_LL && (models & kC910) != 0);
  if (thead_driver().kind == TheadDriver::kAbsent) {
    const FirmwareMap* map = find_firmware_map(directories);
    return is_mapped && map != nullptr && map->chip == kTh1520.chip ? MEANING_AS_NAMED
                                                                    : MEANING_UNKNOWN;
  }
  if ((models & kThead) == 0) return MEANING_UNKNOWN;
  // The c900 driver has one code for the misses of loads and of stores.
  if (cache == PERF_COUNT_HW_CACHE_DTLB && config >> 16 != 0) return MEANING_DTLB_MISSES;
  return is_mapped || cache != PERF_COUNT_HW_CACHE_LL ? MEANING_AS_NAMED : MEANING_UNKNOWN;
}

wire::Meaning generic_meaning(const EventSpec& event, CoreModels models,
                              const EventDirs& directories) {
  if (event.type == PERF_TYPE_HW_CACHE) return cache_meaning(event.config, models, directories);
  const FirmwareMap* map = nullptr;
  if (thead_driver().kind == TheadDriver::kAbsent) {
    map = find_firmware_map(directories);
  } else if ((models & kThead) != 0) {
    // The v1 driver has the TH1520's map built in. The c900 driver is never given these events.
    map = &kTh1520;
  }
  const uint64_t index = event.config - PERF_COUNT_HW_CACHE_REFERENCES;
  return map != nullptr && index < std::size(map->meanings) ? map->meanings[index] : kNotKnown;
}

}  // namespace
}  // namespace riscv

constinit const CoreFamily kRiscvCoreFamily{riscv::identify, riscv::generic_meaning, riscv::kEvents,
                                            riscv::kDefaults};

}  // namespace flame::agent::events
