#include "agent/record/perf_record_converter.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "agent/os/gone_processes.h"
#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/perf/registers.h"
#include "common/arch/arch.h"
#include "common/base/error.h"
#include "common/wire/heap_library.h"
#include "common/wire/sample_encoder.h"

namespace flame::agent::record {
namespace {

constexpr size_t kContentChunkBytes = 128 << 10;

// The kernel copies on past a thread's stack into whatever follows. Where a sample of the agent's
// own work takes longer than a period to encode, the agent would never catch up. glibc keeps a
// thread's descriptor just above its stack.
std::string_view within_own_stack(const wire::Sample& sample, std::string_view stack) {
  static const auto own_pid = static_cast<uint32_t>(::getpid());
  if (sample.pid() != own_pid) return stack;
  const uint64_t sp =
      perf::register_value(sample.registers(), sample.register_mask(), perf::kStackPointer);
  return stack.substr(0, std::min<uint64_t>(stack.size(), uint64_t{::pthread_self()} - sp));
}

wire::KeptWords words_kept_in(const wire::Sample& sample, const stacks::StackScrubber& scrubber) {
  wire::KeptWords kept = scrubber.kept();
  if (sample.outer_stack().empty()) return kept;
  const wire::StackPiece& top = *sample.outer_stack().rbegin();
  kept.outer_start = sample.outer_stack().begin()->address();
  kept.outer_bytes = top.address() + top.data().size() + 1 - kept.outer_start;
  return kept;
}

bool say_not_embedded(const std::string& why, wire::Record& out) {
  out.mutable_notice()->set_code("binary-not-embedded");
  out.mutable_notice()->set_text(why + "; give the host a copy with -s");
  return false;
}

// Fills `out` with a piece of a binary, or with why there is none. Returns whether more follow.
bool read_content(symbols::BinaryCatalog& catalog, uint32_t id, uint64_t offset,
                  wire::Record& out) {
  try {
    symbols::BinaryCatalog::Chunk chunk = catalog.read(id, offset, kContentChunkBytes);
    out.mutable_binary_content()->set_binary_id(id);
    out.mutable_binary_content()->set_offset(offset);
    out.mutable_binary_content()->set_data(std::move(chunk.data));
    return !chunk.last;
  } catch (const base::Error& error) {
    return say_not_embedded(error.what(), out);
  }
}

}  // namespace

PerfRecordConverter::PerfRecordConverter(const SourcesById& sources, symbols::KernelSymbols symbols,
                                         symbols::BinaryCatalog& catalog,
                                         output::RecordWriter& writer)
    : sources_(sources),
      catalog_(catalog),
      writer_(writer),
      kernel_(std::move(symbols), writer),
      jit_(writer) {}

void PerfRecordConverter::unwind_on_board(const wire::Header& header) {
  unwinder_ = std::make_unique<unwind::BoardUnwinder>(
      header, [this](uint32_t id, uint64_t offset, size_t bytes) {
        return catalog_.read(id, offset, bytes).data;
      });
}

void PerfRecordConverter::write_change(wire::Record& record) {
  if (unwinder_) unwinder_->observe(record, time_ns_);
  remapped_.observe(record, time_ns_);
  writer_.add(record);
}

void PerfRecordConverter::describe_process(const target::ProcessSnapshot& process) {
  for (const auto& [tid, name] : process.thread_names) name_thread(process.pid, tid, name);
  for (const target::CodeMapping& mapping : process.mappings) on_mapping(mapping, /*is_new=*/false);
  write_copies(remapped_.find_in_running(process));
}

void PerfRecordConverter::describe_family(const ProcessFamily& family) {
  for (const target::CodeMapping& mapping : family.mappings) on_mapping(mapping, /*is_new=*/false);
  wire::Fork fork;
  fork.set_parent_pid(family.pids.front());
  fork.set_parent_tid(family.pids.front());
  for (const pid_t pid : std::span(family.pids).subspan(1)) {
    fork.set_pid(pid);
    fork.set_tid(pid);
    write_fork(fork);
  }
}

void PerfRecordConverter::name_thread(pid_t pid, pid_t tid, std::string_view name) {
  wire::Record out;
  out.mutable_thread_name()->set_pid(pid);
  out.mutable_thread_name()->set_tid(tid);
  out.mutable_thread_name()->set_name(std::string(name));
  writer_.add(out);
}

void PerfRecordConverter::translate(const perf::RingRecord& record) {
  writer_.set_time(time_ns_ = record.time_ns);
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      return on_sample(record);
    case PERF_RECORD_MMAP2:
      return on_mapping(perf::parse_mmap2(record), /*is_new=*/true);
    case PERF_RECORD_COMM:
      return on_comm(record);
    case PERF_RECORD_FORK:
      return on_fork(record);
    case PERF_RECORD_EXIT:
      return on_exit(record);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:  // By the hardware, with :p.
      return writer_.add_ring_loss(perf::parse_lost_count(record));
    case PERF_RECORD_THROTTLE:
      ++throttles_;
      return;
    default:
      return;
  }
}

void PerfRecordConverter::on_sample(const perf::RingRecord& record) {
  const uint64_t event_id = perf::parse_sample_id(record);
  const auto found = sources_.find(event_id);
  if (found == sources_.end()) return writer_.add_ring_loss(1);
  const perf::EventSource& source = *found->second;
  if (source.watches_board) {
    Output output(*this, source.event);
    return source.tracer->on_board_sample(source.tracer_attr, record, output);
  }
  const std::string_view stack = perf::parse_sample_but_stack(record, source.attr, parsed_);
  stack_in_ring_ = within_own_stack(parsed_, stack);
  handle_sample(record, source, event_id);
  stack_in_ring_ = {};
}

void PerfRecordConverter::copy_stack_from_ring() {
  if (!stack_in_ring_.empty()) parsed_.mutable_stack()->assign(std::exchange(stack_in_ring_, {}));
}

void PerfRecordConverter::while_busy(std::function<void()> meanwhile) {
  meanwhile_ = [this, meanwhile = std::move(meanwhile)] {
    copy_stack_from_ring();  // The kernel is about to get its room back.
    meanwhile();
  };
}

void PerfRecordConverter::handle_sample(const perf::RingRecord& record,
                                        const perf::EventSource& source, uint64_t event_id) {
  if (is_outside_namespace(parsed_)) return;
  if (is_duplicate(parsed_, source, event_id)) return;
  if (!amenders_.empty() || source.tracer != nullptr) copy_stack_from_ring();
  for (perf::Tracer* tracer : amenders_) {
    if (tracer != source.tracer) tracer->amend(parsed_);
  }
  if (source.tracer != nullptr) {
    Output output(*this, source.event);
    return source.tracer->on_sample(source.tracer_attr, parsed_, record.time_ns, output);
  }
  // A fault or a tracepoint happened, even if in the idle task.
  const bool was_idle = is_idle(parsed_) && !source.spec().is_discrete();
  if (admits_(source, record, parsed_, was_idle)) write_sample(source.event, parsed_);
}

void PerfRecordConverter::write_sample(uint32_t event, wire::Sample& sample) {
  if (writer_.drop_sample()) return;
  sample.set_event(event);
  vector_lengths_.fill_in(sample);
  write_copies(remapped_.find_before_sample(sample.pid(), time_ns_));
  kernel_.announce(sample, time_ns_, meanwhile_);
  if (unwinder_ || jit_.may_have_names(sample.pid())) copy_stack_from_ring();
  // First, so that no name tells where a register or a word of the stack pointed.
  if (const auto cut_at = unwinder_ ? unwinder_->unwind(sample, writer_.chunk()) : std::nullopt) {
    wire::Sample outermost;
    outermost.set_pid(sample.pid());
    outermost.add_user_chain(*cut_at);
    jit_.announce(outermost, time_ns_);
  }
  jit_.announce(sample, time_ns_);
  embed_binaries_of(sample.pid());
  if (!sample.is_32_bit()) return scrub_and_write<uint64_t>(sample);
  if (!arch::kNative.is_32_bit() && !arch::kNative.has_compat()) {  // The host cannot unwind it.
    stack_in_ring_ = {};
    sample.clear_stack();
    sample.clear_outer_stack();
  }
  scrub_and_write<uint32_t>(sample);
}

template <typename Word>
void PerfRecordConverter::scrub_and_write(wire::Sample& sample) {
  const uint64_t sp =
      perf::register_value(sample.registers(), sample.register_mask(), perf::kStackPointer);
  const uint64_t pc =
      perf::register_value(sample.registers(), sample.register_mask(), perf::kProgramCounter);
  // The host checks the kernel's walk against the frame pointer, whatever that holds.
  if (sample.user_chain().empty() && !sample.registers().empty())
    scrubber_.scrub_registers<Word>(*sample.mutable_registers(), sp, pc);
  const wire::RawSample raw{sample, sp, stack_in_ring_.empty() ? sample.stack() : stack_in_ring_,
                            words_kept_in(sample, scrubber_)};
  if (raw.can_be_coded()) return writer_.add(raw);

  copy_stack_from_ring();
  stacks::scrub<Word>(*sample.mutable_stack(), sp, raw.kept);
  for (wire::StackPiece& piece : *sample.mutable_outer_stack()) {
    stacks::scrub<Word>(*piece.mutable_data(), piece.address(), raw.kept);
  }
  // Swapped, not copied, because a stack is large.
  sample_record_.mutable_sample()->Swap(&sample);
  writer_.add(sample_record_);
  sample_record_.mutable_sample()->Swap(&sample);
}

// The kernel gives pid 0 to every task outside the agent's pid namespace, as to the idle task.
bool PerfRecordConverter::is_outside_namespace(const wire::Sample& sample) {
  if (sample.pid() != 0 || sample.registers().empty()) return false;
  if (std::exchange(said_outside_namespace_, true)) return true;
  writer_.add_notice({"outside-container",
                      "processes outside the agent's container ran too, and are left out; run "
                      "flameagent on the board itself to see them"});
  return true;
}

// Interrupts that land on an idle CPU run as the idle task, and are real work.
bool PerfRecordConverter::is_idle(const wire::Sample& sample) const {
  if (sample.pid() != 0) return false;
  const symbols::KernelSymbols& symbols = kernel_.symbols();
  // Some kernels give no callers, and then only the sampled function can tell.
  if (sample.kernel_chain_size() == 1 && symbols.size() != 0) {
    return symbols.is_of_idle_loop(sample.kernel_chain(0));
  }
  return std::ranges::none_of(sample.kernel_chain(), [&](uint64_t address) {
    return symbols.runs_interrupt_handlers(address);
  });
}

bool PerfRecordConverter::is_duplicate(const wire::Sample& sample, const perf::EventSource& source,
                                       uint64_t event_id) {
  return drops_duplicates_ && !source.is_on_demand && !source.is_cpu_wide &&
         kept_ids_[sample.tid()].try_emplace({sample.cpu(), &source}, event_id).first->second !=
             event_id;
}

void PerfRecordConverter::on_mapping(const target::CodeMapping& mapping, bool is_new) {
  if (mapping.pid == 0) return;
  // Nothing returns into that page. It can be the very last, where it would make every small number
  // pass for an address of code.
  if (mapping.path != "[uprobes]") scrubber_.add_code(mapping.pid, mapping.start, mapping.length);
  jit_.on_mapping(mapping);
  wire::Mapping message;
  message.set_pid(mapping.pid);
  message.set_start(mapping.start);
  message.set_length(mapping.length);
  const uint32_t id = catalog_.identify(mapping, meanwhile_);
  if (id != 0) {
    message.set_binary_id(id);
    // A kernel may give the vDSO's address as its offset.
    if (mapping.path != symbols::kVdsoName) message.set_file_offset(mapping.file_offset);
  } else {
    message.set_name(mapping.path.starts_with('[') ? mapping.path : "[anon]");
  }
  RemappedText::Copies copies =
      is_new ? remapped_.find_in_new(mapping, id) : RemappedText::Copies();
  write_mapping(std::move(message));
  write_copies(std::move(copies));
}

void PerfRecordConverter::write_mapping(wire::Mapping mapping) {
  if (const uint32_t id = mapping.binary_id()) {
    announce_binary(id);
    if (embeds_binaries_ && !embedded_binaries_.contains(id))
      unembedded_by_pid_[mapping.pid()].insert(id);
  }
  wire::Record out;
  *out.mutable_mapping() = std::move(mapping);
  write_change(out);
}

void PerfRecordConverter::write_copies(RemappedText::Copies copies) {
  for (wire::Mapping& copy : copies) write_mapping(std::move(copy));
  if (!remapped_.was_refused() || std::exchange(said_memory_refused_, true)) return;
  writer_.add_notice(
      {"remapped-code-unread",
       "a process has anonymous code in the place of a file's, and the agent may not "
       "read it to see whether it is a copy; run flameagent as root"});
}

void PerfRecordConverter::on_comm(const perf::RingRecord& record) {
  wire::Record out;
  *out.mutable_thread_name() = perf::parse_comm(record);
  if (out.thread_name().pid() == 0) return;
  if (out.thread_name().exec()) {
    scrubber_.on_exec(out.thread_name().pid());
    jit_.on_exec(out.thread_name().pid());
    unembedded_by_pid_.erase(out.thread_name().pid());
    kept_ids_.erase(out.thread_name().tid());
    vector_lengths_.forget(out.thread_name().tid());
  }
  write_change(out);
}

void PerfRecordConverter::on_fork(const perf::RingRecord& record) {
  const wire::Fork fork = perf::parse_fork(record);
  if (fork.pid() == 0) return;
  catalog_.on_fork(static_cast<pid_t>(fork.parent_pid()), static_cast<pid_t>(fork.pid()));
  write_fork(fork);
}

void PerfRecordConverter::write_fork(const wire::Fork& fork) {
  wire::Record out;
  *out.mutable_fork() = fork;
  scrubber_.on_fork(fork.parent_pid(), fork.pid());
  jit_.on_fork(fork.parent_pid(), fork.pid());
  const auto parent = unembedded_by_pid_.find(fork.parent_pid());
  if (parent != unembedded_by_pid_.end()) unembedded_by_pid_[fork.pid()] = parent->second;
  write_change(out);
}

void PerfRecordConverter::on_exit(const perf::RingRecord& record) {
  const wire::Fork task = perf::parse_fork(record);
  kept_ids_.erase(task.tid());
  vector_lengths_.forget(task.tid());
  if (task.tid() == task.pid()) jit_.on_exit(task.pid(), record.time_ns);
  wire::Record out;
  out.mutable_exit()->set_pid(task.pid());
  out.mutable_exit()->set_tid(task.tid());
  writer_.add(out);
  if (scrubber_.is_due_a_sweep()) forget_gone_processes();
}

void PerfRecordConverter::forget_gone_processes() {
  scrubber_.sweep(time_ns_, os::now_ns(), os::process_is_gone);
  std::erase_if(unembedded_by_pid_,
                [this](const auto& process) { return !scrubber_.knows(process.first); });
}

void PerfRecordConverter::keep_only_binaries(const std::set<uint32_t>& ids) {
  catalog_.keep_only(ids);
  for (std::set<uint32_t>* known : {&announced_binaries_, &embedded_binaries_}) {
    std::erase_if(*known, [&](uint32_t id) { return !ids.contains(id); });
  }
}

void PerfRecordConverter::announce_binary(uint32_t id) {
  if (!announced_binaries_.insert(id).second) return;
  wire::Record out;
  *out.mutable_binary() = catalog_.announce(id);
  writer_.add(out);
  // No workstation has these two, and they are small.
  const std::string& path = out.binary().path();
  const bool is_readable = out.binary().unreadable_reason().empty();
  const bool is_always_sent = is_readable && out.binary().file_bytes() <= kContentChunkBytes &&
                              (path == symbols::kVdsoName || wire::is_heap_library(path));
  if (is_always_sent || !is_readable) embedded_binaries_.insert(id);
  if (!is_always_sent) return;
  read_content(catalog_, id, 0, out);
  writer_.add(out);
}

void PerfRecordConverter::embed_binaries_of(uint32_t pid) {
  const auto process = unembedded_by_pid_.extract(pid);
  if (!process) return;
  for (const uint32_t id : process.mapped()) {
    if (!embedded_binaries_.insert(id).second) continue;
    writer_.add_gradually([this, id, offset = uint64_t{0}](wire::Record& out) mutable {
      const wire::Binary binary = catalog_.announce(id);
      if (has_room_for_ && !has_room_for_(binary.file_bytes() - offset)) {
        return say_not_embedded("there is no room for " + binary.path() + " in the recording", out);
      }
      return read_content(catalog_, id, std::exchange(offset, offset + kContentChunkBytes), out);
    });
  }
}

}  // namespace flame::agent::record
