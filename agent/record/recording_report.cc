#include "agent/record/recording_report.h"

#include <ctime>

#include "common/base/version.h"

namespace flame::agent::record {
namespace {

std::string explain_silence(const perf::EventPlan& plan, const std::string& target) {
  std::string text = "no " + plan.events.front().name() + " samples arrived: " + target +
                     " hardly ran or hardly caused the event; record for longer";
  const perf_event_attr& attr = plan.sources.front().attr;
  if (plan.events.front().frequency_hz() != 0) text += " or raise -F";
  if (attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT) return text;
  return text + ", or try -e cpu-clock in case this counter cannot interrupt";
}

}  // namespace

wire::Record header_record(const perf::EventPlan& plan, const wire::Board& board,
                           const std::string& target, uint64_t start_ns) {
  wire::Record record;
  wire::Header& header = *record.mutable_header();
  header.set_agent_version(base::kVersion);
  header.set_generation(1);
  *header.mutable_board() = board;
  for (const wire::Event& event : plan.events) *header.add_events() = event;
  header.set_target(target);
  header.set_call_graph(plan.has_user_chain() ? wire::CALL_GRAPH_FRAME_POINTER
                                              : wire::CALL_GRAPH_DWARF);
  header.set_stack_copy_bytes(plan.base.sample_stack_user);
  header.set_has_kernel_stacks(plan.has_kernel_stacks());
  header.set_start_ns(start_ns);
  header.set_start_unix_s(std::time(nullptr));
  return record;
}

void report_loss(const perf::EventSet& events, output::RecordWriter& writer) {
  const std::optional<uint64_t> lost = events.lost_records();
  if (lost && *lost > writer.ring_losses()) writer.add_ring_loss(*lost - writer.ring_losses());
  if (lost || !events.may_hide_loss()) return;
  writer.add_notice({"uncounted-loss",
                     "a ring buffer was full at the end, and kernels before 6.0 do not count what "
                     "was lost; lower -F or raise -m"});
}

void report_scarce_samples(const perf::EventPlan& plan, const std::string& target,
                           uint64_t throttles, output::RecordWriter& writer) {
  if (throttles != 0) {
    writer.add_notice(
        {"throttled", "the kernel throttled sampling " + std::to_string(throttles) +
                          " times, so busy moments have too few samples; lower the rate, or "
                          "raise kernel.perf_event_max_sample_rate"});
  }
  if (writer.samples() + writer.lost() == 0) {
    writer.add_notice({"no-samples", explain_silence(plan, target)});
  }
}

}  // namespace flame::agent::record
