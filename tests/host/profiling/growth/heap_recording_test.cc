#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "common/wire/packet.h"
#include "host/profiling/export/folded.h"
#include "host/profiling/growth/growth.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/model/heap_history.h"
#include "host/profiling/pack/packer.h"
#include "host/profiling/views/report.h"
#include "proto/recording.pb.h"

namespace flame::host::flame_file {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr uint64_t kMs = 1'000'000;
constexpr uint64_t kLibraryAddress = 0x9000;

// Each stack is one address, which the process's perf map names.
class HeapRecording {
 public:
  explicit HeapRecording(uint64_t start_s = 0) : start_ns_(start_s * 1000 * kMs) {
    wire::Header& header = *at(0).mutable_header();
    header.mutable_board()->set_arch(wire::ARCH_RISCV64);
    header.set_start_ns(start_ns_);
    header.set_start_unix_s(static_cast<int64_t>(start_s));
    header.add_events()->set_name("cpu-clock");
    header.add_events()->set_role(wire::Event::ROLE_HEAP);
  }

  wire::Record& at(uint64_t ms) {
    if (batch_.records().empty()) batch_.set_base_time_ns(start_ns_ + now_ms_ * kMs);
    wire::Record& record = *batch_.add_records();
    record.set_time_delta_ns(static_cast<int64_t>((ms - std::exchange(now_ms_, ms)) * kMs));
    return record;
  }

  void exec(uint32_t pid, const std::string& name) {
    wire::ThreadName& thread = *at(now_ms_).mutable_thread_name();
    thread.set_pid(pid);
    thread.set_tid(pid);
    thread.set_name(name);
    thread.set_exec(true);
  }

  uint32_t stack(uint32_t pid, const std::string& function) {
    wire::JitSymbol& symbol = *at(now_ms_).mutable_jit_symbol();
    symbol.set_pid(pid);
    symbol.set_start(uint64_t{0x100} * (stacks_ + 1));
    symbol.set_length(0x100);
    symbol.set_name(function);
    return stack_at(pid, symbol.start());
  }

  uint32_t stack_at(uint32_t pid, uint64_t pc) {
    wire::Sample& sample = *at(now_ms_).mutable_sample();
    sample.set_event(1);
    sample.set_pid(pid);
    sample.set_tid(pid);
    const uint64_t pc_ra_sp[] = {pc, 0, 0x7000'0000};
    sample.set_register_mask(0b111);
    sample.set_registers(pc_ra_sp, sizeof pc_ra_sp);
    sample.set_heap_stack(++stacks_);
    return stacks_;
  }

  wire::HeapChanges& changes(uint64_t ms, uint32_t pid) {
    wire::HeapChanges& changes = *at(ms).mutable_heap_changes();
    changes.set_pid(pid);
    changes.set_first_lot(lots_);
    return changes;
  }

  // Blocks of 100 bytes, all of them sampled.
  wire::HeapChanges& allocate(uint64_t ms, uint32_t pid, uint32_t stack, uint64_t objects,
                              uint64_t live) {
    wire::HeapChanges& record = changes(ms, pid);
    wire::HeapLot& lot = *record.add_lots();
    ++lots_;
    lot.set_stack(stack);
    lot.set_tid(pid);
    lot.set_bytes(100 * objects);
    lot.set_objects(objects);
    lot.set_live_bytes(100 * live);
    lot.set_live_objects(live);
    lot.set_live_samples(live);
    return record;
  }

  wire::HeapFree& free(uint64_t ms, uint32_t pid, uint64_t lot, int64_t objects) {
    wire::HeapFree& free = *changes(ms, pid).add_frees();
    free.set_lots_back(lots_ - lot);
    free.set_bytes(100 * objects);
    free.set_objects(objects);
    free.set_samples(std::max<int64_t>(objects, 0));
    return free;
  }

  void end_packet(bool is_damaged = false) {
    bytes_ += wire::DataPacketEncoder().encode(std::exchange(batch_, {}).SerializeAsString());
    if (is_damaged) bytes_.back() ^= 1;
  }

  std::string end(uint64_t ms) {
    at(ms).mutable_end();
    end_packet();
    return bytes_;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  uint64_t start_ns_;
  wire::Batch batch_;
  std::string bytes_ = wire::preamble();
  uint64_t now_ms_ = 0;
  uint64_t lots_ = 0;
  uint32_t stacks_ = 0;
};

model::Profile analyze(const std::string& bytes, AnalysisKeeper* keeper = nullptr) {
  RecordingAnalyzer analyzer("run.flame", {.host_root = std::nullopt});
  if (keeper) analyzer.keep_with(*keeper);
  AnalysisScanner scanner("run.flame");
  scanner.feed(bytes);
  analyzer.use_stored(scanner.finish());
  analyzer.feed(bytes);
  return analyzer.finish();
}

const model::Measure& view(const model::Profile& profile, std::string_view name) {
  return profile.measures.at(std::ranges::find(profile.measures, name, &model::Measure::name) -
                             profile.measures.begin());
}

std::string folded(const model::Profile& profile, std::string_view name) {
  std::ostringstream out;
  exporter::write_folded(out, profile, view(profile, name));
  std::string text = out.str();
  for (size_t at = 0; (at = text.find("[truncated];")) != std::string::npos;) text.erase(at, 12);
  return text;
}

std::string warning(const model::Profile& profile, std::string_view code) {
  const auto found = std::ranges::find(profile.warnings, code, &model::Warning::code);
  return found == profile.warnings.end() ? "" : found->text;
}

HeapRecording service(const std::string& leak = "leak", uint64_t start_s = 0) {
  HeapRecording recording(start_s);
  recording.exec(10, "app");
  const uint32_t first = recording.stack(10, leak);
  const uint32_t second = recording.stack(10, "cache");
  recording.allocate(1000, 10, first, 20, 5);
  recording.allocate(2000, 10, second, 7, 7);
  recording.free(3000, 10, 0, 2);
  recording.free(9400, 10, 1, 7);
  recording.allocate(9500, 10, second, 4, 4);
  wire::ProcessMemory& memory = *recording.at(9600).mutable_process_memory();
  memory.set_pid(10);
  memory.set_rss_bytes(4096);
  return recording;
}

TEST(HeapRecording, FillsTheThreeMeasuresAndNoOther) {
  const model::Profile profile = analyze(service().end(10'000));
  EXPECT_EQ(folded(profile, "alloc"), "app;cache 1100\napp;leak 2000\n");
  EXPECT_EQ(folded(profile, "heap"), "app;cache 400\napp;leak 300\n");
  EXPECT_EQ(folded(profile, "leaks"), "app;leak 300\n");
  EXPECT_THAT(view(profile, "alloc").objects, testing::ElementsAre(20, 7, 4));
  EXPECT_THAT(view(profile, "heap").objects, testing::ElementsAre(3, 4));
  EXPECT_EQ(view(profile, "cpu-clock").size(), 0);
}

TEST(HeapRecording, FiltersGoByWhenABlockWasAllocated) {
  HeapRecording recording = service();
  wire::Spans& spans = *recording.at(9700).mutable_spans();
  spans.set_pid(10);
  spans.set_tid(10);
  spans.set_name("request");
  spans.add_start_delta_ns(-300 * static_cast<int64_t>(kMs));
  spans.add_duration_ns(200 * kMs);
  const std::string bytes = recording.end(10'000);
  for (const model::FilterFlags& flags : {model::FilterFlags{.time = "5,"}, {.span = "request"}}) {
    model::Profile profile = analyze(bytes);
    model::Filter(flags).apply(profile, "run.flame");
    EXPECT_EQ(folded(profile, "heap"), "app;cache 400\n");
    EXPECT_THAT(view(profile, "heap").objects, testing::ElementsAre(4));
  }
}

TEST(HeapRecording, ThinningMovesWeightBetweenLots) {
  HeapRecording recording = service();
  recording.free(9700, 10, 2, 4);
  recording.free(9700, 10, 0, -4);
  EXPECT_EQ(folded(analyze(recording.end(10'000)), "heap"), "app;leak 700\n");
}

TEST(HeapRecording, OnlyProcessesThatLastedHaveAHeapAtTheEnd) {
  HeapRecording recording;
  const auto run = [&](uint32_t pid, const std::string& name, uint64_t ms) {
    recording.exec(pid, name);
    recording.allocate(ms, pid, recording.stack(pid, "f"), 1, 1);
  };
  run(10, "sh", 100);
  recording.changes(200, 10).set_ending(wire::HeapChanges::ENDING_EXEC);
  run(10, "main", 300);
  run(11, "killed", 400);
  run(12, "cc1", 1000);
  recording.changes(3000, 12).set_ending(wire::HeapChanges::ENDING_EXIT);
  run(12, "unended", 4000);
  wire::Exit& exit = *recording.at(4100).mutable_exit();
  exit.set_pid(12);
  exit.set_tid(12);
  recording.changes(40'000, 11).set_ending(wire::HeapChanges::ENDING_EXIT);
  run(13, "last", 59'800);
  recording.changes(59'900, 13).set_ending(wire::HeapChanges::ENDING_EXIT);
  recording.changes(59'950, 10).set_ending(wire::HeapChanges::ENDING_EXIT);
  const model::Profile profile = analyze(recording.end(60'000));
  EXPECT_EQ(folded(profile, "heap"), "killed;f 100\nlast;f 100\nmain;f 100\n");
  EXPECT_EQ(folded(profile, "leaks"), "killed;f 100\nmain;f 100\n");
  EXPECT_EQ(model::total_weight(view(profile, "alloc")), 600);
  EXPECT_EQ(growth::analyze_growth(profile).processes.size(), 2);
}

TEST(HeapRecording, AServiceThatLeaksUntilItIsRestartedHasOneLeak) {
  HeapRecording recording;
  const auto leak = [&](uint32_t pid, const std::string& name, uint64_t from_ms) {
    recording.exec(pid, name);
    const uint32_t stack = recording.stack(pid, "grow_log");
    for (uint64_t ms = 0; ms <= 10'000; ms += 100)
      recording.allocate(from_ms + ms, pid, stack, 1, 1);
    recording.changes(from_ms + 10'000, pid).set_ending(wire::HeapChanges::ENDING_EXIT);
  };
  for (uint32_t run = 0; run < 5; ++run) leak(10 + run, "service", uint64_t{11'000} * run);
  leak(20, "once", 55'000);
  const growth::Growth growth = growth::analyze_growth(analyze(recording.end(70'000)));
  EXPECT_EQ(growth.processes.size(), 5);
  EXPECT_THAT(growth.verdict,
              testing::ElementsAre(testing::ContainsRegex("grow_log in service .* leak"),
                                   HasSubstr("A cache"), HasSubstr("1 process that ended")));
}

TEST(HeapRecording, NothingNamesThePreloadedLibrary) {
  HeapRecording recording = service();
  wire::Binary& binary = *recording.at(9700).mutable_binary();
  binary.set_id(1);
  binary.set_path("/tmp/flameheap-1.so");
  binary.set_build_id("\x12\x34");
  binary.set_arch(wire::ARCH_RISCV64);
  wire::Mapping& mapping = *recording.at(9700).mutable_mapping();
  mapping.set_pid(10);
  mapping.set_start(kLibraryAddress);
  mapping.set_length(0x1000);
  mapping.set_binary_id(1);
  recording.allocate(9800, 10, recording.stack_at(10, kLibraryAddress + 8), 1, 1);
  const model::Profile profile = analyze(recording.end(10'000));
  std::ostringstream json;
  views::write_report_json(json, profile, view(profile, "heap"));
  EXPECT_THAT(json.str(), HasSubstr("[allocator]"));
  EXPECT_THAT(json.str(), Not(HasSubstr("flameheap")));
  for (const model::Module& module : profile.modules) EXPECT_EQ(module.build_id, "");
}

TEST(HeapRecording, LossesGetAWarningWithTheirShare) {
  HeapRecording recording = service();
  wire::HeapChanges& changes = recording.changes(9700, 10);
  changes.set_lost_samples(3);
  changes.set_lost_bytes(3100);
  changes.set_lost_frees(1);
  const model::Profile profile = analyze(recording.end(10'000));
  EXPECT_THAT(warning(profile, "heap-samples-lost"), HasSubstr("50.0% of the bytes"));
  EXPECT_THAT(warning(profile, "heap-frees-lost"), HasSubstr("14.3% of the blocks"));
  EXPECT_TRUE(profile.heap->may_lack_frees);
  EXPECT_FALSE(analyze(service().end(10'000)).heap->may_lack_frees);
}

TEST(HeapRecording, DamageSaysWhichBlocksItMayHaveLeftLive) {
  HeapRecording recording = service();
  recording.end_packet();
  recording.free(10'000, 10, 0, 3);
  recording.allocate(10'000, 10, 1, 5, 5);
  recording.end_packet(/*is_damaged=*/true);
  recording.free(11'000, 10, 3, 5);
  recording.allocate(12'000, 10, 99, 21, 21);
  const model::Profile profile = analyze(recording.end(20'000));
  EXPECT_EQ(model::total_weight(view(profile, "heap")), 2800);
  EXPECT_THAT(warning(profile, "heap-damaged"), HasSubstr("25.0% of the live bytes"));
  EXPECT_THAT(warning(profile, "heap-damaged"), HasSubstr("--time 11001ms,"));
}

TEST(HeapRecording, TheStoredAnalysisAndPackingKeepIt) {
  const std::string first = service().end(10'000);
  AnalysisAppendix appendix;
  const model::Profile original = analyze(first, &appendix);
  EXPECT_EQ(folded(analyze(first + appendix.packets()), "heap"), folded(original, "heap"));

  pack::Packer packer;
  for (const std::string& part : {first, service("other", 100).end(10'000)}) {
    packer.begin("run.flame");
    analyze(part, &packer);
  }
  const model::Profile joined = analyze(packer.finish());
  EXPECT_EQ(folded(joined, "heap"), "app;cache 800\napp;leak 300\napp;other 300\n");
  EXPECT_EQ(folded(joined, "leaks"), "app;leak 300\napp;other 300\n");
  ASSERT_EQ(joined.heap->processes.size(), 2);
  EXPECT_EQ(joined.heap->processes[0].end_ns, 10'000 * kMs);
  EXPECT_EQ(joined.heap->processes[1].memory.at(0).rss_bytes, 4096);
}

TEST(HeapRecording, ForgettingOldSamplesKeepsOldBlocks) {
  HeapRecording recording = service();
  recording.end_packet();
  RecordingAnalyzer analyzer("run.flame", {.host_root = std::nullopt});
  analyzer.feed(recording.bytes());
  analyzer.forget_through(9000 * kMs);
  const size_t fed = recording.bytes().size();
  recording.free(9700, 10, 0, 1);
  recording.allocate(9800, 10, 1, 9, 0);
  analyzer.feed(recording.end(10'000).substr(fed));
  const model::Profile profile = analyzer.snapshot();
  EXPECT_EQ(folded(profile, "alloc"), "app;cache 400\napp;leak 900\n");
  EXPECT_EQ(folded(profile, "heap"), "app;cache 400\napp;leak 200\n");
  int64_t live = 0;
  for (const model::HeapChange& change : profile.heap->changes) live += change.bytes;
  EXPECT_EQ(live, 600);
}

TEST(HeapRecording, HostileNumbersLeaveAHistoryThatAddsUp) {
  std::mt19937_64 random(7);  // NOLINT(cert-msc51-cpp)
  const auto any = [&] {
    const uint64_t choices[] = {0, 1, 2, 3, random() >> random() % 64, UINT64_MAX, 1ULL << 63};
    return choices[random() % std::size(choices)];
  };
  for (int run = 0; run < 50; ++run) {
    HeapRecording recording = service();
    for (int record = 0; record < 40; ++record) {
      wire::HeapChanges& changes = recording.changes(random() % 20'000, 10);
      changes.set_first_lot(any());
      wire::HeapLot& lot = *changes.add_lots();
      lot.set_stack(any());
      lot.set_age_us(any());
      lot.set_bytes(any());
      lot.set_live_bytes(any());
      lot.set_live_objects(any());
      lot.set_live_samples(any());
      wire::HeapFree& free = *changes.add_frees();
      free.set_lots_back(any());
      free.set_bytes(static_cast<int64_t>(any()));
      free.set_objects(static_cast<int64_t>(any()));
      free.set_samples(any());
      wire::ProcessMemory& memory = *recording.at(random() % 20'000).mutable_process_memory();
      memory.set_pid(10);
      memory.set_anonymous_bytes(any());
    }
    const model::Profile profile = analyze(recording.end(20'000));
    int64_t live = 0;
    for (const model::HeapChange& change : profile.heap->changes) live += change.bytes;
    EXPECT_EQ(live, model::total_weight(view(profile, "heap")));
    std::ostringstream out;
    views::write_report_table(out, profile, view(profile, "heap"), {});
    EXPECT_THAT(out.str(), Not(HasSubstr("nan")));
    EXPECT_THAT(warning(profile, "heap-records-refused"), HasSubstr("impossible"));
  }
}

}  // namespace
}  // namespace flame::host::flame_file
