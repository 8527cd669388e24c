#include "host/board/features.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "host/board/cores.h"

namespace flame::host::board {
namespace {

constexpr auto kArmFeatures = std::to_array<Meaning>({
    {"aes", "AES instructions"},
    {"afp", "alternate floating-point behaviour"},
    {"asimd", "NEON vectors, 128 bits"},
    {"asimddp", "NEON dot products"},
    {"asimdfhm", "NEON half-precision widening multiply-add"},
    {"asimdhp", "NEON half-precision arithmetic"},
    {"asimdrdm", "NEON rounding doubling multiply-add"},
    {"atomics", "single-instruction atomics (LSE)"},
    {"bf16", "bfloat16 arithmetic"},
    {"bti", "branch target identification"},
    {"cpuid", "programs can read the id registers"},
    {"crc32", "CRC-32 instructions"},
    {"dcpodp", "cache clean to deep persistence"},
    {"dcpop", "cache clean to persistence"},
    {"dgh", "data gathering hint"},
    {"dit", "data-independent timing"},
    {"ecv", "enhanced counter virtualization"},
    {"edsp", "DSP instructions"},
    {"evtstrm", "timer event stream"},
    {"fastmult", "multiplies with 64-bit results"},
    {"fcma", "complex-number arithmetic"},
    {"flagm", "flag manipulation"},
    {"flagm2", "more flag manipulation"},
    {"fp", "floating point"},
    {"fphp", "half-precision floating point"},
    {"frint", "rounding to 32- and 64-bit integers"},
    {"half", "halfword loads and stores"},
    {"i8mm", "8-bit integer matrix multiply"},
    {"idiva", "integer divide, in Arm code"},
    {"idivt", "integer divide, in Thumb code"},
    {"ilrcpc", "release-consistent access with offsets"},
    {"java", "Jazelle bytecode execution"},
    {"jscvt", "JavaScript's conversion to integer"},
    {"lpae", "large physical addresses"},
    {"lrcpc", "release-consistent loads"},
    {"mops", "memory copy and set instructions"},
    {"mte", "memory tagging"},
    {"mte3", "memory tagging with asymmetric faults"},
    {"neon", "NEON vectors, 128 bits"},
    {"paca", "pointer authentication of addresses"},
    {"pacg", "pointer authentication of data"},
    {"pmull", "polynomial multiply, for GCM"},
    {"rng", "random numbers"},
    {"rpres", "more precise reciprocal estimates"},
    {"sb", "speculation barrier"},
    {"sha1", "SHA-1 instructions"},
    {"sha2", "SHA-256 instructions"},
    {"sha3", "SHA-3 instructions"},
    {"sha512", "SHA-512 instructions"},
    {"sm3", "SM3 hash"},
    {"sm4", "SM4 cipher"},
    {"sme", "scalable matrix extension"},
    {"sme2", "scalable matrix extension 2"},
    {"ssbs", "control of speculative store bypass"},
    {"sve", "scalable vectors"},
    {"sve2", "scalable vectors 2"},
    {"sveaes", "SVE AES"},
    {"svebf16", "SVE bfloat16 arithmetic"},
    {"svebitperm", "SVE bit permutations"},
    {"svef32mm", "SVE single-precision matrix multiply"},
    {"svef64mm", "SVE double-precision matrix multiply"},
    {"svei8mm", "SVE 8-bit integer matrix multiply"},
    {"svepmull", "SVE polynomial multiply"},
    {"svesha3", "SVE SHA-3"},
    {"svesm4", "SVE SM4 cipher"},
    {"swp", "atomic swap instruction"},
    {"thumb", "Thumb, 16-bit instructions"},
    {"thumbee", "Thumb execution environment"},
    {"tls", "thread pointer register"},
    {"uscat", "unaligned atomics"},
    {"vfp", "floating point"},
    {"vfpd32", "32 double-precision registers"},
    {"vfpv3", "floating point, version 3"},
    {"vfpv3d16", "floating point, version 3, with 16 registers"},
    {"vfpv4", "floating point with fused multiply-add"},
    {"wfxt", "waits with a timeout"},
});

// Of some 200 flags, those that bear most on a program's speed.
constexpr auto kX86Features = std::to_array<Meaning>({
    {"sse2", "128-bit vectors"},
    {"sse4_2", "string comparison and CRC-32C"},
    {"avx", "256-bit floating-point vectors"},
    {"avx2", "256-bit integer vectors"},
    {"avx512f", "512-bit vectors"},
    {"amx_tile", "matrix tiles"},
    {"fma", "fused multiply-add"},
    {"bmi2", "bit manipulation"},
    {"popcnt", "population count"},
    {"aes", "AES instructions"},
    {"sha_ni", "SHA instructions"},
});

// The widest first.
constexpr auto kVectorUnits = std::to_array<Meaning>({
    {"sve2", "SVE2"},
    {"sve", "SVE"},
    {"asimd", "NEON"},
    {"neon", "NEON"},
    {"avx512f", "AVX-512"},
    {"avx2", "AVX2"},
    {"avx", "AVX"},
    {"sse2", "SSE2"},
});

// T-Head's kernels print the same v for the draft as others do for the standard.
std::string riscv_vector_version(const CpuinfoEntry& entry,
                                 const std::vector<IsaFeature>& features) {
  for (const std::string_view key : {"cpuvector", "vectorversion"}) {
    if (!entry[key].empty()) return entry[key];
  }
  if (find_feature(features, "xtheadvector")) return "0.7.1";
  const IsaFeature* v = find_feature(features, "v");
  if (!v) return "";
  if (is_first_generation_thead(entry) || v->version == "0.7") return "0.7.1";
  if (!v->version.empty()) return v->version;
  return entry.number("mvendorid") || find_feature(features, "zve64d") ? "1.0" : "unknown";
}

void describe_riscv(const CpuinfoEntry& entry, ClusterDescription& cluster) {
  cluster.isa = entry["isa"];
  cluster.features = explain_riscv_isa(cluster.isa);
  cluster.vector = riscv_vector_version(entry, cluster.features);
  for (IsaFeature& feature : cluster.features) {
    if (feature.name == "v" && cluster.vector == "0.7.1") {
      feature.meaning = "vectors, but the 0.7.1 draft and not V 1.0";
    }
  }
}

}  // namespace

std::string meaning_of(std::span<const Meaning> meanings, std::string_view name) {
  const auto found = std::ranges::find(meanings, name, &Meaning::name);
  return found == meanings.end() ? "" : std::string(found->text);
}

const IsaFeature* find_feature(const std::vector<IsaFeature>& features, std::string_view name) {
  const auto found = std::ranges::find(features, name, &IsaFeature::name);
  return found == features.end() ? nullptr : &*found;
}

void describe_instruction_set(const CpuinfoEntry& entry, ClusterDescription& cluster) {
  if (entry["isa"].starts_with("rv")) return describe_riscv(entry, cluster);
  if (!entry["flags"].empty()) {
    cluster.isa = entry["flags"];
    for (const auto& [name, text] : kX86Features) {
      if (!entry.lists("flags", name)) continue;
      cluster.features.push_back({.name = std::string(name), .meaning = std::string(text)});
    }
  } else {
    cluster.isa = entry["features"];
    for (const std::string_view name : base::split(cluster.isa, " ")) {
      cluster.features.push_back(
          {.name = std::string(name), .meaning = meaning_of(kArmFeatures, name)});
    }
  }
  for (const auto& [name, unit] : kVectorUnits) {
    if (cluster.vector.empty() && find_feature(cluster.features, name)) cluster.vector = unit;
  }
}

}  // namespace flame::host::board
