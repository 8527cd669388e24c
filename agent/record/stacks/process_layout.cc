#include "agent/record/stacks/process_layout.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "agent/os/system.h"
#include "agent/target/processes.h"
#include "common/arch/arch.h"

namespace flame::agent::stacks {

ProcessLayout::ProcessLayout(pid_t tid) {
  uint64_t guard_end = 0;
  os::for_each_line(target::proc_path(tid, "maps"), [&](std::string_view line) {
    const target::MapsLine parsed = target::split_maps_line(line);
    const target::CodeMapping& mapping = parsed.mapping;
    const AddressRange range{mapping.start, mapping.start + mapping.length};
    if (parsed.permissions.starts_with("---")) guard_end = range.end;
    // A stack is executable in a program with one object file that does not say otherwise.
    if (parsed.permissions.starts_with("rw") && parsed.permissions.ends_with('p') &&
        mapping.inode == 0) {
      memories_.push_back({range, mapping.path == "[stack]", guard_end == range.start});
      if (memories_.back().is_main_stack || memories_.back().has_guard_page) return;
    }
    // The end is included, since a last call returns to it.
    if (parsed.is_executable() && mapping.path != "[vsyscall]") {
      code_.push_back({range.start, range.end + 1});
    }
  });
  if (code_.empty()) return;
  all_code_ = {code_.front().start, code_.back().end};
  if (arch::kNative.signs_return_addresses)
    address_mask_ = arch::kNative.return_address_mask(all_code_.end);
}

const ProcessLayout::Memory* ProcessLayout::memory_at(uint64_t address) const {
  const auto found = std::ranges::upper_bound(
      memories_, address, {}, [](const Memory& memory) { return memory.range.end; });
  return found != memories_.end() && found->range.contains(address) ? &*found : nullptr;
}

bool ProcessLayout::find_code(uint64_t address) const {
  const auto found = std::ranges::upper_bound(code_, address, {}, &AddressRange::end);
  if (found == code_.end() || !found->contains(address)) return false;
  last_code_ = *found;
  return true;
}

std::optional<uint64_t> stack_top_of(pid_t pid, pid_t tid) {
  return tid == pid ? target::initial_stack_pointer(pid) : thread_descriptor_of(tid);
}

// It holds the list of robust mutexes, which glibc tells the kernel of.
std::optional<uint64_t> thread_descriptor_of(pid_t tid) {
  uintptr_t list = 0;
  size_t list_bytes = 0;
  if (::syscall(SYS_get_robust_list, tid, &list, &list_bytes) != 0 || list == 0) return {};
  return list;
}

}  // namespace flame::agent::stacks
