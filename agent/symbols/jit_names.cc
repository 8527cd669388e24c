#include "agent/symbols/jit_names.h"

#include <algorithm>
#include <cstring>

#include "agent/os/system.h"
#include "agent/output/record_writer.h"

namespace flame::agent::symbols {
namespace {

constexpr size_t kMaxUnnamedAddresses = 32 << 10;
// Its other threads are still sampled for a moment after the first has exited.
constexpr uint64_t kKeepAfterExitNs = base::kNsPerSecond;
// Above it, a return address may hold a signature.
constexpr uint64_t kAddressMask = (uint64_t{1} << 48) - 1;

template <typename Word, typename Visit>
void for_each_word(std::string_view bytes, const Visit& visit) {
  for (Word word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    visit(word);
  }
}

}  // namespace

void JitNames::on_mapping(const target::CodeMapping& mapping) {
  if (!mapping.is_plain_memory()) return;
  Process& process = processes_[mapping.pid];
  process.pid = mapping.pid;
  if (!process.file) process.file.emplace(mapping.pid, mapping.time_ns);

  uint64_t start = mapping.start;
  uint64_t end = start + mapping.length;
  auto other = process.code.lower_bound(start);
  for (; other != process.code.end() && other->second <= end; other = process.code.erase(other)) {
    start = std::min(start, other->second);
    end = std::max(end, other->first);
  }
  process.code[end] = start;
}

void JitNames::on_fork(uint32_t parent_pid, uint32_t pid) {
  if (pid == parent_pid) return;
  forget(pid);
  const auto parent = processes_.find(parent_pid);
  if (parent == processes_.end()) return;
  Process& child = processes_[pid];
  child.pid = pid;
  child.code = parent->second.code;
}

void JitNames::on_exit(uint32_t pid, uint64_t time_ns) {
  const auto exited = processes_.find(pid);
  if (exited == processes_.end()) return;
  exited->second.exited_ns = time_ns;
  if (!exited->second.unnamed.empty()) read_map(exited->second, time_ns);
  for (auto next = processes_.begin(); next != processes_.end();) {
    const Process& process = (next++)->second;
    if (process.exited_ns != 0 && process.exited_ns + kKeepAfterExitNs < time_ns &&
        (!process.file || process.file->writer_has_ended())) {
      forget(process.pid);
    }
  }
}

void JitNames::announce(const wire::Sample& sample, uint64_t time_ns) {
  const auto known = processes_.find(sample.pid());
  if (known == processes_.end()) return;
  Process& process = known->second;
  // Only the host can tell which words are return addresses, so any that could be one counts.
  const auto announce_word = [&](uint64_t word) {
    const uint64_t address = word & kAddressMask;
    const auto code = process.code.lower_bound(address);
    if (code == process.code.end() || address < code->second) return;
    if (time_ns > process.read_ns) read_map(process, time_ns);
    announce_address(process, address, time_ns);
    announce_address(process, address - 1, time_ns);
  };
  for_each_word<uint64_t>(sample.registers(), announce_word);
  const auto announce_stack = [&](std::string_view bytes) {
    if (!sample.is_32_bit()) return for_each_word<uint64_t>(bytes, announce_word);
    // Without the bit that marks a return to Thumb code.
    for_each_word<uint32_t>(bytes, [&](uint32_t word) { announce_word(word & ~1U); });
  };
  announce_stack(sample.stack());
  for (const wire::StackPiece& piece : sample.outer_stack()) announce_stack(piece.data());
  std::ranges::for_each(sample.user_chain(), announce_word);
}

void JitNames::finish() {
  for (auto& [pid, process] : processes_) {
    if (!process.unnamed.empty()) read_map(process, os::now_ns());
  }
}

void JitNames::announce_address(Process& process, uint64_t address, uint64_t time_ns) {
  PerfMap::Entry* entry = process.map.find(address);
  if (entry == nullptr) {
    if (process.unnamed.size() < kMaxUnnamedAddresses) process.unnamed.insert(address);
  } else if (time_ns >= entry->sure_from_ns && !std::exchange(entry->announced, true)) {
    write(process.pid, entry->start, entry->end, entry->name, false);
  }
}

void JitNames::read_map(Process& process, uint64_t time_ns) {
  process.read_ns = os::now_ns();
  if (process.map.is_too_large()) return;
  if (!process.file) process.file.emplace(process.pid, time_ns);
  // Checked first, since a process that has exited cannot add to the last line.
  const bool has_ended = process.file->writer_has_ended();
  const int fd = process.file->open();
  if (fd < 0) return warn(process, process.file->refusal());

  const auto added = [&](PerfMap::Entry& entry) {
    const auto first = process.unnamed.lower_bound(entry.start);
    const auto last = process.unnamed.lower_bound(entry.end);
    if (first == last) return;
    process.unnamed.erase(first, last);
    entry.announced = true;
    write(process.pid, entry.start, entry.end, entry.name, true);
  };
  const auto replaced = [&](const PerfMap::Entry& entry) {
    if (entry.announced) write(process.pid, entry.start, entry.end, "", false);
  };
  const auto last_write_ns = [&file = *process.file] { return file.written_ns(); };
  process.map.read(fd, last_write_ns, has_ended, {added, replaced});
  if (!process.map.is_too_large()) return;
  write(process.pid, 0, UINT64_MAX, "", false);
  warn(process, "it has grown too large to follow; have the JIT list only its functions");
}

void JitNames::warn(Process& process, const char* reason) {
  if (reason == nullptr || !process.file || std::exchange(process.warned, true)) return;
  writer_.add_notice({"perf-map-refused", process.file->path() +
                                              " is not used to symbolize process " +
                                              std::to_string(process.pid) + ": " + reason});
}

void JitNames::write(uint32_t pid, uint64_t start, uint64_t end, const std::string& name,
                     bool late) {
  wire::Record out;
  wire::JitSymbol& symbol = *out.mutable_jit_symbol();
  symbol.set_pid(pid);
  symbol.set_start(start);
  symbol.set_length(end - start);
  symbol.set_name(name);
  symbol.set_late(late);
  writer_.add(out);
}

void JitNames::forget(uint32_t pid) {
  if (processes_.erase(pid) != 0) write(pid, 0, UINT64_MAX, "", false);
}

}  // namespace flame::agent::symbols
