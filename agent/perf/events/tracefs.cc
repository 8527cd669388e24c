#include "agent/perf/events/tracefs.h"

#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "agent/os/system.h"
#include "common/base/error.h"

namespace flame::agent::events {
namespace {

// Needs Linux 5.2 and root.
base::UniqueFd mount_unattached() {
  const base::UniqueFd setup(static_cast<int>(::syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!setup ||
      ::syscall(SYS_fsconfig, setup.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return {};
  }
  return base::UniqueFd(static_cast<int>(::syscall(SYS_fsmount, setup.get(), FSMOUNT_CLOEXEC, 0)));
}

bool has_file(const std::string& directory, const std::string& entry, const char* file) {
  return ::access((directory + "/" + entry + "/" + file).c_str(), F_OK) == 0;
}

}  // namespace

Tracefs::Tracefs(const EventDirs& directories) {
  bool is_denied = false;
  for (const std::string& mount : directories.tracing) {
    directory_ = mount;
    if (::access((mount + "/events").c_str(), R_OK | X_OK) == 0) return;
    is_denied |= errno == EACCES;
  }
  if (is_denied) throw base::Error("not permitted to read the tracepoints; run flameagent as root");
  const std::string& usual = directories.tracing.front();
  if (::access(usual.c_str(), F_OK) != 0) {
    throw base::Error(
        "this kernel has no tracepoints; build it with CONFIG_FTRACE=y and "
        "CONFIG_ENABLE_DEFAULT_TRACERS=y");
  }
  if (directories.may_mount_tracing) own_mount_ = mount_unattached();
  if (!own_mount_) {
    throw base::Error(
        "tracepoints need root and tracefs; on the board, run `mount -t tracefs nodev " + usual +
        "`");
  }
  directory_ = "/proc/self/fd/" + std::to_string(own_mount_.get());
}

Tracepoints::Tracepoints(const EventDirs& directories)
    : tracefs_(directories), directory_(tracefs_.directory() + "/events") {}

// Each category and tracepoint is a directory, among files that control tracing.
std::vector<std::string> Tracepoints::categories() const {
  std::vector<std::string> names = os::list_dir(directory_);
  std::erase_if(names, [&](const std::string& name) { return !has_file(directory_, name, "."); });
  return names;
}

std::vector<std::string> Tracepoints::names_in(const std::string& category) const {
  const std::string directory = directory_ + "/" + category;
  std::vector<std::string> names = os::list_dir(directory);
  std::erase_if(names, [&](const std::string& name) { return !has_file(directory, name, "id"); });
  return names;
}

std::vector<EventSpec> Tracepoints::matching(std::string_view category,
                                             std::string_view name) const {
  std::vector<EventSpec> specs;
  for (const std::string& found : categories()) {
    if (!os::matches_glob(category, found)) continue;
    const std::string directory = directory_ + "/" + found + "/";
    const std::string prefix = found + ":";
    for (const std::string& tracepoint : names_in(found)) {
      if (!os::matches_glob(name, tracepoint)) continue;
      const auto id = os::read_number(directory + tracepoint + "/id");
      if (!id)
        throw base::Error("not permitted to read the tracepoints' ids; run flameagent as root");
      specs.push_back({prefix + tracepoint, PERF_TYPE_TRACEPOINT, *id});
    }
  }
  if (specs.empty()) {
    throw base::Error(
        "this kernel has no tracepoint " + std::string(category) + ":" + std::string(name) +
        "; `flamehost list BOARD` shows the categories, and `flamehost list BOARD CATEGORY` "
        "their tracepoints");
  }
  return specs;
}

}  // namespace flame::agent::events
