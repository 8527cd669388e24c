// What is expected here is what the first release's `flamehost compare --json` gave for the files.

#include <gmock/gmock.h>
#include <zstd.h>

#include <boost/algorithm/hex.hpp>
#include <map>

#include "common/wire/packet.h"
#include "host/scores/import/run_scores.h"
#include "host/scores/model/metrics.h"
#include "host/scores/model/work.h"
#include "tests/host/scores/import/released_marks.h"

namespace flame::host::scores::importer {
namespace {

// In the order of the runs. Each is `bench --quick` of one probe.
enum class Released : uint8_t {
  kInRam,             // fileio --dir /dev/shm
  kOnDisk,            // fileio
  kRandomCached,      // fileio --file-extra-flags none --file-total-size 256K --file-fsync-freq 0
  kSequentialCached,  // fileio --file-extra-flags none --file-total-size 16K --file-test-mode seqrd
  kUncounted,         // fileio --file-extra-flags none, with /proc/self/io empty
  kSlowDisk,          // fileio, with each fsync taking 0.3 s
  kSmallBlock,        // memory
  kLargeBlock,        // memory --memory-block-size 1M
  kSmallArrays,       // stream, with 60 MB available
  kNoHost,            // network, by flameagent bench
  kOneMachine,        // network
  kRelayed,           // network, through a port forward
  kCutOff,            // network, through a port forward that drops the transfer
  kNoLoopback,        // network, with the agent unable to listen on loopback
};

// Each caveat, and the metrics that have it.
using Marks = std::map<std::string, std::string>;

BenchRun released_run(Released which) {
  const std::string packed = boost::algorithm::unhex(std::string(kReleasedMarksHex));
  std::string file(kReleasedMarksBytes, '\0');
  EXPECT_EQ(ZSTD_decompress(file.data(), file.size(), packed.data(), packed.size()), file.size());
  return read_bench_runs(file, "released.bench").at(static_cast<size_t>(which));
}

BoardScores released(Released which) {
  return scores_of_run(released_run(which), std::nullopt);
}

Marks marks_of(const BoardScores& board) {
  EXPECT_FALSE(board.scores.empty());
  Marks marks;
  for (const Score& score : board.scores) {
    if (caveat_of(score).empty()) continue;
    std::string& metrics = marks[caveat_of(score)];
    metrics += (metrics.empty() ? "" : " ") + score.metric;
  }
  return marks;
}

std::vector<std::string> network_warnings(const BoardScores& board) {
  std::vector<std::string> warnings = board.warnings;
  std::erase_if(warnings, [](const std::string& text) { return !text.starts_with("network: "); });
  return warnings;
}

// The run as it is stored with `typed_marks`, and read back.
BoardScores stored_again(BenchRun run) {
  run.header.set_typed_marks(true);
  wire::BenchRecord record;
  *record.mutable_header() = run.header;
  std::string file = wire::preamble() + wire::bench_packet(record.SerializeAsString());
  *record.mutable_result() = run.results.at(0);
  file += wire::bench_packet(record.SerializeAsString());
  return scores_of_run(read_bench_runs(file, "new.bench").at(0), std::nullopt);
}

TEST(Migration, KeepsTheMarksOfStorage) {
  using enum Released;
  const std::string reads = "read_mib_per_s reads_per_s";
  EXPECT_EQ(marks_of(released(kInRam)),
            (Marks{{"RAM, not storage",
                    "seq_write_mib_per_s seq_read_mib_per_s read_mib_per_s write_mib_per_s "
                    "reads_per_s writes_per_s fsyncs_per_s latency_p50_ms latency_p95_ms "
                    "latency_p99_ms latency_max_ms"}}));
  EXPECT_EQ(work_of(released(kInRam).scores.at(0)), "in RAM, total_size 4MiB, files 8");
  EXPECT_EQ(marks_of(released(kOnDisk)), Marks{});
  EXPECT_EQ(marks_of(released(kRandomCached)), (Marks{{"from the page cache", reads}}));
  EXPECT_EQ(marks_of(released(kSequentialCached)), (Marks{{"from the page cache", reads}}));
  EXPECT_EQ(marks_of(released(kUncounted)),
            (Marks{{"may be the page cache", "seq_read_mib_per_s " + reads}}));
}

TEST(Migration, SlowStorageWithFewerFilesStillDidTheSameWork) {
  const Score usual = released(Released::kOnDisk).scores.at(0);
  const Score slow = released(Released::kSlowDisk).scores.at(0);
  EXPECT_NE(work_of(slow), work_of(usual));
  EXPECT_TRUE(did_the_same_work(slow, usual));
  EXPECT_FALSE(usual.scaled_down);
}

TEST(Migration, KeepsTheMarksOfMemory) {
  using enum Released;
  EXPECT_EQ(marks_of(released(kSmallBlock)), (Marks{{"cache, not RAM", "mib_per_s"}}));
  EXPECT_EQ(marks_of(released(kLargeBlock)), Marks{});
  EXPECT_EQ(marks_of(released(kSmallArrays)), (Marks{{"may be a cache", "copy scale add triad"}}));
}

TEST(Migration, KeepsTheMarksOfTheLink) {
  using enum Released;
  const std::string trips = "rtt_p50_ms rtt_p99_ms rtt_min_ms";
  const std::string link =
      trips + " to_host_mbit_per_s to_host_retransmits from_host_mbit_per_s from_host_retransmits";
  EXPECT_EQ(marks_of(released(kNoHost)), Marks{});
  EXPECT_EQ(marks_of(released(kOneMachine)), (Marks{{"within one machine", link}}));
  EXPECT_EQ(marks_of(released(kRelayed)), (Marks{{"through a relay", link}}));
  EXPECT_EQ(marks_of(released(kCutOff)), (Marks{{"through a relay", trips}}));
}

TEST(Migration, KeepsTheWarningsOfPartsThatWereNotMeasured) {
  for (const auto& [which, words] :
       {std::pair(Released::kNoHost, "network: the link was not measured, only loopback: no host"),
        {Released::kCutOff, "network: the test of the link broke off: Broken pipe"},
        {Released::kNoLoopback, "network: loopback was not measured: cannot listen"}}) {
    const BoardScores board = released(which);
    EXPECT_THAT(network_warnings(board), testing::ElementsAre(testing::StartsWith(words)));
    EXPECT_THAT(board.doubts, testing::Contains("some results are missing"));
  }
  EXPECT_THAT(network_warnings(released(Released::kRelayed)), testing::IsEmpty());
}

TEST(Migration, LeavesTypedMarksAloneWhateverTheNotesSay) {
  BenchRun disk = released_run(Released::kOnDisk);
  disk.results.at(0).add_notes("wrote 9MiB in /mnt/writing was slow/it is in RAM, and removed it");
  disk.results.at(0).mutable_measurements(1)->set_caveat(wire::CAVEAT_PAGE_CACHE);
  EXPECT_EQ(marks_of(stored_again(disk)), (Marks{{"from the page cache", "seq_read_mib_per_s"}}));
  EXPECT_FALSE(stored_again(disk).scores.at(0).scaled_down);
  EXPECT_EQ(network_warnings(stored_again(released_run(Released::kCutOff))).size(), 1);
}

}  // namespace
}  // namespace flame::host::scores::importer
