#include "agent/record/spans/function_tracer.h"

#include <unistd.h>

#include <cstring>
#include <map>
#include <set>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/perf/registers.h"
#include "agent/record/spans/open_calls.h"
#include "agent/record/spans/span_writer.h"
#include "agent/record/uprobes/uprobe_set.h"
#include "common/base/error.h"

namespace flame::agent::spans {
namespace {

constexpr uprobes::Purpose kTimingFunctions{
    "--span FUNCTION",
    "; or mark the function with flame_span.h, which needs nothing of the kernel and no flag"};
// Each is an event for every thread and CPU, and the kernel is slow to close one.
constexpr int kMostUprobes = 256;
constexpr int kLinkRegister = arch::kNative.perf_number(arch::kNative.link);

perf_event_attr with_return_address(const perf_event_attr& sampled) {
  perf_event_attr attr = uprobes::every_hit(sampled);
  attr.sample_type = perf::kCommonSampleFields | PERF_SAMPLE_REGS_USER;
  attr.sample_regs_user = arch::set_of(perf::kStackPointer) | arch::set_of(perf::kProgramCounter);
  attr.sample_stack_user = 0;
  if (arch::kNative.has_link_register()) {
    attr.sample_regs_user |= arch::set_of(kLinkRegister);
  } else {
    attr.sample_type |= PERF_SAMPLE_STACK_USER;
    attr.sample_stack_user = sizeof(uint64_t);
  }
  return attr;
}

Hit hit_of(const wire::Sample& sample, uint64_t time_ns) {
  const auto value = [&](int number) {
    return perf::register_value(sample.registers(), sample.register_mask(), number);
  };
  Hit hit{time_ns, value(perf::kStackPointer)};
  if (arch::kNative.has_link_register()) {
    hit.return_address = value(kLinkRegister) & arch::kNative.return_address_mask(0);
  } else if (sample.stack().size() >= sizeof hit.return_address) {
    std::memcpy(&hit.return_address, sample.stack().data(), sizeof hit.return_address);
  }
  return hit;
}

std::vector<uprobes::Place> places_of(const wire::SpanRequest& request) {
  std::vector<uprobes::Place> places;
  for (const wire::SpanUprobe& uprobe : request.uprobes()) {
    if (uprobe.function() >= static_cast<uint32_t>(request.functions_size())) {
      throw base::Error("a uprobe of --span belongs to no function");
    }
    places.push_back({uprobe.binary_id(), uprobe.file_offset()});
  }
  return places;
}

class FunctionTracer : public perf::Tracer {
 public:
  explicit FunctionTracer(const perf::TracerContext& context)
      : request_(context.request.spans()),
        uprobes_(context, kTimingFunctions, with_return_address(context.plan.base),
                 places_of(request_)),
        tallies_(request_.functions_size()) {
    for (const std::string& caveat : request_.caveats()) {
      context.plan.notices.push_back({"span-not-probed", caveat});
    }
    if (uprobes_.why_unconfined().empty()) return;
    context.plan.notices.push_back({"span-probes-everyone",
                                    "every process that calls the function is slowed, because the "
                                    "uprobes cannot be confined to the target: " +
                                        uprobes_.why_unconfined()});
  }

  wire::Event describe() const override {
    wire::Event event;
    event.set_name("spans");
    event.set_period(1);
    event.set_role(wire::Event::ROLE_SPANS);
    return event;
  }

  std::vector<perf_event_attr> attrs() const override { return uprobes_.attrs(); }
  bool is_cpu_wide() const override { return uprobes_.is_cpu_wide(); }
  // A call may return on another CPU than it began on.
  bool needs_every_cpu() const override { return true; }
  // Until the last uprobe is placed, a call's return could be missed.
  void on_opened(size_t /*attr*/, int /*event*/) override {
    if (!has_started_) placed_ns_ = os::now_ns();
  }

  void start(std::span<const target::ProcessSnapshot> processes,
             perf::TracerOutput& /*output*/) override {
    has_started_ = true;
    for (const target::ProcessSnapshot& process : processes) add_member(process.pid);
  }

  void on_sample(size_t attr, wire::Sample& sample, uint64_t time_ns,
                 perf::TracerOutput& output) override {
    if (time_ns < placed_ns_ || sample.registers().empty() || sample.pid() == own_pid_) return;
    if (sees_strangers() && !members_.contains(sample.pid())) return;
    const Task task{sample.pid(), sample.tid()};
    threads_[task].on_hit(request_.uprobes(static_cast<int>(attr)), hit_of(sample, time_ns),
                          ender_for(task));
    spans_.flush_if_due(output.writer());
  }

  void on_record(const perf::RingRecord& record, perf::TracerOutput& output) override {
    uprobes_.follow(record);
    // A lost return and a lost entry would make one long call of two.
    if (record.type == PERF_RECORD_LOST) {
      has_lost_hits_ = true;
      threads_.clear();
    } else if (record.type == PERF_RECORD_FORK) {
      add_member(perf::parse_fork(record).pid());
    } else if (record.type == PERF_RECORD_EXIT) {
      const wire::Fork exit = perf::parse_fork(record);
      end_thread({exit.pid(), exit.tid()});
    } else if (record.type == PERF_RECORD_COMM) {
      const wire::ThreadName comm = perf::parse_comm(record);
      if (!comm.exec()) return;
      add_member(comm.pid());
      if (end_thread({comm.pid(), comm.tid()})) spans_.flush_exact(output.writer());
    }
  }

  void tick(uint64_t /*time_ns*/, perf::TracerOutput& output) override {
    spans_.flush_if_due(output.writer());
  }

  void finish(uint64_t /*time_ns*/, perf::TracerOutput& output) override {
    while (!threads_.empty()) end_thread(threads_.begin()->first);
    output::RecordWriter& writer = output.writer();
    spans_.finish(writer);
    for (int function = 0; function < request_.functions_size(); ++function) {
      report(request_.functions(function), tallies_[function], writer);
    }
    if (has_lost_hits_ || uprobes_.came_late_to_a_child()) {
      writer.add_notice(
          {"span-calls-lost", has_lost_hits_
                                  ? "some calls have no span, because the buffers overflowed; "
                                    "raise -m, or choose a function that is called less often"
                                  : "a child process's first calls may have no span, as "
                                    "happens before Linux 6.12; make it the target itself"});
    }
  }

 private:
  using Task = std::pair<uint32_t, uint32_t>;
  using Tally = std::array<uint64_t, 3>;  // By OpenCalls::Ending.

  bool sees_strangers() const { return !uprobes_.why_unconfined().empty(); }
  void add_member(uint32_t pid) {
    if (sees_strangers()) members_.insert(pid);
  }

  OpenCalls::OnEnd ender_for(Task task) {
    return [this, task](const OpenCalls::Call& call) {
      ++tallies_[call.function][static_cast<size_t>(call.ending)];
      if (call.ending == OpenCalls::Ending::kUnseen) return;
      spans_.add({task.first, task.second, request_.functions(static_cast<int>(call.function)),
                  call.entry.time_ns, call.end_ns - std::min(call.end_ns, call.entry.time_ns)});
    };
  }

  bool end_thread(Task task) {
    auto thread = threads_.extract(task);
    if (thread) thread.mapped().end_those_that_jumped(ender_for(task));
    return !thread.empty();
  }

  static void report(const std::string& name, const Tally& tally, output::RecordWriter& writer) {
    const auto [returned, jumped, unseen] = tally;
    const std::string of_calls =
        " of the " + std::to_string(returned + jumped + unseen) + " calls of " + name;
    if (jumped > 0) {
      writer.add_notice({"span-tail-call",
                         std::to_string(jumped) + of_calls +
                             " ended in a jump to another library or through a pointer, and their "
                             "spans end there; build it with -fno-optimize-sibling-calls"});
    }
    if (unseen > 0) {
      writer.add_notice(
          {"span-no-return", std::to_string(unseen) + of_calls +
                                 " were not seen to return, as after an exception or longjmp, and "
                                 "have no span; flame_span.h can time those"});
    }
    if (returned + jumped + unseen == 0) {
      writer.add_notice({"span-no-calls", "no call of " + name +
                                              " began and ended during the recording; if the "
                                              "compiler inlined it, mark it with flame_span.h"});
    }
  }

  const wire::SpanRequest& request_;
  uprobes::UprobeSet uprobes_;
  std::vector<Tally> tallies_;
  std::map<Task, OpenCalls> threads_;
  std::set<uint32_t> members_;  // Only where the uprobes see other processes too.
  SpanWriter spans_;
  uint32_t own_pid_ = ::getpid();
  uint64_t placed_ns_ = 0;
  bool has_started_ = false;
  bool has_lost_hits_ = false;
};

}  // namespace

void require_function_spans(perf::PerfKernel& kernel) {
  uprobes::require_uprobes(kernel, kTimingFunctions);
  uprobes::require_uprobes_on_returns(kTimingFunctions);
}

std::unique_ptr<perf::Tracer> make_function_tracer(const perf::TracerContext& context) {
  require_function_spans(context.kernel);
  if (const int count = context.request.spans().uprobes_size();
      count == 0 || count > kMostUprobes) {
    throw base::Error("--span needs " + std::to_string(count) + " uprobes, and the limit is " +
                      std::to_string(kMostUprobes) + "; name fewer functions" +
                      kTimingFunctions.offer);
  }
  return std::make_unique<FunctionTracer>(context);
}

}  // namespace flame::agent::spans
