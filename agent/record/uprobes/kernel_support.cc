#include "agent/record/uprobes/kernel_support.h"

#include <sys/utsname.h>

#include <array>
#include <cstdlib>

#include "agent/board/facts.h"
#include "agent/os/system.h"
#include "common/arch/arch.h"
#include "common/base/error.h"
#include "common/base/strings.h"

namespace flame::agent::uprobes {
namespace {

bool kernel_is_64_bit() {
  constexpr const arch::ArchInfo& kWider = arch::arch_info(arch::wider_arch(arch::kNativeArch));
  utsname names{};
  ::uname(&names);
  return names.machine == kWider.name || names.machine == kWider.compat_uname;
}

using Version = std::array<int, 3>;

Version version_of(std::string_view kernel_release) {
  const std::vector<std::string_view> parts = base::split(kernel_release, ".-+_");
  Version version{};
  for (size_t i = 0; i < std::min(parts.size(), version.size()); ++i) {
    version[i] = base::parse_number<int>(parts[i]).value_or(0);
  }
  return version;
}

}  // namespace

perf_event_attr as_uprobe(perf_event_attr attr, const char* path, uint64_t file_offset,
                          const Purpose& purpose) {
  const auto type = os::read_number<uint32_t>("/sys/bus/event_source/devices/uprobe/type");
  if (!type) {
    throw base::Error(
        purpose.flag +
        std::string(" needs uprobes, and /sys/bus/event_source/devices lists none: "
                    "they need Linux 4.17 (5.12 on RISC-V) and CONFIG_UPROBE_EVENTS=y") +
        purpose.offer);
  }
  // The kernel would take it for an Arm instruction, and the program would crash.
  if (arch::kNative.has_thumb && file_offset % 4 != 0) {
    throw base::Error(std::string("the kernel has no uprobes for Thumb code") + purpose.offer);
  }
  attr.size = sizeof attr;
  attr.type = *type;
  attr.config = 0;
  attr.config1 = reinterpret_cast<uintptr_t>(path);
  attr.config2 = file_offset;
  return attr;
}

void require_uprobes(perf::PerfKernel& kernel, const Purpose& purpose) {
  // With no path, the kernel gets as far as checking the privilege.
  const int code = kernel.try_open(as_uprobe({}, nullptr, 0, purpose), perf::kEveryThread, 0);
  if (code == EACCES || code == EPERM) {
    throw base::Error(purpose.flag +
                      std::string(" needs uprobes, which the kernel denies to this user; run "
                                  "flameagent as root") +
                      purpose.offer);
  }
  if (arch::kNative.is_32_bit() && kernel_is_64_bit()) {
    throw base::Error(purpose.flag +
                      std::string(" needs uprobes, which a 64-bit Arm kernel has only for 64-bit "
                                  "programs") +
                      purpose.offer);
  }
  const wire::Board board = board::describe_board();
  if (!arch::kNative.uprobe_slots_may_be_stale || flushes_xol_slots(board.kernel_release()) ||
      std::getenv("FLAME_TRUST_UPROBES") != nullptr) {
    return;
  }
  throw base::Error(
      purpose.flag +
      std::string(" needs uprobes, which can crash programs on RISC-V kernels without the fix "
                  "for CVE-2025-37822, and ") +
      board.kernel_release() +
      " may lack it; to go ahead, start flameagent with FLAME_TRUST_UPROBES=1" + purpose.offer);
}

void require_uprobes_on_returns(const Purpose& purpose) {
  const std::string release = board::describe_board().kernel_release();
  if (!arch::kNative.uprobe_slots_may_be_stale || version_of(release) >= Version{6, 6, 0}) return;
  throw base::Error(purpose.flag +
                    (" needs uprobes on returns, which a RISC-V kernel can step over only from "
                     "Linux 6.6, and this is " +
                     release) +
                    purpose.offer);
}

bool flushes_xol_slots(std::string_view kernel_release) {
  const Version version = version_of(kernel_release);
  const auto is_in_series_from = [&](const Version& first) {
    return version[0] == first[0] && version[1] == first[1] && version[2] >= first[2];
  };
  return version >= Version{6, 15, 0} || is_in_series_from({6, 12, 26}) ||
         is_in_series_from({6, 6, 122});
}

}  // namespace flame::agent::uprobes
