#include "agent/unwind/code_maps.h"

#include "agent/os/gone_processes.h"
#include "agent/os/system.h"

namespace flame::agent::unwind {

void CodeMaps::map(const wire::Mapping& mapping) {
  const MappedCode added{mapping.start(), mapping.start() + mapping.length(), mapping.file_offset(),
                         mapping.binary_id()};
  std::vector<MappedCode>& code = processes_[mapping.pid()].code;
  std::vector<MappedCode> result;
  result.reserve(code.size() + 2);
  for (MappedCode below : code) {
    below.end = std::min(below.end, added.start);
    if (below.start < below.end) result.push_back(below);
  }
  result.push_back(added);
  for (MappedCode above : code) {
    const uint64_t covered = added.end - std::min(added.end, above.start);
    above.start += covered;
    above.file_offset += covered;
    if (above.start < above.end) result.push_back(above);
  }
  code = std::move(result);
}

void CodeMaps::remove_exited(uint64_t time_ns) {
  os::forget_gone(processes_, time_ns, os::now_ns(), os::process_is_gone);
  constexpr size_t kProcessesBetweenSweeps = 128;
  sweep_above_ = processes_.size() + processes_.size() / 8 + kProcessesBetweenSweeps;
}

void CodeMaps::apply(const wire::Record& record, uint64_t time_ns) {
  if (processes_.size() > sweep_above_) remove_exited(time_ns);
  if (record.has_mapping()) map(record.mapping());
  if (record.thread_name().exec()) processes_.erase(record.thread_name().pid());
  if (const wire::Fork& fork = record.fork(); fork.pid() != fork.parent_pid()) {
    const std::span<const MappedCode> inherited = of(fork.parent_pid());
    processes_[fork.pid()] = {.code = {inherited.begin(), inherited.end()}};
  }
}

std::span<const MappedCode> CodeMaps::of(uint32_t pid) const {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return {};
  return found->second.code;
}

}  // namespace flame::agent::unwind
