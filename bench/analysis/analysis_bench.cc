// analysis_bench RECORDING [SYMBOLS...]: turns a recording into a profile, from a cold start, as it
// is and repeated 10 and 100 times, on one core and on all. Repeats show the rate once every
// address is known. The peer only decompresses and parses the same bytes, with zstd and protobuf.
#include <benchmark/benchmark.h>

#include <iostream>
#include <set>

#include "common/wire/packet.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "host/support/cores.h"
#include "proto/recording.pb.h"
#include "tests/support/files.h"

namespace flame {
namespace {

constexpr size_t kPieceBytes = 1 << 18;

template <typename Visit>
void for_each_batch(std::string_view recording, const Visit& visit) {
  wire::PacketSplitter splitter("the recording");
  wire::DataPacketDecoder decoder;
  wire::Batch batch;
  splitter.feed(recording);
  while (const auto packet = splitter.next()) {
    const std::string_view bytes = decoder.decode(*packet).value_or("");
    if (batch.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) visit(batch);
  }
}

// The packets that, appended to the recording, run its program once more.
std::string repeat_of(std::string_view recording) {
  std::string packets;
  wire::DataPacketEncoder encoder;
  for_each_batch(recording, [&](wire::Batch& batch) {
    for (wire::Record& record : *batch.mutable_records()) record.clear_header();
    packets += encoder.encode(batch.SerializeAsString());
  });
  return packets;
}

struct Input {
  std::string recording;
  std::string repeat;
  host::binaries::SearchPaths paths;
};

void analyze(benchmark::State& state, const Input* input) {
  size_t samples = 0;
  for ([[maybe_unused]] auto round : state) {
    host::flame_file::RecordingAnalyzer analyzer("the recording", input->paths);
    analyzer.use_cores(state.range(1));
    for (int64_t pass = 0; pass < state.range(0); ++pass) {
      const std::string_view bytes = pass == 0 ? input->recording : input->repeat;
      for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
        analyzer.feed(bytes.substr(at, kPieceBytes));
      }
    }
    samples += analyzer.finish().measures.front().size();
  }
  state.SetItemsProcessed(static_cast<int64_t>(samples));
}

void only_parse(benchmark::State& state, const Input* input) {
  int64_t samples = 0;
  for ([[maybe_unused]] auto round : state) {
    for_each_batch(input->recording, [&](const wire::Batch& batch) {
      samples += std::ranges::count_if(batch.records(), &wire::Record::has_sample);
    });
  }
  state.SetItemsProcessed(samples);
}

}  // namespace
}  // namespace flame

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc < 2) {
    std::cerr << "usage: analysis_bench RECORDING [SYMBOLS...]\n";
    return 2;
  }
  flame::Input input{.recording = flame::test::read_file(argv[1]),
                     .paths = {.symbols = {argv + 2, argv + argc}}};
  input.repeat = flame::repeat_of(input.recording);
  const std::set<int64_t> cores{1, static_cast<int64_t>(flame::host::support::usable_cores())};
  benchmark::RegisterBenchmark("flamehost", flame::analyze, &input)
      ->ArgNames({"times", "cores"})
      ->ArgsProduct({{1, 10, 100}, {cores.begin(), cores.end()}})
      ->Unit(benchmark::kMillisecond)
      ->MeasureProcessCPUTime()
      ->UseRealTime();
  benchmark::RegisterBenchmark("zstd_and_protobuf_alone", flame::only_parse, &input)
      ->Unit(benchmark::kMillisecond)
      ->UseRealTime();
  benchmark::RunSpecifiedBenchmarks();
}
