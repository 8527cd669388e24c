// symbolizing_bench [FILE]: names random addresses of a binary that has DWARF, by default itself.
#include <benchmark/benchmark.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <random>

#include "host/profiling/symbolize/symbolizer.h"
#include "tests/host/profiling/symbolize/llvm_oracle.h"
#include "tests/support/process.h"

namespace flame {
namespace {

// About as many distinct addresses as a long profile has in one binary.
constexpr size_t kAddressCount = 10000;

struct Input {
  std::string path;
  std::vector<uint64_t> addresses;
};

Input read_input(const std::string& path) {
  const auto file = host::binaries::ElfFile::open(path);
  host::symbolize::Symbolizer symbolizer({file, {file}});
  std::vector<uint64_t> addresses = test::function_addresses(*file, 4);
  std::erase_if(addresses, [&](uint64_t address) {
    const auto frames = symbolizer.symbolize(address);
    return frames.empty() || frames.front().file.empty();
  });
  if (addresses.empty()) throw std::runtime_error(path + " has no DWARF; build it with -g");
  std::ranges::shuffle(addresses, std::mt19937(1));
  addresses.resize(std::min(addresses.size(), kAddressCount));
  return {path, addresses};
}

void name_all(host::symbolize::Symbolizer& symbolizer, const Input& input) {
  for (const uint64_t address : input.addresses)
    benchmark::DoNotOptimize(symbolizer.symbolize(address));
}

void from_opening_the_file(benchmark::State& state, const Input& input) {
  while (state.KeepRunningBatch(input.addresses.size())) {
    const auto file = host::binaries::ElfFile::open(input.path);
    host::symbolize::Symbolizer symbolizer({file, {file}});
    name_all(symbolizer, input);
  }
}

void once_indexed(benchmark::State& state, const Input& input) {
  const auto file = host::binaries::ElfFile::open(input.path);
  host::symbolize::Symbolizer symbolizer({file, {file}});
  name_all(symbolizer, input);
  while (state.KeepRunningBatch(input.addresses.size())) name_all(symbolizer, input);
}

// One process for all the addresses, to set against from_opening_the_file.
void peer_llvm_symbolizer(benchmark::State& state, const Input& input) {
  test::RunOptions options;
  for (const uint64_t address : input.addresses) options.input += std::to_string(address) + "\n";
  while (state.KeepRunningBatch(input.addresses.size())) {
    benchmark::DoNotOptimize(test::output_of({"llvm-symbolizer", "--obj=" + input.path}, options));
  }
}

// Scopes alone: no names and no lines.
void peer_dwarf_getscopes(benchmark::State& state, const Input& input) {
  const auto file = host::binaries::ElfFile::open(input.path);
  // libdw finds a unit only through .debug_aranges, which may leave addresses out.
  std::vector<std::pair<Dwarf_Die, uint64_t>> queries;
  for (const uint64_t address : input.addresses) {
    Dwarf_Die unit;
    if (dwarf_addrdie(file->dwarf(), address, &unit) != nullptr)
      queries.emplace_back(unit, address);
  }
  if (queries.empty()) state.SkipWithError("libdw needs .debug_aranges");
  for (size_t next = 0; state.KeepRunning(); ++next) {
    auto& [unit, address] = queries[next % queries.size()];
    Dwarf_Die* scopes = nullptr;
    if (dwarf_getscopes(&unit, address, &scopes) > 0) std::free(scopes);
  }
}

}  // namespace
}  // namespace flame

int main(int count, char** arguments) try {
  benchmark::Initialize(&count, arguments);
  const flame::Input input =
      flame::read_input(count > 1 ? arguments[1] : std::filesystem::canonical("/proc/self/exe"));
  const auto add = [&](const char* name, auto run) {
    benchmark::RegisterBenchmark(name, run, input)->UseRealTime()->Unit(benchmark::kMicrosecond);
  };
  add("address/from_opening_the_file", flame::from_opening_the_file);
  add("address/once_indexed", flame::once_indexed);
  add("address/peer_llvm_symbolizer", flame::peer_llvm_symbolizer);
  add("address/peer_dwarf_getscopes", flame::peer_dwarf_getscopes);
  benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& failure) {
  std::cerr << failure.what() << "\n";
  return 1;
}
