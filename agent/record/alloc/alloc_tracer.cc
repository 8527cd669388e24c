#include "agent/record/alloc/alloc_tracer.h"

#include <unistd.h>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/perf/registers.h"
#include "agent/record/alloc/alloc_processes.h"
#include "agent/record/alloc/traced_heaps.h"
#include "agent/record/heap/heap_stacks.h"
#include "agent/record/uprobes/uprobe_set.h"
#include "common/base/error.h"

namespace flame::agent::alloc {
namespace {

// Each is an event for every thread and CPU, and the kernel takes tens of milliseconds to close
// one.
constexpr int kMaxUprobes = 256;
// How far up the stack the result of posix_memalign is looked for.
constexpr uint32_t kResultStackBytes = 2048;
constexpr uint64_t kNoticeableCallsPerSecond = 1000;

// By the numbers of asm/perf_regs.h.
constexpr int kArguments[] = {arch::kNative.perf_number(arch::kNative.arguments[0]),
                              arch::kNative.perf_number(arch::kNative.arguments[1]),
                              arch::kNative.perf_number(arch::kNative.arguments[2])};
constexpr int kLinkRegister = arch::kNative.perf_number(arch::kNative.link);
// DWARF's first register is x86's rax. Elsewhere a result takes the place of the first argument.
constexpr int kResult =
    arch::kNative.has_link_register() ? kArguments[0] : arch::kNative.perf_number(0);

perf_event_attr every_call(const perf_event_attr& sampled) {
  perf_event_attr attr = uprobes::every_hit(sampled);
  for (const int number : kArguments) attr.sample_regs_user |= arch::set_of(number);
  return attr;
}

// A free or a return needs no stack, and so takes a hundredth of the room in a ring.
perf_event_attr every_free_or_return(const perf_event_attr& sampled, bool needs_stack) {
  perf_event_attr attr = uprobes::every_hit(sampled);
  attr.sample_type = perf::kCommonSampleFields | PERF_SAMPLE_REGS_USER;
  attr.sample_regs_user = 0;
  for (const int number :
       {perf::kStackPointer, perf::kProgramCounter, kResult, kArguments[0], kArguments[1]}) {
    attr.sample_regs_user |= arch::set_of(number);
  }
  attr.sample_stack_user = needs_stack ? kResultStackBytes : 0;
  if (needs_stack) attr.sample_type |= PERF_SAMPLE_STACK_USER;
  return attr;
}

std::vector<uprobes::Place> places_of(const wire::AllocRequest& request,
                                      const perf_event_attr& sampled) {
  std::vector<uprobes::Place> places;
  for (const wire::AllocUprobe& uprobe : request.uprobes()) {
    places.push_back({uprobe.binary_id(), uprobe.file_offset()});
    if (!uprobe.is_return() && uprobe.form() != wire::AllocUprobe::FORM_FREE) continue;
    places.back().hit =
        every_free_or_return(sampled, uprobe.form() == wire::AllocUprobe::FORM_POSIX_MEMALIGN);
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
                 places_of(request_, context.plan.base)),
        is_whole_system_(context.scope == perf::kEveryThread) {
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
    event.set_role(wire::Event::ROLE_HEAP);
    return event;
  }

  std::vector<perf_event_attr> attrs() const override { return uprobes_.attrs(); }

  bool is_cpu_wide() const override { return uprobes_.is_cpu_wide(); }
  // A block may be freed on any CPU.
  bool needs_every_cpu() const override { return true; }

  // Until the last uprobe is placed, some functions would be counted and others not.
  void on_opened(size_t /*attr*/, int /*event*/) override { placed_ns_ = os::now_ns(); }

  void start(std::span<const target::ProcessSnapshot> processes,
             perf::TracerOutput& output) override {
    start_ns_ = os::now_ns();
    heaps_.start(output.writer());
    for (const target::ProcessSnapshot& process : processes) {
      processes_.add(process);
      // A target that never calls an allocator may still grow.
      if (!is_whole_system_) heaps_.of(process.pid);
    }
    for (const std::string& caveat : request_.caveats()) {
      output.writer().add_notice({"alloc-not-probed", caveat});
    }
  }

  void on_sample(size_t attr, wire::Sample& sample, uint64_t time_ns,
                 perf::TracerOutput& output) override {
    AllocProcesses::Process* process = processes_.find(sample.pid());
    if (process == nullptr) bystander_calls_ += sample.pid() != own_pid_;
    if (process == nullptr || sample.registers().empty()) return;

    AllocProcesses::Thread& thread = process->threads[sample.tid()];
    thread.program_counter = register_of(sample, perf::kProgramCounter);
    thread.stack_pointer = register_of(sample, perf::kStackPointer);
    process->breakpoints.insert(thread.program_counter);
    if (time_ns < placed_ns_) return;

    const uint32_t pid = sample.pid();
    heap::ProcessHeap& heap = heaps_.of(pid);
    const wire::AllocUprobe& uprobe = request_.uprobes(static_cast<int>(attr));
    if (uprobe.is_return()) {
      on_return(uprobe, sample, thread, heap);
    } else if (uprobe.form() == wire::AllocUprobe::FORM_FREE) {
      heap.free(register_of(sample, kArguments[0]));
    } else {
      on_call(read_call(attr, uprobe, sample), sample, time_ns, thread, heap, output);
    }
    if (heap.is_due(time_ns)) heaps_.write(pid, time_ns, output.writer());
  }

  // A thread that is stepping over a uprobe is at an address that no unwind table describes, so it
  // is moved back to the instruction that the uprobe displaced.
  void amend(wire::Sample& sample) override {
    AllocProcesses::Process* process = processes_.find(sample.pid());
    if (process == nullptr || sample.registers().empty()) return;
    const auto found = process->threads.find(sample.tid());
    if (found == process->threads.end() || found->second.program_counter == 0) return;
    const AllocProcesses::Thread& thread = found->second;
    const uint64_t pc = register_of(sample, perf::kProgramCounter);
    const uint64_t breakpoint = pc - arch::kNative.breakpoint_advances_bytes;
    const uint64_t pushed_bytes = thread.stack_pointer - register_of(sample, perf::kStackPointer);
    if (pc - process->slots_start < process->slots_length) {
      if (pushed_bytes > sample.stack().size() && sample.outer_stack().empty()) return;
      sample.mutable_stack()->erase(0, pushed_bytes);
      set_register(sample, perf::kStackPointer, thread.stack_pointer);
      set_register(sample, perf::kProgramCounter, thread.program_counter);
    } else if (sample.in_kernel() && process->breakpoints.contains(breakpoint)) {
      const bool is_past_a_push =
          pc == thread.program_counter + 1 && pushed_bytes == sizeof(uint64_t);
      if (!is_past_a_push) set_register(sample, perf::kProgramCounter, breakpoint);
    }
  }

  void on_record(const perf::RingRecord& record, perf::TracerOutput& output) override {
    processes_.follow(record);
    uprobes_.follow(record);
    if (record.type == PERF_RECORD_LOST) {
      on_loss(perf::parse_lost_count(record));
    } else if (record.type == PERF_RECORD_MMAP2) {
      stacks_.forget(perf::parse_mmap2(record).pid);
    } else if (record.type == PERF_RECORD_COMM) {
      const wire::ThreadName comm = perf::parse_comm(record);
      if (comm.exec()) end_heap(comm.pid(), wire::HeapChanges::ENDING_EXEC, record, output);
    } else if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) {
      // A child starts with no blocks of its own. If its pid had a heap, an exit was lost.
      const wire::Fork task = perf::parse_fork(record);
      const bool is_over = record.type == PERF_RECORD_FORK ? task.pid() == task.tid()
                                                           : processes_.find(task.pid()) == nullptr;
      if (is_over) end_heap(task.pid(), wire::HeapChanges::ENDING_EXIT, record, output);
    }
  }

  void on_hidden_loss(uint64_t /*time_ns*/) override { heaps_.lose_frees(1); }

  void tick(uint64_t time_ns, perf::TracerOutput& output) override {
    heaps_.write_those_due(time_ns, output.writer());
  }

  void finish(uint64_t time_ns, perf::TracerOutput& output) override {
    output::RecordWriter& writer = output.writer();
    heaps_.finish(time_ns, writer);
    if (kept_requests_ != requests_) {
      writer.add_notice({"alloc-thinned",
                         "allocations came from too many stacks to send each one, so the bytes are "
                         "estimates, from " +
                             std::to_string(kept_requests_) + " of the " +
                             std::to_string(requests_) + " requests, sampled by size"});
    }
    if (unfollowed_requests_ != 0) {
      writer.add_notice({"alloc-not-followed",
                         "the blocks of " + std::to_string(unfollowed_requests_) + " of the " +
                             std::to_string(kept_requests_) +
                             " recorded requests could not be followed, so they are missing from "
                             "the heap and the leaks"});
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
  void on_call(const AllocCall& call, wire::Sample& sample, uint64_t time_ns,
               AllocProcesses::Thread& thread, heap::ProcessHeap& heap,
               perf::TracerOutput& output) {
    const uint64_t first_argument = register_of(sample, kArguments[0]);
    // By the time that realloc returns, another thread may have been given the old address.
    if (call.resizes) heap.free(first_argument);
    if (!thread.nesting.begins_request(call, sample.stack())) return;
    OpenRequests::Request request{.stack_pointer = call.stack_pointer};
    if (call.form == wire::AllocUprobe::FORM_POSIX_MEMALIGN)
      request.result_address = first_argument;
    if (call.bytes != 0) request.sampled = take_sample(call, sample, time_ns, output);
    if (request_.uprobes(static_cast<int>(call.uprobe)).is_followed()) {
      thread.requests.begin(request, ender_for(heap));
    } else {
      ender_for(heap)(request, std::nullopt);
    }
  }

  // A stack that has been written costs nothing more, so all its requests count. That leaves the
  // sums without bias, since each chance is settled before its draw.
  std::optional<heap::Allocation> take_sample(const AllocCall& call, wire::Sample& sample,
                                              uint64_t time_ns, perf::TracerOutput& output) {
    ++requests_;
    remove_arguments(sample);
    remove_added_caller(sample, call);
    heap::Allocation allocation{
        .tid = sample.tid(),
        .stack = stacks_.find(sample, sample.stack(), output),
        .time_ns = time_ns,
        .bytes = call.bytes,
        .site = static_cast<uint8_t>(call.return_address >> 1 ^ call.return_address >> 9)};
    if (allocation.stack == 0) {
      const uint64_t weight = thinner_.weigh(call.bytes, time_ns);
      if (weight == 0) return std::nullopt;
      allocation.probability = static_cast<double>(call.bytes) / static_cast<double>(weight);
      allocation.stack = stacks_.number_of(sample, sample.stack(), output);
    }
    ++kept_requests_;
    return allocation;
  }

  void on_return(const wire::AllocUprobe& uprobe, const wire::Sample& sample,
                 AllocProcesses::Thread& thread, heap::ProcessHeap& heap) {
    const bool is_jump = uprobe.form() == wire::AllocUprobe::FORM_FREE;
    if (is_jump && register_of(sample, kArguments[1]) != 0) return;  // Not to memset, then.
    std::string_view stack = sample.stack();
    stack.remove_prefix(std::min<size_t>(stack.size(), uprobe.popped_bytes()));
    const OpenRequests::Return hit{thread.stack_pointer + uprobe.popped_bytes(),
                                   register_of(sample, is_jump ? kArguments[0] : kResult), stack};
    if (thread.requests.on_return(hit, ender_for(heap))) thread.nesting.on_request_returned();
  }

  OpenRequests::OnEnd ender_for(heap::ProcessHeap& heap) {
    return [this, &heap](const OpenRequests::Request& request, std::optional<uint64_t> block) {
      if (block == 0) return;
      if (!request.sampled) {
        if (block) heap.free(*block);  // In case its free was lost.
      } else if (block) {
        heap.add_live(*request.sampled, *block);
        if (heap.is_full()) heap.thin();
      } else {
        ++unfollowed_requests_;
        heap.add_freed(*request.sampled);
      }
    };
  }

  // A lost return and a lost call would give one request the block of another.
  void on_loss(uint64_t records) {
    heaps_.lose_frees(records);
    processes_.forget_requests();
  }

  void end_heap(uint32_t pid, wire::HeapChanges::Ending ending, const perf::RingRecord& record,
                perf::TracerOutput& output) {
    heaps_.end(pid, ending, record.time_ns, output.writer());
    stacks_.forget(pid);
  }

  void report_untraced(output::RecordWriter& writer) const {
    const std::string names = some_names(processes_.untraced());
    if (names.empty()) return;
    writer.add_notice({"alloc-unprobed-process",
                       "no allocator was traced in " + names +
                           ", so nothing allocated there is counted; give a static program's "
                           "symbols with -s, or, if it starts later, make it the target"});
  }

  const wire::AllocRequest& request_;
  uprobes::UprobeSet uprobes_;
  bool is_whole_system_;
  AllocProcesses processes_;
  TracedHeaps heaps_;
  heap::HeapStacks stacks_;
  AllocThinner thinner_;
  uint32_t own_pid_ = ::getpid();
  uint64_t placed_ns_ = 0;
  uint64_t start_ns_ = 0;
  uint64_t requests_ = 0;
  uint64_t kept_requests_ = 0;
  uint64_t unfollowed_requests_ = 0;
  uint64_t bystander_calls_ = 0;
};

}  // namespace

void require_allocation_tracing(perf::PerfKernel& kernel, const uprobes::Purpose& purpose) {
  uprobes::require_uprobes(kernel, purpose);
  uprobes::require_uprobes_on_returns(purpose);
}

std::unique_ptr<perf::Tracer> make_alloc_tracer(const perf::TracerContext& context) {
  const wire::AllocRequest& request = context.request.alloc();
  const perf_event_attr& sampled = context.plan.base;
  require_allocation_tracing(context.kernel, kCountingAllocations);
  if (request.uprobes_size() > kMaxUprobes) {
    throw base::Error(
        "there are " + std::to_string(request.uprobes_size()) +
        " places to trace in the allocators, which is too many; choose a process with -p");
  }
  if (sampled.sample_regs_user == 0) {
    throw base::Error(std::string("--alloc needs registers, which this kernel cannot sample") +
                      kCountingAllocations.offer);
  }
  return std::make_unique<AllocTracer>(context);
}

}  // namespace flame::agent::alloc
