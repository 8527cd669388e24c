// Input that is large but honest is read, in memory that follows what is distinct in it.
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "common/wire/packet.h"
#include "proto/recording.pb.h"
#include "tests/host/profiling/import/perf_data/perf_file.h"
#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::HasSubstr;

constexpr uint32_t kServer = 7;  // As in PerfFile.
constexpr uint64_t kPage = 4096;

// A recording whose samples are single addresses, in memory that is known by name.
class MadeRecording {
 public:
  MadeRecording() {
    wire::Header& header = *add().mutable_header();
    header.add_events();
    header.set_call_graph(wire::CALL_GRAPH_FRAME_POINTER);
  }

  void map(uint32_t pid, uint64_t page, const std::string& name) {
    wire::Mapping& mapping = *add().mutable_mapping();
    mapping.set_pid(pid);
    mapping.set_start(page * kPage);
    mapping.set_length(kPage);
    mapping.set_name(name);
  }

  void fork(uint32_t parent, uint32_t child) {
    wire::Fork& fork = *add().mutable_fork();
    fork.set_parent_pid(parent);
    fork.set_parent_tid(parent);
    fork.set_pid(child);
    fork.set_tid(child);
  }

  void sample(uint32_t pid, uint64_t page) {
    wire::Sample& sample = *add().mutable_sample();
    sample.set_pid(pid);
    sample.set_tid(pid);
    sample.add_user_chain(page * kPage);
  }

  const std::string& bytes() {
    bytes_ += encoder_.encode(batch_.SerializeAsString());
    batch_.Clear();
    batch_.set_base_time_ns(time_ns_);
    return bytes_;
  }

 private:
  wire::Record& add() {
    constexpr int64_t kBetweenRecordsNs = 1'000'000;
    if (batch_.records_size() == 2000) bytes();
    time_ns_ += kBetweenRecordsNs;
    wire::Record& record = *batch_.add_records();
    record.set_time_delta_ns(kBetweenRecordsNs);
    return record;
  }

  std::string bytes_{wire::preamble()};
  wire::DataPacketEncoder encoder_;
  wire::Batch batch_;
  uint64_t time_ns_ = 0;
};

class LargeInputs : public testing::Test {
 protected:
  void given(const std::string& bytes) { write_file(user_.home() / "input", bytes); }

  // Returns the peak of resident memory. Standard output goes to the file "out".
  long mebibytes_for(const std::string& arguments) {
    const RunResult result = run(
        {"sh", "-c", "/usr/bin/time -f %M -o peak \"$0\" " + arguments + " >out", flamehost_path()},
        user_.options());
    EXPECT_EQ(result.status, 0) << arguments << result;
    return std::atol(read_file(user_.home() / "peak").c_str()) / 1024;
  }

  std::string out() { return read_file(user_.home() / "out"); }

  // Every sample in a copy of spin() must be named, and lead to its true caller.
  void expect_workers_in_input() {
    mebibytes_for("export input -s " + unstripped_workloads());
    const FoldedStacks stacks(out());
    EXPECT_GT(stacks.percent("main;in_inherited_code;spin"), 10) << stacks;
    EXPECT_GT(stacks.percent("main;in_own_code;spin"), 10) << stacks;
    EXPECT_LT(stacks.percent("[[]unknown*"), 2) << stacks;
  }

  Workstation user_;
};

TEST_F(LargeInputs, ChildrenShareTheirParentsMappings) {
  MadeRecording recording;
  for (uint64_t page = 1; page <= 1500; ++page) recording.map(kServer, 2 * page, "[inherited]");
  for (uint32_t child = 100; child < 8100; ++child) {
    recording.fork(kServer, child);
    recording.map(child, 2 * (1 + child % 1500), "[own]");
    recording.sample(child, 2 * (1 + child % 1500));
    recording.sample(child, 2 * (1 + (child + 1) % 1500));
  }
  given(recording.bytes());
  EXPECT_LT(mebibytes_for("export input"), 100);  // A copy for each child is 460.
  const FoldedStacks stacks(out());
  EXPECT_EQ(stacks.with("[[]own*").total(), 8000);
  EXPECT_EQ(stacks.with("[[]inherited*").total(), 8000);
}

TEST_F(LargeInputs, ChildrenInPerfDataShareTheirParentsMappings) {
  PerfFile file;
  for (uint64_t page = 1; page <= 1500; ++page) file.map(1, page * kPage, kPage, 0, "/inherited");
  for (uint64_t child = 100; child < 8100; ++child) {
    const uint64_t from_parent = uint64_t{kServer} << 32 | child;
    const uint64_t task = child << 32 | child;
    const uint64_t own = (1 + child % 1500) * kPage;
    file.side(PERF_RECORD_FORK, 0, child, words({from_parent, from_parent, child}));
    file.side(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, child,
              words({task, own, kPage, 0}) + padded("/own"));
    for (const uint64_t address : {own, (1 + (child + 1) % 1500) * kPage}) {
      file.data +=
          record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, words({1, address, task, child, 1}));
    }
  }
  given(file.file_form());
  EXPECT_LT(mebibytes_for("export input"), 100);
  const FoldedStacks stacks(out());
  EXPECT_EQ(stacks.with("own*").total(), 8000);
  EXPECT_EQ(stacks.with("inherited*").total(), 8000);
}

TEST_F(LargeInputs, CodeThatIsReplacedAllDayCostsNoMemory) {
  MadeRecording recording;
  for (uint64_t turn = 0; turn < 2'000'000; ++turn) recording.map(kServer, 1 + turn % 4, "[old]");
  recording.map(kServer, 1, "[new]");
  recording.sample(kServer, 1);
  given(recording.bytes());
  EXPECT_LT(mebibytes_for("export input"), 100);
  EXPECT_EQ(FoldedStacks(out()).with("[[]new*").total(), 1);
}

TEST_F(LargeInputs, MappingsThatOnlyEverGrowAreRefusedInATinyFile) {
  // Each round's children keep a version of the server's mappings alive.
  MadeRecording recording;
  for (uint64_t page = 1; page <= 16'000; ++page) recording.map(kServer, page, "[code]");
  for (uint32_t child = 100; child < 30'000; ++child) {
    recording.fork(kServer, child);
    for (uint64_t page = 1; page <= 16'000; page += 1000) recording.map(kServer, page, "[code]");
  }
  given(recording.bytes());
  const RunResult result = user_.flamehost({"report", "input"});
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("bytes of memory for its size"));
}

TEST_F(LargeInputs, DeepStacksCostAFewBytesForEachDistinctFrame) {
  constexpr long kStacks = 2000;
  constexpr long kDepth = 1500;
  std::mt19937 random(1);
  for (const char* name : {"input", "other"}) {
    std::ofstream text(user_.home() / name);
    for (long stack = 0; stack < kStacks; ++stack) {
      text << "main";
      for (long depth = 0; depth < kDepth; ++depth) text << (random() % 2 ? ";list" : ";object");
      text << " 1\n";
    }
  }
  write_file(user_.home() / "small", "main 1\n");
  const long at_least = mebibytes_for("report small");
  const auto bytes_a_frame = [&](const std::string& arguments) {
    return ((mebibytes_for(arguments) - at_least) << 20) / (kStacks * kDepth);
  };
  for (const char* arguments : {"report input --callers --json", "report input --sort symbol",
                                "flame input -o out.svg", "flame input -o out.html"}) {
    EXPECT_LT(bytes_a_frame(arguments), 32) << arguments;
  }
  for (const char* output : {"--by stack --json", "-o out.svg"}) {
    EXPECT_LT(bytes_a_frame(std::string("diff input other ") + output), 2 * 32) << output;
  }
  // The page is made from a further profile, which joins both sides.
  EXPECT_LT(bytes_a_frame("diff input other -o out.html"), 2 * 40);
}

TEST_F(LargeInputs, APreforkServerIsRecordedFromItsStart) {
  const RunResult result = run({flameagent_path(), "record", "-F", "999", "-o", "input", "--",
                                stripped_workloads() + "/prefork", "300", "30", "3"},
                               user_.options());
  ASSERT_EQ(result.status, 0) << result;
  expect_workers_in_input();
}

size_t mappings_in(const std::string& recording) {
  wire::PacketSplitter packets("input");
  packets.feed(recording);
  wire::DataPacketDecoder decoder;
  size_t mappings = 0;
  while (const std::optional<wire::Packet> packet = packets.next()) {
    if (packet->kind != wire::PacketKind::kData) continue;
    wire::Batch batch;
    EXPECT_TRUE(batch.ParseFromString(std::string(decoder.decode(*packet).value_or(""))));
    mappings += std::ranges::count_if(batch.records(), &wire::Record::has_mapping);
  }
  return mappings;
}

TEST_F(LargeInputs, WorkersThatAlreadyRunAreDescribedOnce) {
  Process server({stripped_workloads() + "/prefork", "300", "30", "600"});
  const std::string workers = server.wait_for_line("workers ").substr(8);
  const RunResult result = run({flameagent_path(), "record", "-F", "999", "-d", "3s", "-o", "input",
                                "-p", std::to_string(server.pid()) + "," + workers},
                               user_.options());
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(mappings_in(read_file(user_.home() / "input")),
              testing::AllOf(testing::Gt(300), testing::Lt(600)));
  expect_workers_in_input();
}

}  // namespace
}  // namespace flame::test
