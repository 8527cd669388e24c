#include "agent/record/off_cpu/proc_thread_state.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <vector>

#include "agent/os/system.h"
#include "agent/perf/registers.h"
#include "agent/record/stacks/process_layout.h"
#include "agent/target/processes.h"
#include "common/base/strings.h"
#include "common/base/unique_fd.h"

namespace flame::agent::off_cpu {
namespace {

std::string task_path(uint32_t pid, uint32_t tid, const char* file) {
  return target::proc_path(static_cast<pid_t>(pid), "task/" + std::to_string(tid) + "/" + file);
}

bool is_32_bit_program(uint32_t pid, uint32_t tid) {
  const base::UniqueFd file = target::open_regular_file(task_path(pid, tid, "exe"));
  char elf_class = 0;
  return ::pread(file.get(), &elf_class, 1, EI_CLASS) == 1 && elf_class == ELFCLASS32;
}

// The copy stops at the first page that is not mapped.
ssize_t copy_stack(uint32_t pid, uint32_t tid, uint64_t sp, std::string& stack) {
  const iovec here{stack.data(), stack.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process.
  const iovec there{reinterpret_cast<void*>(sp), stack.size()};
  const ssize_t copied = ::process_vm_readv(static_cast<pid_t>(tid), &here, 1, &there, 1, 0);
  if (copied >= 0 || errno != ENOSYS) return copied;

  // The kernel lacks CONFIG_CROSS_MEMORY_ATTACH. The mem file would also read a device's registers,
  // so the copy must end with the stack's own mapping.
  const stacks::ProcessLayout layout(static_cast<pid_t>(tid));
  const stacks::ProcessLayout::Memory* memory = layout.memory_at(sp);
  if (memory == nullptr) return 0;
  const base::UniqueFd file(::open(task_path(pid, tid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  return ::pread64(file.get(), stack.data(),
                   std::min<uint64_t>(stack.size(), memory->range.end - sp),
                   static_cast<off64_t>(sp));
}

// The syscall file ends in "0xSP 0xPC", or says "running". Returns false if it is unreadable.
bool read_user_part(uint32_t pid, uint32_t tid, size_t copy_bytes, wire::Sample& sample) {
  const std::string line = os::read_first_line(task_path(pid, tid, "syscall"));
  const std::vector<std::string_view> words = base::split(line, " ");
  if (words.size() < 3) return false;
  const uint64_t sp = os::parse_hex(words[words.size() - 2]).value_or(0);
  const uint64_t pc = os::parse_hex(words.back()).value_or(0);
  if (sp == 0) {
    sample.set_in_kernel(true);
    return false;
  }
  const auto registers =
      perf::kStackPointer < perf::kProgramCounter ? std::array{sp, pc} : std::array{pc, sp};
  sample.set_registers(registers.data(), sizeof registers);
  sample.set_register_mask(uint64_t{1} << perf::kStackPointer | uint64_t{1}
                                                                    << perf::kProgramCounter);
  sample.set_is_32_bit(sp <= UINT32_MAX && is_32_bit_program(pid, tid));

  std::string& stack = *sample.mutable_stack();
  stack.resize(copy_bytes);
  stack.resize(std::max<ssize_t>(copy_stack(pid, tid, sp, stack), 0));
  return true;
}

// Lines such as "[<0>] do_nanosleep+0x5e/0x190", for root only; others get the innermost name.
void read_kernel_part(uint32_t pid, uint32_t tid, wire::WaitStack& stack) {
  os::for_each_line(task_path(pid, tid, "stack"), [&](std::string_view line) {
    os::take_word(line);
    const std::string_view place = os::take_word(line);
    const size_t plus = place.find('+');
    if (plus != std::string_view::npos) stack.add_kernel_functions(place.data(), plus);
  });
  if (stack.kernel_functions_size() != 0) return;
  const std::string innermost = os::read_first_line(task_path(pid, tid, "wchan"));
  if (!innermost.empty() && innermost[0] != '0') stack.add_kernel_functions(innermost);
}

}  // namespace

ProcThreadState read_proc_thread_state(uint32_t pid, uint32_t tid) {
  const target::ProcStat stat(task_path(pid, tid, "stat"));
  const std::optional<uint64_t> cpu = stat.numbers[target::ProcStat::kCpu];
  if (!cpu || stat.state == 'Z' || stat.state == 'X') return {};
  return {.state = stat.state == 'R' ? ProcThreadState::State::kRunnable
                                     : ProcThreadState::State::kAsleep,
          .cpu = static_cast<uint32_t>(*cpu),
          .cpu_ticks = stat.sum(target::ProcStat::kUserTicks, target::ProcStat::kSystemTicks)};
}

// The file has the time on a CPU, the time in a run queue and the number of turns. Some kernels
// give zeros while they are not counting.
std::optional<uint64_t> read_run_queue_ns(Task task) {
  const std::string line = os::read_first_line(task_path(task.pid, task.tid, "schedstat"));
  const std::vector<std::string_view> words = base::split(line, " ");
  if (words.size() < 3 || line == "0 0 0") return std::nullopt;
  return base::parse_number<uint64_t>(words[1]);
}

bool read_sleeping_stack(uint32_t pid, uint32_t tid, size_t copy_bytes, wire::Sample& sample) {
  sample.set_pid(pid);
  sample.set_tid(tid);
  wire::WaitStack& stack = *sample.mutable_wait_stack();
  stack.set_from_proc(true);
  read_kernel_part(pid, tid, stack);
  return read_user_part(pid, tid, copy_bytes, sample) || stack.kernel_functions_size() != 0;
}

}  // namespace flame::agent::off_cpu
