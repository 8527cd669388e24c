#include "host/board/cores.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "host/support/text.h"

namespace flame::host::board {
namespace {

struct NumberedCore {
  uint64_t vendor;
  uint64_t part;
  std::string_view name;
};

// By implementer and part, as in Linux's cputype.h.
constexpr auto kArmCores = std::to_array<NumberedCore>({
    {0x41, 0xb76, "ARM1176"},
    {0x41, 0xc05, "Cortex-A5"},
    {0x41, 0xc07, "Cortex-A7"},
    {0x41, 0xc08, "Cortex-A8"},
    {0x41, 0xc09, "Cortex-A9"},
    {0x41, 0xc0d, "Cortex-A12"},
    {0x41, 0xc0e, "Cortex-A17"},
    {0x41, 0xc0f, "Cortex-A15"},
    {0x41, 0xd01, "Cortex-A32"},
    {0x41, 0xd02, "Cortex-A34"},
    {0x41, 0xd03, "Cortex-A53"},
    {0x41, 0xd04, "Cortex-A35"},
    {0x41, 0xd05, "Cortex-A55"},
    {0x41, 0xd06, "Cortex-A65"},
    {0x41, 0xd07, "Cortex-A57"},
    {0x41, 0xd08, "Cortex-A72"},
    {0x41, 0xd09, "Cortex-A73"},
    {0x41, 0xd0a, "Cortex-A75"},
    {0x41, 0xd0b, "Cortex-A76"},
    {0x41, 0xd0c, "Neoverse N1"},
    {0x41, 0xd0d, "Cortex-A77"},
    {0x41, 0xd0e, "Cortex-A76AE"},
    {0x41, 0xd40, "Neoverse V1"},
    {0x41, 0xd41, "Cortex-A78"},
    {0x41, 0xd42, "Cortex-A78AE"},
    {0x41, 0xd44, "Cortex-X1"},
    {0x41, 0xd46, "Cortex-A510"},
    {0x41, 0xd47, "Cortex-A710"},
    {0x41, 0xd48, "Cortex-X2"},
    {0x41, 0xd49, "Neoverse N2"},
    {0x41, 0xd4a, "Neoverse E1"},
    {0x41, 0xd4b, "Cortex-A78C"},
    {0x41, 0xd4c, "Cortex-X1C"},
    {0x41, 0xd4d, "Cortex-A715"},
    {0x41, 0xd4e, "Cortex-X3"},
    {0x41, 0xd4f, "Neoverse V2"},
    {0x41, 0xd80, "Cortex-A520"},
    {0x41, 0xd81, "Cortex-A720"},
    {0x41, 0xd82, "Cortex-X4"},
    {0x41, 0xd84, "Neoverse V3"},
    {0x41, 0xd85, "Cortex-X925"},
    {0x41, 0xd87, "Cortex-A725"},
    {0x41, 0xd8e, "Neoverse N3"},
    {0x42, 0x100, "Broadcom Brahma-B53"},
    {0x43, 0x0a1, "Cavium ThunderX"},
    {0x43, 0x0af, "Cavium ThunderX2"},
    {0x46, 0x001, "Fujitsu A64FX"},
    {0x48, 0xd01, "HiSilicon TaiShan v110"},
    {0x4e, 0x003, "NVIDIA Denver 2"},
    {0x4e, 0x004, "NVIDIA Carmel"},
    {0x51, 0x800, "Qualcomm Kryo 2xx Gold"},
    {0x51, 0x801, "Qualcomm Kryo 2xx Silver"},
    {0x51, 0x802, "Qualcomm Kryo 3xx Gold"},
    {0x51, 0x803, "Qualcomm Kryo 3xx Silver"},
    {0x51, 0x804, "Qualcomm Kryo 4xx Gold"},
    {0x51, 0x805, "Qualcomm Kryo 4xx Silver"},
    {0xc0, 0xac3, "AmpereOne"},
});

// By mvendorid and marchid.
constexpr auto kRiscvCores = std::to_array<NumberedCore>({
    {0x489, 0x8000000000000007, "SiFive U74"},
    {0x489, 0x8000000000000008, "SiFive P550"},
    {0x710, 0x8000000058000001, "SpacemiT X60"},
});

// By uarch, which is the device tree's name for the core.
constexpr auto kNamedCores = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"andestech,ax45mp", "Andes AX45MP"},
    {"ky,x60", "SpacemiT X60"},
    {"sifive,bullet0", "SiFive U74"},
    {"sifive,p550", "SiFive P550"},
    {"sifive,u54", "SiFive U54"},
    {"sifive,u54-mc", "SiFive U54"},
    {"sifive,u74", "SiFive U74"},
    {"sifive,u74-mc", "SiFive U74"},
    {"spacemit,x60", "SpacemiT X60"},
    {"thead,c906", "T-Head C906"},
    {"thead,c907", "T-Head C907"},
    {"thead,c908", "T-Head C908"},
    {"thead,c910", "T-Head C910"},
    {"thead,c920", "T-Head C920"},
});

constexpr uint64_t kTheadVendor = 0x5b7;
constexpr size_t kSg2042Cpus = 64;

std::string look_up(std::span<const NumberedCore> cores, std::optional<uint64_t> vendor,
                    std::optional<uint64_t> part) {
  for (const NumberedCore& core : cores) {
    if (core.vendor == vendor && core.part == part) return std::string(core.name);
  }
  return "";
}

bool claims_c910(const CpuinfoEntry& entry) {
  return support::ascii_lower(entry["modelname"]) == "t-head c910";
}

// The C906, C910 and C920 have the same ids, and T-Head's kernels print none.
CoreIdentity infer_thead_core(const CpuinfoEntry& entry, size_t cpu_count) {
  if (cpu_count == 1 && claims_c910(entry)) {
    return {.name = "T-Head C906 or C910",
            .doubt =
                "cpuinfo says C910, but boards with one C906 print this same text, and its "
                "clock and caches are false for them."};
  }
  if (cpu_count == 1) {
    return {.name = "T-Head C906, C910 or C920",
            .doubt = "Nothing in cpuinfo tells these three apart."};
  }
  if (claims_c910(entry)) return {.name = "T-Head C910"};
  if (!entry["cpuvector"].empty() && !entry["cpul2cache"].empty()) {
    return {.name = "T-Head C910",
            .doubt =
                "The name is inferred: T-Head's kernel prints these fields for its C910 "
                "chips, and the C906 is a single core with no L2 cache."};
  }
  if (cpu_count == kSg2042Cpus) {
    return {.name = "T-Head C920",
            .doubt =
                "The name is inferred: the C906, C910 and C920 have the same ids, and the "
                "one known chip with 64 of them is the SG2042, whose cores are C920s."};
  }
  return {.name = "T-Head C910 or C920",
          .doubt = "The C906, C910 and C920 have the same ids; the C906 is a single core."};
}

CoreIdentity identify_riscv_core(const CpuinfoEntry& entry, size_t cpu_count) {
  const std::string by_ids =
      look_up(kRiscvCores, entry.number("mvendorid"), entry.number("marchid"));
  if (!by_ids.empty()) return {.name = by_ids};
  std::string uarch = entry["uarch"];
  std::erase(uarch, ' ');
  for (const auto& [compatible, name] : kNamedCores) {
    if (compatible == uarch) return {.name = std::string(name)};
  }
  if (is_first_generation_thead(entry)) return infer_thead_core(entry, cpu_count);
  return {.name = entry["modelname"]};
}

std::string riscv_identifiers(const CpuinfoEntry& entry) {
  std::vector<std::string> parts;
  for (const std::string_view key : {"uarch", "mvendorid", "marchid", "mimpid"}) {
    if (!entry[key].empty()) parts.push_back(fmt::format("{} {}", key, entry[key]));
  }
  if (!entry["modelname"].empty()) parts.push_back("model name " + entry["modelname"]);
  return fmt::format("{}", fmt::join(parts, ", "));
}

CoreIdentity identify_arm_core(const CpuinfoEntry& entry) {
  const auto implementer = entry.number("cpuimplementer");
  const auto part = entry.number("cpupart");
  if (!implementer || !part) return {};
  CoreIdentity core{
      .name = look_up(kArmCores, implementer, part),
      .identifiers = fmt::format("implementer {:#04x}, part {:#05x}", *implementer, *part)};
  const auto variant = entry.number("cpuvariant");
  const auto revision = entry.number("cpurevision");
  if (variant && revision) core.identifiers += fmt::format(", r{}p{}", *variant, *revision);
  return core;
}

}  // namespace

CoreIdentity identify_core(const CpuinfoEntry& entry, size_t cpu_count) {
  const std::string arch = architecture_of(entry);
  if (arch.starts_with("x86")) return {.name = entry["modelname"]};
  if (!arch.starts_with("riscv")) return identify_arm_core(entry);
  CoreIdentity core = identify_riscv_core(entry, cpu_count);
  core.identifiers = riscv_identifiers(entry);
  return core;
}

bool is_first_generation_thead(const CpuinfoEntry& entry) {
  if (const auto vendor = entry.number("mvendorid")) {
    return vendor == kTheadVendor && entry.number("marchid") == 0;
  }
  return entry["cpuvector"] == "0.7.1" || claims_c910(entry) || entry["uarch"] == "thead,c906" ||
         entry["uarch"] == "thead,c910";
}

std::string architecture_of(const CpuinfoEntry& entry) {
  if (entry["isa"].starts_with("rv64")) return "riscv64";
  if (entry["isa"].starts_with("rv32")) return "riscv32";
  if (!entry["flags"].empty()) return entry.lists("flags", "lm") ? "x86_64" : "x86";
  const std::string& version = entry["cpuarchitecture"];
  if (version == "8" || version == "aarch64") return "aarch64";
  // The ARM1176, the ARM11 MPCore and later ARM1136s call their architecture 7.
  const std::string& part = entry["cpupart"];
  if (part == "0xb76" || part == "0xb02" || part == "0xb36") return "armv6";
  return version.empty() ? "" : "armv" + version;
}

}  // namespace flame::host::board
