#include "agent/record/alloc/alloc_tracer.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/os/system.h"
#include "agent/perf/registers.h"
#include "agent/record/alloc/alloc_processes.h"
#include "agent/record/alloc/uprobe_anchors.h"
#include "agent/record/alloc/uprobe_group.h"
#include "agent/record/alloc/uprobes.h"
#include "common/base/error.h"

namespace flame::agent::alloc {
namespace {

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
  perf_event_attr attr{};
  attr.sample_period = 1;
  attr.sample_type = sampled.sample_type & ~uint64_t{PERF_SAMPLE_PERIOD};
  attr.sample_id_all = 1;
  attr.use_clockid = sampled.use_clockid;
  attr.clockid = sampled.clockid;
  attr.read_format = sampled.read_format;
  attr.sample_regs_user = sampled.sample_regs_user;
  for (const int number : kArguments) attr.sample_regs_user |= arch::set_of(number);
  attr.sample_stack_user = sampled.sample_stack_user;
  attr.exclude_callchain_kernel = 1;
  attr.exclude_callchain_user = sampled.exclude_callchain_user;
  return attr;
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
  explicit AllocTracer(const perf::TracerContext& context) : request_(context.request.alloc()) {
    for (const wire::AllocUprobe& uprobe : request_.uprobes()) {
      UprobeFile& file = files_[uprobe.binary_id()];
      if (!file.fd) open(file, uprobe.binary_id(), context.catalog);
      attrs_.push_back(
          as_uprobe(every_call(context.plan.base), file.path.c_str(), uprobe.file_offset()));
    }
    if (context.scope == perf::kEveryThread) return;
    try {
      confine_to_target(context);
    } catch (const base::Error& error) {
      group_.reset();
      context.plan.notices.push_back(
          {"alloc-probes-everyone",
           std::string("every process that shares the allocator is slowed, because the uprobes "
                       "cannot be confined to the target: ") +
               error.what()});
    }
  }

  wire::Event describe() const override {
    wire::Event event;
    event.set_name("alloc");
    event.set_period(1);
    event.set_role(wire::Event::ROLE_ALLOC);
    return event;
  }

  std::vector<perf_event_attr> attrs() const override { return attrs_; }

  bool is_cpu_wide() const override { return !group_; }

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
    if (anchors_) anchors_->follow(record, attrs_);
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
    if (anchors_ && anchors_->came_late()) {
      writer.add_notice({"alloc-child-unprobed",
                         "a child process's totals may be low: before Linux 6.12, one can lose its "
                         "uprobes for its first quarter second when a thread or a relative exits; "
                         "make it the target itself, or use -a"});
    }
    report_untraced(writer);
  }

 private:
  // Named by descriptor, which reaches a file that is deleted or in a container.
  struct UprobeFile {
    base::UniqueFd fd;
    std::string path;
  };

  void open(UprobeFile& file, uint32_t binary_id, symbols::BinaryCatalog& catalog) {
    file.fd = catalog.open(binary_id);
    file.path = "/proc/self/fd/" + std::to_string(file.fd.get());
    struct stat status {};
    if (::fstat(file.fd.get(), &status) == 0) processes_.add_uprobe_file(status.st_ino);
  }

  void confine_to_target(const perf::TracerContext& context) {
    group_.emplace();
    std::vector<perf_event_attr> attrs;
    for (const wire::AllocUprobe& uprobe : request_.uprobes()) {
      perf_event_attr& attr = attrs.emplace_back(every_call(context.plan.base));
      attr.size = sizeof attr;
      attr.type = PERF_TYPE_TRACEPOINT;
      attr.config = group_->define(files_[uprobe.binary_id()].path, uprobe.file_offset());
    }
    attrs_ = std::move(attrs);
    const auto stopper = event_that_prevents_context_swap(context.plan.base, context.kernel,
                                                          context.plan.cpus.front());
    if (stopper) {
      attrs_.push_back(*stopper);
    } else {
      anchors_.emplace();
    }
  }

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
  std::map<uint32_t, UprobeFile> files_;
  std::optional<UprobeGroup> group_;
  std::optional<UprobeAnchors> anchors_;  // After the group, so that they are closed first.
  std::vector<perf_event_attr> attrs_;    // The uprobes', then perhaps one that never samples.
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

std::unique_ptr<perf::Tracer> make_alloc_tracer(const perf::TracerContext& context) {
  const wire::AllocRequest& request = context.request.alloc();
  const perf_event_attr& sampled = context.plan.base;
  require_uprobes(context.kernel);
  if (request.uprobes().empty()) {
    throw base::Error(
        std::string("--alloc places its uprobes with the workstation's symbols, so use "
                    "`flamehost connect BOARD --alloc`") +
        kPageFaultsOffer);
  }
  if (request.uprobes_size() > kMaxUprobes) {
    throw base::Error(
        "there are " + std::to_string(request.uprobes_size()) +
        " allocation functions to trace, which is too many; choose a process with -p");
  }
  if (sampled.sample_regs_user == 0) {
    throw base::Error(std::string("--alloc needs registers, which this kernel cannot sample") +
                      kPageFaultsOffer);
  }
  return std::make_unique<AllocTracer>(context);
}

}  // namespace flame::agent::alloc
