#include "agent/bench/board_claim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "agent/os/system.h"
#include "common/probes/load_errors.h"

namespace flame::agent::bench {
namespace {

uint64_t now_s() {
  return os::now_ns() / base::kNsPerSecond;
}

// The holder's notice is the name of an abstract socket: this, the time, and its purpose.
std::string notice_start(const base::UniqueFd& program) {
  struct stat status {};
  ::fstat(program.get(), &status);
  return "flameagent-" + std::to_string(status.st_ino) + " ";
}

base::UniqueFd post_notice(const std::string& text) {
  base::UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{AF_UNIX};
  const size_t bytes =
      offsetof(sockaddr_un, sun_path) + 1 + text.copy(name.sun_path + 1, sizeof name.sun_path - 1);
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&name), bytes) != 0) return {};
  return socket;
}

std::string describe_holder(const std::string& start) {
  std::string holder = "another benchmark or stress run";
  os::for_each_line("/proc/net/unix", [&](std::string_view line) {
    const size_t found = line.find(start);
    if (found == std::string_view::npos) return;
    line.remove_prefix(found + start.size());
    const auto began_s = base::parse_number<uint64_t>(os::take_word(line));
    if (!began_s || *began_s > now_s()) return;
    holder = std::string(line) + ", which began " + std::to_string(now_s() - *began_s) + " s ago";
  });
  return holder;
}

}  // namespace

BoardClaim::BoardClaim(const std::string& purpose)
    : lock_(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC)) {
  const std::string start = notice_start(lock_);
  if (lock_ && ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw flame::probes::BusyError("the board is busy with " + describe_holder(start) +
                                   "; try again when that has ended");
  }
  notice_ = post_notice(start + std::to_string(now_s()) + " " + purpose);
}

}  // namespace flame::agent::bench
