#include "agent/os/descriptors.h"

#include <algorithm>

#include "agent/os/system.h"

namespace flame::agent::os {
namespace {

constexpr rlim_t kSpareDescriptors = 32;
constexpr rlim_t kPrivilegedLimit = 1 << 20;

}  // namespace

const rlimit& original_descriptor_limit() {
  static const rlimit original = [] {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
  }();
  return original;
}

// Root may open more files than fs.file-max, and then no other user can open any.
void raise_descriptor_limit() {
  const rlimit& original = original_descriptor_limit();
  const rlim_t on_board = read_number<rlim_t>("/proc/sys/fs/file-max").value_or(RLIM_INFINITY);
  const rlim_t share = std::max(on_board / 2, original.rlim_cur);
  for (const rlim_t hard : {std::max(original.rlim_max, kPrivilegedLimit), original.rlim_max}) {
    const rlimit limit{std::min(share, hard), hard};
    if (::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
  }
}

// The kernel gives out the lowest free number.
bool may_hold(const base::UniqueFd& fd) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<rlim_t>(fd.get()) + kSpareDescriptors < limit.rlim_cur;
}

}  // namespace flame::agent::os
