#include <array>

#include "common/base/strings.h"
#include "host/board/features.h"

namespace flame::host::board {
namespace {

constexpr auto kExtensions = std::to_array<Meaning>({
    {"i", "base integer instructions"},
    {"e", "base integer instructions, with 16 registers"},
    {"m", "integer multiply and divide"},
    {"a", "atomic operations"},
    {"f", "single-precision floating point"},
    {"d", "double-precision floating point"},
    {"q", "quad-precision floating point"},
    {"c", "compressed, 16-bit instructions"},
    {"b", "bit manipulation: zba, zbb and zbs"},
    {"v", "vectors"},
    {"h", "hypervisor support"},
    {"n", "user-mode interrupts (a withdrawn draft)"},
    {"p", "packed SIMD (a draft)"},
    {"s", "supervisor mode (a privilege level, not an extension)"},
    {"u", "user mode (a privilege level, not an extension)"},
    {"za64rs", "reservation sets of at most 64 bytes"},
    {"zaamo", "atomic memory operations"},
    {"zabha", "byte and halfword atomics"},
    {"zacas", "atomic compare-and-swap"},
    {"zalrsc", "load-reserved and store-conditional"},
    {"zawrs", "wait on a reservation set"},
    {"zba", "address generation"},
    {"zbb", "basic bit manipulation"},
    {"zbc", "carry-less multiply"},
    {"zbkb", "bit manipulation for cryptography"},
    {"zbkc", "carry-less multiply for cryptography"},
    {"zbkx", "crossbar permutations"},
    {"zbs", "single-bit operations"},
    {"zca", "compressed integer instructions"},
    {"zcb", "more compressed instructions"},
    {"zcd", "compressed double-precision loads and stores"},
    {"zcf", "compressed single-precision loads and stores"},
    {"zcmop", "compressed may-be-operations"},
    {"zfa", "more floating-point instructions"},
    {"zfbfmin", "bfloat16 conversions"},
    {"zfh", "half-precision floating point"},
    {"zfhmin", "half-precision conversions"},
    {"zic64b", "cache blocks of 64 bytes"},
    {"zicbom", "cache-block clean, flush and invalidate"},
    {"zicbop", "cache-block prefetch"},
    {"zicboz", "cache-block zeroing"},
    {"ziccamoa", "all atomics work on main memory"},
    {"ziccif", "instruction fetches are atomic"},
    {"zicclsm", "misaligned access works on main memory"},
    {"ziccrse", "load-reserved loops make progress"},
    {"zicfilp", "landing pads for indirect jumps"},
    {"zicfiss", "shadow stacks"},
    {"zicntr", "cycle, time and instruction counters"},
    {"zicond", "conditional zeroing"},
    {"zicsr", "control and status registers"},
    {"zifencei", "instruction-fetch fence"},
    {"zihintntl", "non-temporal access hints"},
    {"zihintpause", "pause hint"},
    {"zihpm", "hardware performance counters"},
    {"zimop", "may-be-operations"},
    {"zk", "standard scalar cryptography"},
    {"zkn", "NIST cryptography suite"},
    {"zknd", "AES decryption"},
    {"zkne", "AES encryption"},
    {"zknh", "SHA-2"},
    {"zkr", "entropy source"},
    {"zks", "ShangMi cryptography suite"},
    {"zksed", "SM4 cipher"},
    {"zksh", "SM3 hash"},
    {"zkt", "data-independent timing"},
    {"zmmul", "integer multiply"},
    {"ztso", "total store ordering"},
    {"zvbb", "vector bit manipulation"},
    {"zvbc", "vector carry-less multiply"},
    {"zve32f", "vectors of 32-bit integers and floats"},
    {"zve32x", "vectors of 32-bit integers"},
    {"zve64d", "vectors of 64-bit integers and doubles"},
    {"zve64f", "vectors of 64-bit integers and 32-bit floats"},
    {"zve64x", "vectors of 64-bit integers"},
    {"zvfbfmin", "vector bfloat16 conversions"},
    {"zvfbfwma", "vector bfloat16 widening multiply-add"},
    {"zvfh", "vector half-precision floating point"},
    {"zvfhmin", "vector half-precision conversions"},
    {"zvkb", "vector bit manipulation for cryptography"},
    {"zvkg", "vector GCM"},
    {"zvkned", "vector AES"},
    {"zvknha", "vector SHA-256"},
    {"zvknhb", "vector SHA-256 and SHA-512"},
    {"zvksed", "vector SM4 cipher"},
    {"zvksh", "vector SM3 hash"},
    {"zvkt", "data-independent timing of vectors"},
    {"smaia", "advanced interrupts, machine mode"},
    {"smmpm", "pointer masking, machine mode"},
    {"smnpm", "pointer masking below machine mode"},
    {"smstateen", "control of access to extensions' state"},
    {"ssaia", "advanced interrupts, supervisor mode"},
    {"sscofpmf", "counter-overflow interrupts, for sampling"},
    {"ssnpm", "pointer masking, user mode"},
    {"sstc", "supervisor timer compare"},
    {"svade", "faults to set accessed and dirty bits"},
    {"svadu", "hardware sets accessed and dirty bits"},
    {"svinval", "fine-grained TLB invalidation"},
    {"svnapot", "contiguous 64 KiB pages"},
    {"svpbmt", "page-based memory types"},
    {"svvptc", "no fence after making a page valid"},
    {"xandespmu", "Andes counter-overflow interrupts"},
    {"xtheadba", "T-Head address generation"},
    {"xtheadbb", "T-Head basic bit manipulation"},
    {"xtheadbs", "T-Head single-bit operations"},
    {"xtheadcmo", "T-Head cache management"},
    {"xtheadcondmov", "T-Head conditional moves"},
    {"xtheadfmemidx", "T-Head indexed floating-point loads and stores"},
    {"xtheadmac", "T-Head multiply-accumulate"},
    {"xtheadmemidx", "T-Head indexed loads and stores"},
    {"xtheadmempair", "T-Head paired loads and stores"},
    {"xtheadsync", "T-Head multi-core synchronization"},
    {"xtheadvector", "T-Head vectors, the 0.7.1 draft"},
    {"xventanacondops", "Ventana conditional operations"},
});

constexpr std::string_view kDigits = "0123456789";

bool is_digit_at(std::string_view text, size_t at) {
  return at < text.size() && kDigits.find(text[at]) != std::string_view::npos;
}

// Takes "2" or "2p1" off the front of `text`, and returns "2" or "2.1".
std::string take_version(std::string_view& text) {
  std::string version;
  for (; is_digit_at(text, 0); text.remove_prefix(1)) {
    version += text.front();
    if (text.substr(1).starts_with('p') && is_digit_at(text, 2)) {
      version += '.';
      text.remove_prefix(1);
    }
  }
  return version;
}

IsaFeature explained(std::string_view name, std::string version = "") {
  IsaFeature feature{std::string(name), std::move(version), meaning_of(kExtensions, name)};
  if (name.starts_with("zvl") && name.ends_with('b') && is_digit_at(name, 3)) {
    feature.meaning =
        "vector registers of at least " + std::string(name.substr(3, name.size() - 4)) + " bits";
  }
  return feature;
}

// A long name may hold digits, so its version is found from the end.
IsaFeature explain_long_name(std::string_view word) {
  size_t length = word.find_last_not_of(kDigits) + 1;
  if (length == word.size()) return explained(word);
  if (length > 1 && word[length - 1] == 'p' && is_digit_at(word, length - 2)) {
    length = word.find_last_not_of(kDigits, length - 2) + 1;
  } else if (meaning_of(kExtensions, word.substr(0, length)).empty()) {
    return explained(word);  // As in "sv39".
  }
  std::string_view version = word.substr(length);
  return explained(word.substr(0, length), take_version(version));
}

// Older kernels end the letters with the privilege levels, s and u.
bool starts_long_name(std::string_view text) {
  if (text.size() < 2) return false;
  if (text.front() == 's') return text[1] != 'u' && !is_digit_at(text, 1);
  return text.front() == 'z' || text.front() == 'x';
}

void explain_letters(std::string_view letters, std::vector<IsaFeature>& features) {
  while (!letters.empty() && !starts_long_name(letters)) {
    const std::string_view letter = letters.substr(0, 1);
    letters.remove_prefix(1);
    std::string version = take_version(letters);
    if (letter != "g") {
      features.push_back(explained(letter, std::move(version)));
      continue;
    }
    for (const std::string_view name : {"i", "m", "a", "f", "d", "zicsr", "zifencei"}) {
      features.push_back(explained(name));
    }
  }
  if (!letters.empty()) features.push_back(explain_long_name(letters));
}

}  // namespace

std::vector<IsaFeature> explain_riscv_isa(std::string_view isa) {
  isa.remove_prefix(std::min(isa.size(), isa.find_first_not_of(kDigits, 2)));  // "rv64"
  std::vector<IsaFeature> all;
  for (const std::string_view word : base::split(isa, "_ ")) {
    if (!all.empty() && word.starts_with("su") && word.size() > 2) {
      all.push_back(explain_long_name(word));
    } else {
      explain_letters(word, all);
    }
  }
  std::vector<IsaFeature> features;
  for (IsaFeature& feature : all) {
    if (!find_feature(features, feature.name)) features.push_back(std::move(feature));
  }
  return features;
}

}  // namespace flame::host::board
