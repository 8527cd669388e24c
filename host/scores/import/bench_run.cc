#include "host/scores/import/bench_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "common/wire/packet.h"
#include "host/scores/import/migration.h"
#include "host/scores/import/program_run.h"
#include "host/support/units.h"

namespace flame::host::scores::importer {
namespace {

// A real record has some kilobytes, and a whole survey a few hundred scores.
constexpr uint64_t kMaxRecordBytes = 2 << 20;
constexpr uint64_t kMaxRuns = 1024;
constexpr uint64_t kMaxProbes = 1024;
constexpr uint64_t kMaxClusters = 256;
constexpr uint64_t kMaxCpus = 4096;
constexpr uint64_t kMaxResultsInRun = 8192;
constexpr uint64_t kMaxMemoryBytes = 512 << 20;
// Roughly what a parsed byte can grow to, and what a score and each of its texts hold.
constexpr uint64_t kParsedByteBytes = 32;
constexpr uint64_t kScoreBytes = 1024;
constexpr uint64_t kTextBytes = 64;

// Each score gets a copy of what its result and header say of them all.
uint64_t bytes_of_scores(const wire::ProbeResult& result, const wire::BenchHeader& header) {
  uint64_t each = kScoreBytes + result.probe().size() + result.error().size() +
                  header.compiler().size() + header.flags().size() + header.c_library().size() +
                  result.cpus_size() * sizeof(uint64_t);
  for (const std::string& note : result.notes()) each += kTextBytes + note.size();
  for (const wire::Check& check : result.checks()) each += kTextBytes + 2 * check.ByteSizeLong();
  for (const auto& [name, value] : result.parameters()) {
    each += kTextBytes + name.size() + value.size();
  }
  if (result.has_program()) return each * kMostProgramScores;
  return each * (result.measurements_size() + result.curves_size());
}

class RunGatherer {
 public:
  explicit RunGatherer(const std::string& source) : source_(source) {}

  void add(const wire::Packet& packet, uint64_t skipped_bytes) {
    check(packet.payload.size(), kMaxRecordBytes, "bytes in a record");
    spend(packet.payload.size() * kParsedByteBytes);
    wire::BenchRecord record;
    const bool parsed = record.ParseFromArray(packet.payload.data(), std::ssize(packet.payload));
    // Where files were joined, a preamble lies between two runs.
    const uint64_t skipped_now = skipped_bytes - std::exchange(skipped_bytes_, skipped_bytes);
    if (!parsed || skipped_now > (in_run_ ? 0 : wire::kPreambleBytes)) on_damage();
    if (!parsed || record.kind_case() == wire::BenchRecord::KIND_NOT_SET) return;
    if (record.has_header()) begin(record.header());
    if (!in_run_) return on_damage();
    if (record.has_label()) runs_.back().label = record.label();
    if (record.has_result()) add_result(record.result());
    if (record.has_end()) {
      runs_.back().end = record.end();
      in_run_ = false;
    }
  }

  std::vector<BenchRun> finish(uint64_t skipped_bytes) {
    if (!in_run_ && skipped_bytes - skipped_bytes_ > wire::kPreambleBytes) on_damage();
    if (runs_.empty()) {
      throw base::Error(source_ + " is cut short or damaged at its very start; copy it again");
    }
    runs_.front().damaged |= starts_damaged_;
    return std::move(runs_);
  }

 private:
  void check(uint64_t value, uint64_t limit, const char* what) const {
    if (value <= limit) return;
    throw base::Error(
        fmt::format("{} passes the limit of {} {}, as no agent's results do; run it again", source_,
                    limit, what));
  }

  void spend(uint64_t bytes) { check(memory_bytes_ += bytes, kMaxMemoryBytes, "bytes of memory"); }

  // Results then wait for a header: the packet that was lost may have begun another board.
  void on_damage() {
    (runs_.empty() ? starts_damaged_ : runs_.back().damaged) = true;
    in_run_ = false;
  }

  void begin(const wire::BenchHeader& header) {
    check(runs_.size() + 1, kMaxRuns, "runs");
    check(header.probes_size(), kMaxProbes, "probes");
    check(header.board().facts().clusters_size(), kMaxClusters, "kinds of core");
    uint64_t cpus = 0;
    for (const auto& cluster : header.board().facts().clusters()) cpus += cluster.cpus_size();
    check(cpus, kMaxCpus, "CPUs");
    runs_.push_back({.header = header});
    if (!support::is_printable_date(header.start_unix_s()))
      runs_.back().header.clear_start_unix_s();
    in_run_ = true;
  }

  void add_result(const wire::ProbeResult& result) {
    BenchRun& run = runs_.back();
    check(run.results.size() + 1, kMaxResultsInRun, "results in a run");
    check(result.cpus_size(), kMaxCpus, "CPUs");
    check(std::max(result.before().clocks_size(), result.after().clocks_size()), kMaxClusters,
          "kinds of core");
    spend(sizeof result + bytes_of_scores(result, run.header));
    spend(result.omissions_size() * (kTextBytes + result.probe().size()));  // Each is a warning.
    run.results.push_back(result);
    if (!run.header.typed_marks()) migrate_marks(run.results.back());
  }

  const std::string& source_;
  std::vector<BenchRun> runs_;
  uint64_t memory_bytes_ = 0;
  uint64_t skipped_bytes_ = 0;
  bool in_run_ = false;
  bool starts_damaged_ = false;
};

}  // namespace

std::vector<BenchRun> read_bench_runs(std::string_view file, const std::string& source) {
  wire::PacketSplitter splitter(source);
  splitter.feed(file);
  splitter.finish();

  RunGatherer gatherer(source);
  while (const std::optional<wire::Packet> packet = splitter.next()) {
    if (packet->kind == wire::PacketKind::kData) {
      throw base::Error(source +
                        " is a recording, not benchmark results; flamehost report reads it");
    }
    if (packet->kind == wire::PacketKind::kBench) gatherer.add(*packet, splitter.skipped_bytes());
  }
  return gatherer.finish(splitter.skipped_bytes());
}

}  // namespace flame::host::scores::importer
