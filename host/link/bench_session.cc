#include "host/link/bench_session.h"

#include "host/link/board_task.h"
#include "host/link/network_follower.h"

namespace flame::host::link {
namespace {

// In the cache probe, one second of an emulated board can take a busy machine over fifteen.
constexpr std::chrono::seconds kBenchSilence{90};
// A whole survey has some hundreds of figures. In a report, each repeats its record's texts.
constexpr uint64_t kMaxFigures = 10'000;
constexpr uint64_t kMaxReportBytes = 64 << 20;

class ResultBudget {
 public:
  bool admits(const wire::BenchRecord& record) {
    const wire::BenchHeader& header = record.header();
    header_bytes_ += header.compiler().size() + header.flags().size() + header.c_library().size();
    const uint64_t figures = 1 + record.result().measurements_size() +
                             record.result().curves_size() + header.probes_size();
    figures_ += figures;
    bytes_ += (record.has_header() ? 1 : figures) * (record.ByteSizeLong() + header_bytes_);
    return figures_ <= kMaxFigures && bytes_ <= kMaxReportBytes;
  }

 private:
  uint64_t header_bytes_ = 0;
  uint64_t figures_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace

wire::BenchEnd run_bench(AgentLink& link, const wire::StartBench& start,
                         const BenchObserver& observer) {
  wire::Request request;
  *request.mutable_start_bench() = start;
  link.expect_overload(AgentLink::Overload::kBoard);
  BoardTask task(link, request);
  NetworkFollower network(link, start);
  ResultBudget budget;
  while (true) {
    const wire::Reply reply = task.next_reply();
    if (reply.has_network_offer()) {
      link.expect_overload(AgentLink::Overload::kLink);
      network.take(reply.network_offer());
    }
    if (reply.has_bench_progress()) observer.on_progress(reply.bench_progress());
    if (!reply.has_bench_record()) continue;

    const wire::BenchRecord& record = reply.bench_record();
    // Or one board could add to another's results, or speak for the user.
    if (record.has_header() == task.started() || record.has_label()) {
      throw base::Error(link.board() + " sent its results out of order");
    }
    if (!budget.admits(record)) {
      throw base::Error(link.board() + " sent results past the limit of 10,000 figures or 64 MiB");
    }
    task.mark_started(kBenchSilence);
    link.expect_overload(AgentLink::Overload::kBoard);
    observer.on_record(record);
    if (record.has_end()) return record.end();
  }
}

}  // namespace flame::host::link
