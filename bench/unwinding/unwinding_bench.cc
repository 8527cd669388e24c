// Unwinds 20-frame stacks laid out from the real call sites and frames of the riscv64 libstdc++.
#include <benchmark/benchmark.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <string>

#include "host/profiling/unwind/analysis.h"
#include "host/profiling/unwind/cfi/tables.h"
#include "host/profiling/unwind/elf_layout.h"

namespace flame::host::unwind {
namespace {

constexpr size_t kFrames = 20;
constexpr size_t kStacks = 100;
constexpr uint64_t kStackStart = 0x3ffff00000;

struct Sample {
  std::array<uint64_t, 32> registers{};  // pc, ra, sp, ...
  std::vector<uint64_t> stack;

  UserState state() const {
    return {0xffffffff,
            {reinterpret_cast<const char*>(registers.data()), sizeof registers},
            {reinterpret_cast<const char*>(stack.data()), stack.size() * 8}};
  }
};

struct Library {
  std::shared_ptr<binaries::ElfFile> file =
      binaries::ElfFile::open("/usr/riscv64-linux-gnu/lib/libstdc++.so.6");
  Code code{kRiscv64, [this](uint64_t address) { return file->bytes_at(address); }};
  std::vector<uint64_t> return_addresses;
  std::vector<Sample> samples;

  Library() {
    const CfiTables tables(kRiscv64, {file, {file}});
    RuleSource source(arch::Arch::kRiscv64, [&] { return binaries::BinaryFiles{file, {file}}; });
    std::vector<Rule> rules;
    const AddressRange text = text_ranges(*file).back();
    for (uint64_t address = text.start; rules.size() < kFrames * kStacks && address < text.end;
         address += 14) {
      if (!call_before(code, ReturnAddress{address})) continue;
      const std::optional<Rule> rule = tables.rule_at(address - 1);
      if (!rule || rule->cfa_register != kRiscv64.sp || rule->find(kRiscv64.link) == nullptr)
        continue;
      const uint64_t callee = return_addresses.empty() ? 0 : return_addresses.back() - 1;
      if (!find_site(source, ReturnAddress{address}).can_call(callee)) continue;
      return_addresses.push_back(address);
      rules.push_back(*rule);
    }
    for (size_t first = 0; first + kFrames <= rules.size(); first += kFrames) {
      Sample& sample = samples.emplace_back();
      const ReturnAddress innermost{return_addresses[first]};
      sample.registers = {innermost.value - call_before(code, innermost)->bytes, 0, kStackStart};
      for (size_t i = first; i + 1 < first + kFrames; ++i) {
        sample.stack.resize(sample.stack.size() + rules[i].cfa_offset / 8);
        sample.stack.end()[rules[i].find(kRiscv64.link)->operand / 8] = return_addresses[i + 1];
      }
    }
  }
};

const Library& library() {
  static const Library instance;
  return instance;
}

template <typename CountFrames>
void unwind_samples(benchmark::State& state, const CountFrames& count_frames) {
  const std::vector<Sample>& samples = library().samples;
  for (const Sample& sample : samples) {
    if (count_frames(sample) != kFrames) return state.SkipWithError("a stack was cut");
  }
  size_t next = 0;
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(count_frames(samples[next++ % samples.size()]));
}

void cached_rules(benchmark::State& state) {
  RuleSource rules(arch::Arch::kRiscv64, [] {
    return binaries::BinaryFiles{library().file, {library().file}};
  });
  const RegionTree regions = RegionTree().with({.start = 0x1000, .end = 1 << 30, .rules = &rules});
  std::vector<UnwoundFrame> frames;
  unwind_samples(state, [&](const Sample& sample) {
    unwind(arch::Arch::kRiscv64, sample.state(), regions, frames);
    return frames.size();
  });
}
BENCHMARK(cached_rules);

// The peer is let off lightly: it restores only sp and the return address.
void libdw_per_frame(benchmark::State& state) {
  const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> table(
      dwarf_getcfi_elf(library().file->elf()), dwarf_cfi_end);
  unwind_samples(state, [&](const Sample& sample) {
    const StackCopy stack{kStackStart, sample.state().stack};
    uint64_t sp = kStackStart;
    size_t frames = 0;
    for (std::optional<uint64_t> pc = sample.registers[0] + 1; pc; ++frames) {
      Dwarf_Frame* frame = nullptr;
      if (dwarf_cfi_addrframe(table.get(), *pc - 1, &frame) != 0) break;
      Dwarf_Op storage[3];
      Dwarf_Op* operations = nullptr;
      size_t count = 0;
      dwarf_frame_cfa(frame, &operations, &count);
      sp += operations[0].number2;
      dwarf_frame_register(frame, kRiscv64.link, storage, &operations, &count);
      pc = stack.read(sp + operations[1].number);
      std::free(frame);
    }
    return frames;
  });
}
BENCHMARK(libdw_per_frame);

void analyze_one_address(benchmark::State& state) {
  const CodeMap map(library().code, text_ranges(*library().file), {});
  const std::vector<uint64_t>& addresses = library().return_addresses;
  size_t next = 0;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(
        analyze(library().code, map, ReturnAddress{addresses[next++ % addresses.size()]}));
  }
}
BENCHMARK(analyze_one_address)->Unit(benchmark::kMicrosecond);

void map_whole_library(benchmark::State& state) {
  const std::vector<AddressRange> text = text_ranges(*library().file);
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(CodeMap(library().code, text, {}));
}
BENCHMARK(map_whole_library)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace flame::host::unwind

BENCHMARK_MAIN();
