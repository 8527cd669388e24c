#include "agent/board/description.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <numeric>

#include "agent/support/system.h"
#include "common/arch/arch.h"
#include "proto/recording_options.h"

namespace flame {

wire::Board describe_board() {
  utsname names{};
  ::uname(&names);
  std::string model = read_first_line("/proc/device-tree/model");
  if (model.empty()) model = read_first_line("/sys/class/dmi/id/product_name");

  wire::Board board;
  board.set_arch(static_cast<wire::Arch>(kNativeArch));
  board.set_hostname(names.nodename);
  board.set_kernel_release(names.release);
  board.set_model(model);
  board.set_online_cpus(online_cpus().size());
  return board;
}

std::vector<uint32_t> online_cpus(const std::string& root) {
  const std::string list = read_first_line(root + "/sys/devices/system/cpu/online");
  if (!list.empty()) return parse_cpu_list(list);
  // A minimal root file system may not mount sysfs.
  std::vector<uint32_t> cpus(::get_nprocs());
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

uint64_t memory_bytes() {
  struct sysinfo info {};
  ::sysinfo(&info);
  return uint64_t{info.totalram} * info.mem_unit;
}

}  // namespace flame
