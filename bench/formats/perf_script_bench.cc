// perf_script_bench [FILE [PEER...]]: folds perf script text, by default made up. PEER is a command
// that does the same to the file named after it, such as perl stackcollapse-perf.pl.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <random>
#include <sstream>

#include "host/profiling/export/folded.h"
#include "host/profiling/import/text/perf_script_reader.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace flame {
namespace {

constexpr size_t kPieceBytes = 1 << 18;

// 40,000 samples of 4,000 stacks, 8 to 39 deep, each leaf at one of 64 addresses.
std::string made_up_text() {
  std::mt19937 random(1);
  std::string text;
  for (uint32_t sample = 0; sample < 40'000; ++sample) {
    text += fmt::format("worker {} [{:03}] {}.{:06}:    1001001 cpu-clock: \n", 4000 + sample % 8,
                        sample % 4, 100 + sample / 1000, sample % 1000 * 1000);
    const uint32_t stack = random() % 4000;
    const uint32_t leaf_depth = 8 + stack % 32;
    for (uint32_t depth = leaf_depth; depth > 0; --depth) {
      const uint32_t function = ((stack >> (leaf_depth - depth)) * 31 + depth * 997) % 5000;
      const uint32_t offset = depth == leaf_depth ? random() % 64 : 20;
      text += fmt::format("\t{:16x} app::Stage{}::run+0x{:x} (/usr/lib/libapp.so)\n",
                          function * 256 + offset, function, offset);
    }
    text += '\n';
  }
  return text;
}

void fold(benchmark::State& state, std::string_view text) {
  for ([[maybe_unused]] auto round : state) {
    const auto reader = host::text::make_perf_script_reader("input");
    for (size_t at = 0; at < text.size(); at += kPieceBytes) {
      reader->feed(text.substr(at, kPieceBytes));
    }
    const host::model::Profile profile = reader->finish();
    std::ostringstream out;
    host::exporter::write_folded(out, profile, profile.measures.front());
    benchmark::DoNotOptimize(out);
  }
  state.SetBytesProcessed(static_cast<int64_t>(text.size()) * state.iterations());
}

void run_peer(benchmark::State& state, const test::Arguments& command, size_t bytes) {
  for ([[maybe_unused]] auto round : state) test::output_of(command);
  state.SetBytesProcessed(static_cast<int64_t>(bytes) * state.iterations());
}

}  // namespace
}  // namespace flame

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::string text = argc > 1 ? flame::test::read_file(argv[1]) : flame::made_up_text();
  benchmark::RegisterBenchmark("flamehost", flame::fold, std::string_view(text))
      ->Unit(benchmark::kMillisecond);
  if (argc > 2) {
    flame::test::Arguments command(argv + 2, argv + argc);
    command.emplace_back(argv[1]);
    benchmark::RegisterBenchmark("peer", flame::run_peer, command, text.size())
        ->Unit(benchmark::kMillisecond)
        ->UseRealTime();
  }
  benchmark::RunSpecifiedBenchmarks();
}
