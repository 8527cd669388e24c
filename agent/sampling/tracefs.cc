#include "agent/sampling/tracefs.h"

#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "proto/error.h"

namespace flame {
namespace {

// Needs Linux 5.2 and root.
UniqueFd mount_unattached() {
  const UniqueFd setup(static_cast<int>(::syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!setup ||
      ::syscall(SYS_fsconfig, setup.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return {};
  }
  return UniqueFd(static_cast<int>(::syscall(SYS_fsmount, setup.get(), FSMOUNT_CLOEXEC, 0)));
}

}  // namespace

Tracefs::Tracefs(const EventFolders& folders) {
  bool is_denied = false;
  for (const std::string& mount : folders.tracing) {
    folder_ = mount;
    if (::access((mount + "/events").c_str(), R_OK | X_OK) == 0) return;
    is_denied |= errno == EACCES;
  }
  if (is_denied) throw Error("not permitted to read the tracepoints; run flameagent as root");
  const std::string& usual = folders.tracing.front();
  if (::access(usual.c_str(), F_OK) != 0) {
    throw Error("this kernel has no tracepoints; build it with CONFIG_EVENT_TRACING=y");
  }
  if (folders.may_mount_tracing) own_mount_ = mount_unattached();
  if (!own_mount_) {
    throw Error("tracepoints need root and tracefs; on the board, run `mount -t tracefs nodev " +
                usual + "`");
  }
  folder_ = "/proc/self/fd/" + std::to_string(own_mount_.get());
}

}  // namespace flame
