#include "agent/record/flight/folded_metadata.h"

#include <algorithm>

#include "common/base/nanoseconds.h"

namespace flame::agent::flight {
namespace {

// A thread is still sampled after its Exit, while the kernel frees its memory.
constexpr uint64_t kKeepAfterExitNs = 2 * base::kNsPerSecond;
constexpr uint64_t kBetweenChecksNs = 60 * base::kNsPerSecond;
// Each process can earn one.
constexpr int kMostNoticesWithOneCode = 4;

uint64_t end_of(uint64_t start, uint64_t length) {
  return start + std::min(length, UINT64_MAX - start);
}

template <typename CodeByStart>
auto first_ending_after(CodeByStart& code, uint64_t address) {
  auto found = code.upper_bound(address);
  if (found != code.begin() && std::prev(found)->second.end > address) --found;
  return found;
}

}  // namespace

void FoldedMetadata::apply(const wire::Record& record, uint64_t time_ns) {
  switch (record.kind_case()) {
    case wire::Record::kMapping:
      return add_mapping(record.mapping());
    case wire::Record::kJitSymbol:
      return add_jit_symbol(record.jit_symbol());
    case wire::Record::kFork:
      return add_fork(record.fork());
    case wire::Record::kThreadName: {
      const wire::ThreadName& comm = record.thread_name();
      threads_[comm.tid()] = {comm.pid(), comm.name()};
      if (comm.exec()) processes_.erase(comm.pid());
      return;
    }
    case wire::Record::kExit:
      if (const auto thread = threads_.find(record.exit().tid()); thread != threads_.end()) {
        thread->second.gone_ns = time_ns;
      }
      return;
    case wire::Record::kBinary:
      binaries_[record.binary().id()] = {record};
      return;
    case wire::Record::kBinaryContent:
      return binaries_[record.binary_content().binary_id()].push_back(record);
    case wire::Record::kKernelSymbol:
      kernel_symbols_[record.kernel_symbol().start()] = record.kernel_symbol();
      return;
    case wire::Record::kKernelLayout:
      return add_kernel_layout(record);
    case wire::Record::kNotice:
      return add_notice(record.notice());
    case wire::Record::kCpuTime:  // These two are about a time that has passed.
    case wire::Record::kTrigger:
      return;
    default:
      last_of_other_kinds_[record.kind_case()] = record;
  }
}

void FoldedMetadata::add_mapping(const wire::Mapping& mapping) {
  const uint64_t start = mapping.start();
  const uint64_t end = end_of(start, mapping.length());
  if (start == end) return;
  threads_.try_emplace(mapping.pid(), Thread{mapping.pid()});
  std::shared_ptr<CodeByStart>& shared = processes_[mapping.pid()].mappings;
  if (shared.use_count() != 1)
    shared = std::make_shared<CodeByStart>(shared ? *shared : CodeByStart());
  CodeByStart& code = *shared;
  for (auto old = first_ending_after(code, start); old != code.end() && old->first < end;) {
    if (old->second.end > end) {
      Code& above = code[end] = old->second;
      above.file_offset += end - old->first;
    }
    old->second.end = start;
    old = old->first < start ? std::next(old) : code.erase(old);
  }
  code[start] = {end, mapping.file_offset(), mapping.binary_id(), mapping.name()};
}

void FoldedMetadata::add_jit_symbol(const wire::JitSymbol& symbol) {
  const uint64_t end = end_of(symbol.start(), symbol.length());
  CodeByStart& code = processes_[symbol.pid()].jit_symbols;
  if (end == symbol.start()) return;
  code.erase(first_ending_after(code, symbol.start()), code.lower_bound(end));
  if (!symbol.name().empty()) code[symbol.start()] = {.end = end, .name = symbol.name()};
}

void FoldedMetadata::add_fork(const wire::Fork& fork) {
  const auto parent = threads_.find(fork.parent_tid());
  threads_[fork.tid()] = {fork.pid(), parent != threads_.end() ? parent->second.name : ""};
  if (fork.pid() == fork.parent_pid()) return;
  processes_[fork.pid()] = {.mappings = processes_[fork.parent_pid()].mappings};
}

void FoldedMetadata::add_kernel_layout(const wire::Record& record) {
  if (!record.kernel_layout().modules_changed()) {
    kernel_layouts_[record.kernel_layout().module().name()] = record;
    return;
  }
  std::erase_if(kernel_layouts_, [](const auto& entry) { return !entry.first.empty(); });
  std::erase_if(kernel_symbols_, [](const auto& entry) { return !entry.second.module().empty(); });
}

void FoldedMetadata::add_notice(const wire::Notice& notice) {
  const auto has_code = [&](const wire::Notice& other) { return other.code() == notice.code(); };
  if (std::ranges::count_if(notices_, has_code) == kMostNoticesWithOneCode) {
    notices_.erase(std::ranges::find_if(notices_, has_code));
  }
  notices_.push_back(notice);
}

void FoldedMetadata::forget_exited(uint64_t time_ns, uint64_t now_ns,
                                   const std::function<bool(uint32_t)>& is_gone) {
  const bool checks = now_ns >= next_check_ns_;
  if (checks) next_check_ns_ = now_ns + kBetweenChecksNs;
  const auto is_needed = [&](const Thread& thread) {
    return thread.gone_ns == 0 || thread.gone_ns + kKeepAfterExitNs >= time_ns;
  };
  std::vector<uint32_t> pids;
  for (auto& [tid, thread] : threads_) {
    if (checks && thread.gone_ns == 0 && is_gone(tid)) thread.gone_ns = now_ns;
    if (is_needed(thread)) pids.push_back(thread.pid);
  }
  std::ranges::sort(pids);
  const auto lives = [&](uint32_t pid) { return std::ranges::binary_search(pids, pid); };
  // The first thread names its process, which may outlive it.
  std::erase_if(threads_,
                [&](const auto& entry) { return !is_needed(entry.second) && !lives(entry.first); });
  std::erase_if(processes_, [&](const auto& entry) { return !lives(entry.first); });
}

BinaryIds FoldedMetadata::mapped_binaries() const {
  BinaryIds ids;
  for (const auto& [pid, process] : processes_) {
    if (!process.mappings) continue;
    for (const auto& [start, code] : *process.mappings) ids.insert(code.binary);
  }
  return ids;
}

void FoldedMetadata::forget_binaries_but(BinaryIds& needed) {
  for (const auto& [id, records] : binaries_) {
    if (records.size() > 1) needed.insert(id);
  }
  std::erase_if(binaries_, [&](const auto& entry) { return !needed.contains(entry.first); });
}

void FoldedMetadata::describe(const BinaryIds& needed,
                              const std::function<void(wire::Record&)>& write) const {
  wire::Record out;
  for (const wire::Notice& notice : notices_) {
    *out.mutable_notice() = notice;
    write(out);
  }
  for (const auto& [kind, record] : last_of_other_kinds_) write(out = record);
  for (const auto& [id, records] : binaries_) {
    if (!needed.contains(id)) continue;
    for (const wire::Record& record : records) write(out = record);
  }
  for (const auto& [module, record] : kernel_layouts_) write(out = record);
  for (const auto& [start, symbol] : kernel_symbols_) {
    *out.mutable_kernel_symbol() = symbol;
    write(out);
  }
  describe_processes(write);
}

void FoldedMetadata::describe_processes(const std::function<void(wire::Record&)>& write) const {
  wire::Record out;
  std::map<const CodeByStart*, uint32_t> first_pids;
  for (const auto& [pid, process] : processes_) {
    const auto [first, is_first] = first_pids.try_emplace(process.mappings.get(), pid);
    if (process.mappings && is_first) {
      for (const auto& [start, code] : *process.mappings) {
        wire::Mapping& mapping = *out.mutable_mapping();
        mapping.set_pid(pid);
        mapping.set_start(start);
        mapping.set_length(code.end - start);
        mapping.set_file_offset(code.file_offset);
        mapping.set_binary_id(code.binary);
        mapping.set_name(code.name);
        write(out);
      }
    } else if (process.mappings) {
      wire::Fork& fork = *out.mutable_fork();
      fork.set_pid(pid);
      fork.set_tid(pid);
      fork.set_parent_pid(first->second);
      fork.set_parent_tid(first->second);
      write(out);
    }
  }
  for (const auto& [tid, thread] : threads_) {
    wire::ThreadName& comm = *out.mutable_thread_name();
    comm.set_pid(thread.pid);
    comm.set_tid(tid);
    comm.set_name(thread.name);
    write(out);
  }
  for (const auto& [pid, process] : processes_) {
    for (const auto& [start, code] : process.jit_symbols) {
      wire::JitSymbol& symbol = *out.mutable_jit_symbol();
      symbol.set_pid(pid);
      symbol.set_start(start);
      symbol.set_length(code.end - start);
      symbol.set_name(code.name);
      write(out);
    }
  }
}

}  // namespace flame::agent::flight
