#include "agent/record/preload/preloaded_process.h"

#include <algorithm>
#include <vector>

#include "agent/os/system.h"

namespace flame::agent::preload {

PreloadedProcess::PreloadedProcess(const target::CodeMapping& marker, Memory memory, bool is_new,
                                   heap::HeapLedger& ledger, heap::HeapStacks& stacks)
    : pid_(marker.pid),
      inode_(marker.inode),
      marked_ns_(marker.time_ns),
      memory_(std::move(memory)),
      reader_(*memory_, is_new),
      stacks_(stacks),
      heap_(pid_, ledger) {
  if (const uint32_t inner_pid = memory_->pid; inner_pid != pid_)
    inner_ids_.emplace(pid_, inner_pid);
  stacks_.forget(pid_);
}

PreloadedProcess::~PreloadedProcess() {
  if (!has_ended_) reader_.stop();
  stacks_.forget(pid_);
}

void PreloadedProcess::on_thread(const perf::RingRecord& record, uint32_t tid) {
  const bool is_exit = record.type == PERF_RECORD_EXIT;
  has_lost_first_thread_ |= is_exit && tid == pid_;
  if (!inner_ids_) return;
  is_exit ? inner_ids_->on_exit(tid, record.time_ns) : inner_ids_->on_fork(tid, record.time_ns);
}

bool PreloadedProcess::has_exited() const {
  return has_lost_first_thread_ && !target::start_ticks(static_cast<pid_t>(pid_));
}

PreloadedProcess::Reading PreloadedProcess::read(uint64_t until_ns, perf::TracerOutput& output) {
  Reading reading;
  reading.bytes =
      reader_.read(until_ns, has_ended_, [&](const auto& block, std::string_view stack) {
        ++reading.samples;
        add(block, stack, until_ns, output);
      });
  return reading;
}

void PreloadedProcess::add(const heap_library::BlockSample& block, std::string_view stack,
                           uint64_t until_ns, perf::TracerOutput& output) {
  const uint64_t time_ns = std::min(std::max(block.time_ns, marked_ns_), until_ns);
  const bool is_live = reader_.is_in_use(block.slot);
  const double samples = rates_.on_sample(block, is_live, time_ns);
  if (samples == 0) return heap_.free(block.slot);
  // A thread of a container that has gone unidentified is counted with the first.
  const uint32_t tid = inner_ids_ ? inner_ids_->find(block.tid, time_ns).value_or(pid_) : block.tid;
  std::array<uint64_t, heap_library::Registers().size()> registers{};
  std::ranges::copy(block.registers, registers.begin());
  sample_.Clear();
  sample_.set_pid(pid_);
  sample_.set_tid(tid);
  sample_.set_is_32_bit(sizeof(uintptr_t) == sizeof(uint32_t));
  sample_.set_register_mask(heap_library::kSavedRegisters);
  sample_.mutable_registers()->assign(reinterpret_cast<char*>(registers.data()), sizeof registers);
  stack.remove_suffix(stack.size() % sizeof(uintptr_t));
  const heap::Allocation allocation{
      .tid = tid,
      .stack = stacks_.number_of(sample_, stack, output),
      .time_ns = time_ns,
      .bytes = block.bytes,
      .probability = static_cast<double>(block.bytes) / static_cast<double>(block.weight) / samples,
      .site = block.site};

  if (!is_live) return heap_.add_freed(allocation);
  if (heap_.is_full()) {
    find_frees();
    heap_.thin([this](heap::ProcessHeap::Key slot) { reader_.stop_following(slot); });
  }
  heap_.add_live(allocation, block.slot);
}

void PreloadedProcess::update_rates(double site_bytes_per_second, uint64_t time_ns) {
  rates_.update(site_bytes_per_second, time_ns, std::bind_front(&BlockReader::is_in_use, &reader_));
  if (inner_ids_) inner_ids_->forget_exits_before(time_ns);
}

void PreloadedProcess::find_frees() {
  heap_.free_if([this](heap::ProcessHeap::Key slot) { return !reader_.is_in_use(slot); });
}

void PreloadedProcess::write(uint64_t time_ns, output::RecordWriter& writer,
                             wire::HeapChanges::Ending ending) {
  find_frees();
  const BlockReader::Loss loss = reader_.take_loss();
  heap_.lose(loss.samples, loss.bytes);
  heap_.write(time_ns, writer, ending);
}

void PreloadedProcess::write_memory(uint64_t time_ns, output::RecordWriter& writer, bool is_last) {
  std::vector<unsigned char> pages(sizeof *memory_ / os::page_bytes() + 1);
  ::mincore(memory_.get(), sizeof *memory_, pages.data());
  watch_.set_own_shared_bytes(std::ranges::count(pages, 1) * os::page_bytes());
  watch_.write(time_ns, writer, is_last);
}

void PreloadedProcess::write_if_due(uint64_t time_ns, output::RecordWriter& writer) {
  if (!heap_.is_due(time_ns)) return;
  write(time_ns, writer, wire::HeapChanges::ENDING_NONE);
  write_memory(time_ns, writer, /*is_last=*/false);
}

void PreloadedProcess::finish(uint64_t time_ns, wire::HeapChanges::Ending ending,
                              perf::TracerOutput& output) {
  has_ended_ = ending != wire::HeapChanges::ENDING_NONE;
  read(time_ns, output);
  write(time_ns, output.writer(), ending);
  if (!has_ended_) write_memory(time_ns, output.writer(), /*is_last=*/true);
}

}  // namespace flame::agent::preload
