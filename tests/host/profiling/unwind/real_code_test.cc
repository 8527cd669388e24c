#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "bench/unwinding/agreement.h"
#include "host/profiling/unwind/analysis.h"
#include "host/profiling/unwind/elf_layout.h"
#include "tests/support/files.h"

namespace flame::host::unwind {
namespace {

void expect_agreement(const std::string& library, double most_unanswered_percent) {
  SCOPED_TRACE(library);
  const Agreement agreement = measure_agreement(library, 23);
  const Tally& tally = agreement.program_counters;
  ASSERT_GT(tally.total(), 2000);
  EXPECT_GT(tally.percent(tally.agree), 90);
  EXPECT_LT(tally.percent(tally.no_answer.size()), most_unanswered_percent);
  EXPECT_LT(tally.percent(tally.wrong.size()), 0.1);
  EXPECT_LE(agreement.return_addresses.wrong.size(), 1);
}

TEST(Analysis, AgreesWithTheTablesOfRealLibraries) {
  expect_agreement("/usr/riscv64-linux-gnu/lib/libc.so.6", 3);
  expect_agreement("/usr/aarch64-linux-gnu/lib/libc.so.6", 1);
  // No jump leads to an exception's landing pad.
  expect_agreement("/usr/riscv64-linux-gnu/lib/libstdc++.so.6", 7);
}

TEST(Analysis, AnswersForALibraryWithNoTables) {
  const Agreement agreement = measure_agreement("/usr/riscv64-linux-gnu/lib/libm.so.6", 23);
  ASSERT_GT(agreement.without_cfi, 2000);
  EXPECT_LT(agreement.without_any_rule.size(), agreement.without_cfi / 100);
}

// Its libraries have no DWARF tables, except for those that keep their debug information.
TEST(Analysis, AgreesWithTheTablesOfThumbCode) {
  const Tally tally =
      measure_agreement("/usr/arm-linux-gnueabihf/lib/libubsan.so.1", 23).program_counters;
  ASSERT_GT(tally.total(), 2000);
  EXPECT_LT(tally.percent(tally.no_answer.size()), 2);
  EXPECT_LT(tally.percent(tally.wrong.size()), 0.2);
  const Tally calls =
      measure_agreement("/usr/arm-linux-gnueabihf/lib/libc.so.6", 23).return_addresses;
  ASSERT_GT(calls.total(), 100);
  EXPECT_LE(calls.wrong.size(), 1);
}

// Words that lead somewhere: into the code, into the stack, or anywhere.
std::string random_words(std::mt19937_64& random, size_t count, AddressRange text, uint64_t sp) {
  std::string bytes(count * 8, '\0');
  for (size_t i = 0; i < count; ++i) {
    const uint64_t choices[] = {(text.start + random() % (text.end - text.start)) & ~uint64_t{1},
                                sp + random() % 64 * 8, random()};
    std::memcpy(&bytes[i * 8], &choices[random() % 3], 8);
  }
  return bytes;
}

void unwind_noise(const std::string& library, bool scramble_code, int pc_number, int sp_number) {
  SCOPED_TRACE(library);
  std::mt19937_64 random(2);
  std::string image = test::read_file(library);
  const AddressRange text =
      std::ranges::max(text_ranges(*binaries::ElfFile::open(library)), {},
                       [](AddressRange range) { return range.end - range.start; });
  for (uint64_t offset = text.start; scramble_code && offset < text.end; ++offset)
    image.at(offset) = static_cast<char>(random());
  const std::shared_ptr<binaries::ElfFile> file = binaries::ElfFile::from_memory(image, library);
  const arch::Arch arch = file->identity().arch;
  RuleSource rules(arch, [&] { return binaries::BinaryFiles{file, {file}}; });
  const RegionTree regions =
      RegionTree().with({.start = text.start, .end = text.end, .rules = &rules});
  std::vector<UnwoundFrame> frames;
  for (int i = 0; i < (arch == arch::Arch::kArmv7 ? 50 : 500); ++i) {
    const uint64_t sp = i % 10 == 0 ? -(random() % 512) : 0x3ffff00000;
    const uint64_t pc =
        find_architecture(arch)->code_at(text.start + random() % (text.end - text.start));
    std::string registers = random_words(random, 33, text, sp);
    std::memcpy(&registers[pc_number * 8], &pc, 8);
    std::memcpy(&registers[sp_number * 8], &sp, 8);
    const std::string stack = random_words(random, 64, text, sp).substr(0, random() % 512);
    const uint64_t chain[] = {pc, text.start + random() % 4096, random()};
    repair_callchain(arch, std::span(chain, i % 4), {0x1ffffffff, registers, stack}, regions,
                     frames);
    ASSERT_FALSE(frames.empty());
    ASSERT_LE(frames.size(), 4096);
    ASSERT_EQ(frames[0].lookup_address, pc);
    for (const UnwoundFrame& frame : frames) ASSERT_EQ(frame.region, regions.find(text.start));
  }
}

TEST(Unwinder, ArbitraryStacksAndCodeGiveOnlyMappedFrames) {
  for (const bool scramble_code : {false, true}) {
    unwind_noise("/usr/riscv64-linux-gnu/lib/libm.so.6", scramble_code, 0, 2);
    unwind_noise("/usr/aarch64-linux-gnu/lib/libm.so.6", scramble_code, 32, 31);
    unwind_noise("/usr/arm-linux-gnueabihf/lib/libm.so.6", scramble_code, 32, 31);
  }
}

// With the tables of a real file in the way, the analysis would seldom be asked.
TEST(Analysis, ArbitraryCodeGivesOnlyPossibleFrames) {
  std::mt19937_64 random(3);
  std::vector<uint8_t> bytes(20001);
  for (uint8_t& byte : bytes) byte = random();
  const AddressRange text[] = {{0, bytes.size()}};
  for (const Architecture* architecture : {&kRiscv64, &kAarch64, &kArmv7, &kX86_64}) {
    const Code code{*architecture, [&](uint64_t address) {
                      return Bytes(bytes).subspan(std::min(address, bytes.size()));
                    }};
    const CodeMap map(code, text, {});
    // Nearly every word is an Arm instruction, so paths through noise are long there.
    const uint64_t stride = architecture->has_thumb ? 404 : 4;
    for (uint64_t address = 0; address < bytes.size() + 8; address += stride) {
      const std::optional<Rule> rule = analyze(code, map, ProgramCounter{address});
      if (!rule) continue;
      ASSERT_LT(rule->cfa_register, kPc);
      ASSERT_TRUE(rule->cfa_register != architecture->sp || rule->cfa_offset >= 0);
    }
  }
}

}  // namespace
}  // namespace flame::host::unwind
