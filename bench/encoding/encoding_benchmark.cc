// Records CPython, then encodes those samples again: as the agent does, and as a recorder would
// that compresses the kernel's whole records a batch at a time. Needs permission to sample.

#include <benchmark/benchmark.h>
#include <zstd.h>

#include <cstdio>
#include <map>

#include "agent/perf/registers.h"
#include "agent/record/recorder.h"
#include "agent/record/stacks/stack_scrubber.h"
#include "common/base/error.h"
#include "common/options/recording_options.h"

namespace flame {
namespace {

constexpr const char* kCompileAndSort = R"(
import argparse, ast, difflib, inspect, time
sources = [inspect.getsource(module) for module in (argparse, ast, difflib, inspect)]
while time.process_time() < 8:
    for source in sources:
        compile(source, "source", "exec")
        sorted(source.split(), key=lambda word: word[::-1])
)";

class MemorySink : public agent::output::RecordingSink {
 public:
  void write_data_packet(std::string packet) override { packets += packet; }
  std::string packets;
};

struct Recording {
  size_t bytes = 0;  // Of everything, mappings and kernel symbols included.
  std::vector<std::pair<uint64_t, wire::Record>> samples;
};

Recording read_samples(const std::string& packets) {
  Recording recording{.bytes = packets.size()};
  wire::PacketSplitter splitter("the recording");
  splitter.feed(wire::preamble() + packets);
  wire::DataPacketDecoder decoder;
  while (const auto packet = splitter.next()) {
    wire::Batch batch;
    batch.ParseFromString(std::string(decoder.decode(*packet).value_or("")));
    uint64_t time_ns = batch.base_time_ns();
    for (const wire::Record& record : batch.records()) {
      time_ns += record.time_delta_ns();
      if (record.has_sample()) recording.samples.emplace_back(time_ns, record);
    }
  }
  if (recording.samples.empty()) throw base::Error("python3 gave no samples");
  return recording;
}

Recording& cpython_at(int64_t frequency_hz) {
  static std::map<int64_t, Recording> recordings;
  if (!recordings.contains(frequency_hz)) {
    const wire::StartRecording request =
        options::parse_recording_flags({.command = {"/usr/bin/python3", "-c", kCompileAndSort},
                                        .frequency = std::to_string(frequency_hz)});
    agent::symbols::BinaryCatalog catalog;
    MemorySink sink;
    agent::record::record(request, {agent::target::Command::Stdio::kInherited}, catalog,
                          agent::os::StopSignal(), sink);
    recordings[frequency_hz] = read_samples(sink.packets);
  }
  return recordings[frequency_hz];
}

// The stacks are scrubbed already, so all their words are kept, and fewer change than in a ring.
size_t encode_as_agent(Recording& recording) {
  const agent::stacks::StackScrubber scrubber;
  wire::KeptWords kept = scrubber.kept();
  kept.outer_bytes = UINT64_MAX;
  MemorySink sink;
  agent::output::RecordWriter writer(sink);
  for (auto& [time_ns, record] : recording.samples) {
    writer.set_time(time_ns);
    const wire::Sample& sample = record.sample();
    const uint64_t sp = agent::perf::register_value(sample.registers(), sample.register_mask(),
                                                    agent::perf::kStackPointer);
    const wire::RawSample raw{sample, sp, sample.stack(), kept};
    raw.can_be_coded() ? writer.add(raw) : writer.add(record);
  }
  writer.flush();
  return sink.packets.size();
}

// The dead part of each stack area is zeros here, which flatters the peer: in a ring it is stale.
size_t encode_whole_records(Recording& recording) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  std::string batch;
  std::string compressed;
  size_t total = 0;
  size_t count = 0;
  for (const auto& [time_ns, record] : recording.samples) {
    const wire::Sample& sample = record.sample();
    batch.append(reinterpret_cast<const char*>(&time_ns), sizeof time_ns);
    batch.append(reinterpret_cast<const char*>(sample.kernel_chain().data()),
                 sample.kernel_chain_size() * sizeof(uint64_t));
    batch.append(sample.registers()).append(sample.stack());
    batch.append(options::kDefaultStackCopyBytes - sample.stack().size(), '\0');
    if (++count % agent::output::RecordWriter::kBatchSamples != 0 &&
        count != recording.samples.size())
      continue;
    compressed.resize(ZSTD_compressBound(batch.size()));
    total += ZSTD_compressCCtx(zstd.get(), compressed.data(), compressed.size(), batch.data(),
                               batch.size(), 1);
    batch.clear();
  }
  return total;
}

void encode(benchmark::State& state, size_t (*encoder)(Recording&)) {
  Recording& recording = cpython_at(state.range(0));
  size_t bytes = 0;
  for ([[maybe_unused]] auto iteration : state) bytes = encoder(recording);
  const auto samples = static_cast<double>(recording.samples.size());
  state.counters["bytes_a_sample"] = static_cast<double>(bytes) / samples;
  state.counters["time_a_sample"] = {
      samples, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
  if (encoder != encode_as_agent) return;
  state.counters["times_smaller_than_peer"] =
      static_cast<double>(encode_whole_records(recording)) / static_cast<double>(bytes);
  state.counters["recorded_bytes_a_sample"] = static_cast<double>(recording.bytes) / samples;
}

constexpr auto kAtBothRates = [](auto* run) {
  run->ArgName("hz")->Arg(999)->Arg(99)->Unit(benchmark::kMillisecond);
};

BENCHMARK_CAPTURE(encode, agent, encode_as_agent)->Apply(kAtBothRates);
BENCHMARK_CAPTURE(encode, whole_records, encode_whole_records)->Apply(kAtBothRates);

}  // namespace
}  // namespace flame

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  try {
    benchmark::RunSpecifiedBenchmarks();
  } catch (const flame::base::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
