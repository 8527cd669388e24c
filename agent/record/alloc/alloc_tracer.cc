#include "agent/record/alloc/alloc_tracer.h"

#include <unistd.h>

#include "agent/os/system.h"
#include "agent/perf/registers.h"
#include "agent/record/alloc/alloc_processes.h"
#include "agent/record/uprobes/uprobe_set.h"
#include "common/base/error.h"

namespace flame::agent::alloc {
namespace {

constexpr uprobes::Purpose kCountingAllocations{
    "--alloc", "; -e page-faults needs no uprobes, and shows what touches new memory"};
// Each is an event for every thread and CPU, and the kernel takes tens of milliseconds to close
// one.
constexpr int kMaxUprobes = 256;
constexpr size_t kProcessesNamed = 5;
constexpr uint64_t kNoticeableCallsPerSecond = 1000;

// By the numbers of asm/perf_regs.h.
constexpr int kArguments[] = {arch::kNative.perf_number(arch::kNative.arguments[0]),
                              arch::kNative.perf_number(arch::kNative.arguments[1]),
                              arch::kNative.perf_number(arch::kNative.arguments[2])};
constexpr int kLinkRegister = arch::kNative.perf_number(arch::kNative.link);

perf_event_attr every_call(const perf_event_attr& sampled) {
  perf_event_attr attr = uprobes::every_hit(sampled);
  for (const int number : kArguments) attr.sample_regs_user |= arch::set_of(number);
  return attr;
}

std::vector<uprobes::Place> places_of(const wire::AllocRequest& request) {
  std::vector<uprobes::Place> places;
  for (const wire::AllocUprobe& uprobe : request.uprobes()) {
    places.push_back({uprobe.binary_id(), uprobe.file_offset()});
  }
  return places;
}

uint64_t register_of(const wire::Sample& sample, int number) {
  return perf::register_value(sample.registers(), sample.register_mask(), number);
}

size_t place_of(const wire::Sample& sample, int number) {
  return std::popcount(sample.register_mask() & ((uint64_t{1} << number) - 1)) * sizeof(uint64_t);
}

void set_register(wire::Sample& sample, int number, uint64_t value) {
  std::memcpy(sample.mutable_registers()->data() + place_of(sample, number), &value, sizeof value);
}

void remove_arguments(wire::Sample& sample) {
  for (const int number : kArguments) {
    sample.mutable_registers()->erase(place_of(sample, number), sizeof(uint64_t));
    sample.set_register_mask(sample.register_mask() & ~(uint64_t{1} << number));
  }
}

AllocCall read_call(size_t index, const wire::AllocUprobe& uprobe, const wire::Sample& sample) {
  AllocCall call{.uprobe = index,
                 .form = uprobe.form(),
                 .entry = register_of(sample, perf::kProgramCounter),
                 .code_bytes = uprobe.code_bytes(),
                 .stack_pointer = register_of(sample, perf::kStackPointer)};
  if (arch::kNative.has_link_register()) {
    call.return_address = register_of(sample, kLinkRegister);
  } else if (sample.stack().size() >= sizeof call.return_address) {
    std::memcpy(&call.return_address, sample.stack().data(), sizeof call.return_address);
  }
  read_arguments(call, register_of(sample, kArguments[0]), register_of(sample, kArguments[1]),
                 register_of(sample, kArguments[2]));
  return call;
}

// Recent x86 kernels add the caller to the callchain at a uprobe; the host adds it to every one.
void remove_added_caller(wire::Sample& sample, const AllocCall& call) {
  if (!arch::kNative.has_link_register() && sample.user_chain_size() > 1 &&
      sample.user_chain(1) == call.return_address) {
    sample.mutable_user_chain()->erase(sample.user_chain().begin() + 1);
  }
}

class AllocTracer : public perf::Tracer {
 public:
  explicit AllocTracer(const perf::TracerContext& context)
      : request_(context.request.alloc()),
        uprobes_(context, kCountingAllocations, every_call(context.plan.base),
                 places_of(request_)) {
    for (const uint64_t inode : uprobes_.inodes()) processes_.add_uprobe_file(inode);
    if (uprobes_.why_unconfined().empty()) return;
    context.plan.notices.push_back(
        {"alloc-probes-everyone",
         "every process that shares the allocator is slowed, because the uprobes cannot be "
         "confined to the target: " +
             uprobes_.why_unconfined()});
  }

  wire::Event describe() const override {
    wire::Event event;
    event.set_name("alloc");
    event.set_period(1);
    event.set_role(wire::Event::ROLE_ALLOC);
    return event;
  }

  std::vector<perf_event_attr> attrs() const override { return uprobes_.attrs(); }

  bool is_cpu_wide() const override { return uprobes_.is_cpu_wide(); }

  // Until the last uprobe is placed, some functions would be counted and others not.
  void on_opened(size_t /*attr*/, int /*event*/) override { placed_ns_ = os::now_ns(); }

  void start(std::span<const target::ProcessSnapshot> processes,
             perf::TracerOutput& output) override {
    start_ns_ = os::now_ns();
    for (const target::ProcessSnapshot& process : processes) processes_.add(process);
    for (const std::string& caveat : request_.caveats()) {
      output.writer().add_notice({"alloc-not-probed", caveat});
    }
  }

  void on_sample(size_t attr, wire::Sample& sample, uint64_t time_ns,
                 perf::TracerOutput& output) override {
    AllocProcesses::Process* process = processes_.find(sample.pid());
    if (process == nullptr) bystander_calls_ += sample.pid() != own_pid_;
    if (process == nullptr || sample.registers().empty()) return;

    const AllocCall call = read_call(attr, request_.uprobes(static_cast<int>(attr)), sample);
    process->entries.insert(call.entry);
    if (!process->threads[sample.tid()].begins_request(call, sample.stack())) return;
    if (call.bytes == 0 || time_ns < placed_ns_) return;
    ++requests_;
    sample.set_alloc_bytes(thinner_.weigh(call.bytes, time_ns));
    if (sample.alloc_bytes() == 0) return;
    ++kept_requests_;
    remove_arguments(sample);
    remove_added_caller(sample, call);
    output.write_sample(sample);
  }

  // A thread that is stepping over a uprobe is at an address that no unwind table describes, so it
  // is moved back to the function's first instruction.
  void amend(wire::Sample& sample) override {
    AllocProcesses::Process* process = processes_.find(sample.pid());
    if (process == nullptr || sample.registers().empty()) return;
    const auto thread = process->threads.find(sample.tid());
    const AllocCall* call = thread == process->threads.end() ? nullptr : thread->second.latest();
    if (call == nullptr) return;
    const uint64_t pc = register_of(sample, perf::kProgramCounter);
    const uint64_t breakpoint = pc - arch::kNative.breakpoint_advances_bytes;
    const uint64_t pushed_bytes = call->stack_pointer - register_of(sample, perf::kStackPointer);
    if (pc - process->slots_start < process->slots_length) {
      if (pushed_bytes > sample.stack().size() && sample.outer_stack().empty()) return;
      sample.mutable_stack()->erase(0, pushed_bytes);
      set_register(sample, perf::kStackPointer, call->stack_pointer);
      set_register(sample, perf::kProgramCounter, call->entry);
    } else if (sample.in_kernel() && process->entries.contains(breakpoint)) {
      const bool is_past_a_push = pc == call->entry + 1 && pushed_bytes == sizeof(uint64_t);
      if (!is_past_a_push) set_register(sample, perf::kProgramCounter, breakpoint);
    }
  }

  void on_record(const perf::RingRecord& record, perf::TracerOutput& /*output*/) override {
    processes_.follow(record);
    uprobes_.follow(record);
  }

  void finish(uint64_t time_ns, perf::TracerOutput& output) override {
    output::RecordWriter& writer = output.writer();
    if (kept_requests_ != requests_) {
      writer.add_notice({"alloc-thinned",
                         "allocations came too fast to send each one, so the bytes are estimates, "
                         "from " +
                             std::to_string(kept_requests_) + " of the " +
                             std::to_string(requests_) + " requests, sampled by size"});
    }
    if (bystander_calls_ >
        kNoticeableCallsPerSecond * (1 + (time_ns - start_ns_) / base::kNsPerSecond)) {
      writer.add_notice({"alloc-slowed-others",
                         "other processes share the traced allocator, and " +
                             std::to_string(bystander_calls_) +
                             " of their calls were slowed too; they are not in the profile"});
    }
    if (uprobes_.came_late_to_a_child()) {
      writer.add_notice({"alloc-child-unprobed",
                         "a child process's totals may be low: before Linux 6.12, one can lose its "
                         "uprobes for its first quarter second when a thread or a relative exits; "
                         "make it the target itself, or use -a"});
    }
    report_untraced(writer);
  }

 private:
  void report_untraced(output::RecordWriter& writer) const {
    std::string names;
    size_t count = 0;
    for (const std::string& name : processes_.untraced()) {
      if (count <= kProcessesNamed) {
        names.append(count == 0 ? "" : ", ").append(count == kProcessesNamed ? "others" : name);
      }
      ++count;
    }
    if (count == 0) return;
    writer.add_notice({"alloc-unprobed-process",
                       "no allocator was traced in " + names +
                           ", so nothing allocated there is counted; give a static program's "
                           "symbols with -s, or, if it starts later, make it the target"});
  }

  const wire::AllocRequest& request_;
  uprobes::UprobeSet uprobes_;
  AllocProcesses processes_;
  AllocThinner thinner_;
  uint32_t own_pid_ = ::getpid();
  uint64_t placed_ns_ = 0;
  uint64_t start_ns_ = 0;
  uint64_t requests_ = 0;
  uint64_t kept_requests_ = 0;
  uint64_t bystander_calls_ = 0;
};

}  // namespace

void require_allocation_tracing(perf::PerfKernel& kernel) {
  uprobes::require_uprobes(kernel, kCountingAllocations);
}

std::unique_ptr<perf::Tracer> make_alloc_tracer(const perf::TracerContext& context) {
  const wire::AllocRequest& request = context.request.alloc();
  const perf_event_attr& sampled = context.plan.base;
  require_allocation_tracing(context.kernel);
  if (request.uprobes().empty()) {
    throw base::Error(
        std::string("--alloc places its uprobes with the workstation's symbols, so use "
                    "`flamehost connect BOARD --alloc`") +
        kCountingAllocations.offer);
  }
  if (request.uprobes_size() > kMaxUprobes) {
    throw base::Error(
        "there are " + std::to_string(request.uprobes_size()) +
        " allocation functions to trace, which is too many; choose a process with -p");
  }
  if (sampled.sample_regs_user == 0) {
    throw base::Error(std::string("--alloc needs registers, which this kernel cannot sample") +
                      kCountingAllocations.offer);
  }
  return std::make_unique<AllocTracer>(context);
}

}  // namespace flame::agent::alloc
