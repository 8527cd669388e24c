#include "host/profiling/fetching/touched_binaries.h"

#include <cstring>

#include "host/profiling/import/flame/from_wire.h"

namespace flame::host::fetching {
namespace {

// What is beyond these limits is not followed, so its files are fetched when the recording ends.
constexpr size_t kMaxDescribedBytes = 16 << 20;
constexpr size_t kMaxProcesses = 128 << 10;
constexpr size_t kMaxMappings = 1 << 20;
constexpr size_t kMaxMappingsOfProcess = 16 << 10;
// A process is still sampled on its way out, and its other threads may outlive its first.
constexpr size_t kExitedProcessesKept = 256;
// No code is mapped this low, and most words of a scrubbed stack are 0 or 1.
constexpr uint64_t kLowestCodeAddress = 4096;

}  // namespace

void TouchedBinaries::add(const wire::Batch& batch) {
  for (const wire::Record& record : batch.records()) {
    if (record.has_sample()) {
      add_sample(record.sample());
    } else if (record.has_mapping()) {
      add_mapping(record.mapping());
    } else if (record.has_binary()) {
      add_binary(record.binary());
    } else if (record.has_binary_content()) {
      forget(record.binary_content().binary_id());
    } else if (record.thread_name().exec()) {
      forget_process(record.thread_name().pid());
    } else if (const wire::Fork& fork = record.fork(); fork.pid() != fork.parent_pid()) {
      forget_process(fork.pid());
      const auto parent = processes_.find(fork.parent_pid());
      if (parent != processes_.end() && processes_.size() < kMaxProcesses) {
        processes_.emplace(fork.pid(), Process{parent->second.space});
      }
    } else if (record.has_exit() && record.exit().pid() == record.exit().tid()) {
      on_exit(record.exit().pid());
    } else if (record.has_header()) {
      constexpr uint64_t kLargestUserAddress = (uint64_t{1} << 48) - 1;
      const arch::Arch arch = flame_file::arch_from_wire(record.header().board().arch());
      if (arch::arch_info(arch).signs_return_addresses) address_mask_ = kLargestUserAddress;
    }
  }
}

void TouchedBinaries::add_binary(const wire::Binary& binary) {
  described_bytes_ +=
      sizeof(Entry) + binary.ByteSizeLong() + binary.segments_size() * sizeof(base::LoadSegment);
  if (binary.id() == 0 || !binary.unreadable_reason().empty()) return;
  if (described_bytes_ > kMaxDescribedBytes) return;
  entries_.try_emplace(binary.id(), Entry{flame_file::board_binary_from_wire(binary)});
}

void TouchedBinaries::add_mapping(const wire::Mapping& mapping) {
  const auto known = processes_.find(mapping.pid());
  const bool is_new = known == processes_.end();
  // Any other matters only if it hides one that does.
  if (!entries_.contains(mapping.binary_id()) &&
      (is_new || !known->second.space.find(mapping.start()))) {
    return;
  }
  if (mappings_ >= kMaxMappings || (is_new && processes_.size() >= kMaxProcesses)) return;
  Process& process = processes_[mapping.pid()];
  if (process.mappings >= kMaxMappingsOfProcess) return;
  ++process.mappings;
  ++mappings_;
  process.space.map({.start = mapping.start(),
                     .end = mapping.start() + mapping.length(),
                     .tag = mapping.binary_id()});
}

void TouchedBinaries::on_exit(uint32_t pid) {
  const auto process = processes_.find(pid);
  if (process == processes_.end() || std::exchange(process->second.has_exited, true)) return;
  process->second.is_sampled = false;
  exited_.push_back(pid);
  while (exited_.size() > kExitedProcessesKept) {
    const auto oldest = processes_.find(exited_.front());
    exited_.pop_front();
    if (oldest == processes_.end() || !oldest->second.has_exited) continue;
    if (std::exchange(oldest->second.is_sampled, false)) {
      exited_.push_back(oldest->first);
    } else {
      forget_process(oldest->first);
    }
  }
}

void TouchedBinaries::forget_process(uint32_t pid) {
  if (const auto process = processes_.extract(pid)) mappings_ -= process.mapped().mappings;
}

void TouchedBinaries::touch(const stacks::AddressSpace& space, uint64_t address) {
  const unwind::CodeRegion* region = space.find(address & address_mask_);
  if (!region) return;
  const auto entry = entries_.find(region->tag);
  if (entry != entries_.end() && std::exchange(entry->second.last_sample, samples_) != samples_) {
    ++entry->second.samples;
  }
}

template <typename Word>
void TouchedBinaries::touch_words(const stacks::AddressSpace& space, std::string_view bytes) {
  for (Word word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    if (word >= kLowestCodeAddress) touch(space, word);
  }
}

void TouchedBinaries::add_sample(const wire::Sample& sample) {
  board_stack_.frames.clear();
  if (!sample.unwound_stack().empty()) {
    stack_decoder_.decode(flame_file::span_of(sample.unwound_stack()), board_stack_);
  }
  const auto process = processes_.find(sample.pid());
  if (process == processes_.end()) return;
  process->second.is_sampled = true;
  ++samples_;
  const stacks::AddressSpace& space = process->second.space;
  const auto touch_stack = [&](std::string_view bytes) {
    sample.is_32_bit() ? touch_words<uint32_t>(space, bytes) : touch_words<uint64_t>(space, bytes);
  };
  touch_words<uint64_t>(space, sample.registers());
  touch_stack(sample.stack());
  for (const wire::StackPiece& piece : sample.outer_stack()) touch_stack(piece.data());
  for (const uint64_t address : sample.user_chain()) touch(space, address);
  for (const wire::BoardFrame frame : board_stack_.frames) touch(space, wire::address_of(frame));
}

}  // namespace flame::host::fetching
