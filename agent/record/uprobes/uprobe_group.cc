#include "agent/record/uprobes/uprobe_group.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <vector>

#include "agent/os/gone_processes.h"
#include "agent/os/system.h"
#include "common/base/error.h"

namespace flame::agent::uprobes {
namespace {

constexpr std::string_view kGroupPrefix = "flameagent_";
constexpr uint64_t kRemovalTimeoutNs = 10 * base::kNsPerSecond;
constexpr useconds_t kRemovalRetryUs = 20'000;

bool is_of_dead_agent(std::string_view uprobe) {
  if (!uprobe.starts_with(kGroupPrefix)) return false;
  uprobe.remove_prefix(kGroupPrefix.size());
  const auto pid = base::parse_number<pid_t>(uprobe.substr(0, uprobe.find('_')));
  return pid && *pid > 0 && os::process_is_gone(*pid);
}

}  // namespace

// Never O_TRUNC, which removes everybody's uprobes.
UprobeGroup::UprobeGroup() : list_(::open(list_path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)) {
  if (!list_) throw base::errno_error("cannot write to uprobe_events in tracefs");
  name_ =
      std::string(kGroupPrefix) + std::to_string(::getpid()) + "_" + std::to_string(os::now_ns());
  remove_abandoned();
  reaper_.emplace([this] {
    os::Reaper::detach_from_agent(list_.get());
    while (!os::Reaper::wait_for_dismissal()) continue;
    remove_own();
  });
}

// A killed agent's events take a while to close. So do the copies that a command forked for another
// connection has of them, and the kernel keeps their uprobes that long.
void UprobeGroup::remove_own() const {
  std::array<char, 128> line{};
  for (size_t i = 0;; ++i) {
    const uint64_t give_up_ns = os::now_ns() + kRemovalTimeoutNs;
    const int bytes = std::snprintf(line.data(), line.size(), "-:%s/p%zu\n", name_.c_str(), i);
    while (::write(list_.get(), line.data(), bytes) < 0) {
      if (errno != EBUSY || os::now_ns() > give_up_ns) return;
      ::usleep(kRemovalRetryUs);
    }
  }
}

uint64_t UprobeGroup::define(const std::string& path, uint64_t file_offset) {
  const std::string uprobe = name_ + "/p" + std::to_string(count_);
  if (!command("p:" + uprobe + " " + path + ":" + std::to_string(file_offset))) {
    throw base::errno_error("tracefs refuses a uprobe");
  }
  ++count_;
  const auto id = os::read_number(tracefs_.directory() + "/events/" + uprobe + "/id");
  if (!id) throw base::Error("tracefs gives a uprobe no id");
  return *id;
}

bool UprobeGroup::command(const std::string& line) const {
  return ::write(list_.get(), (line + "\n").c_str(), line.size() + 1) > 0;
}

// The kernel keeps a uprobe that is in use, as by an agent in another pid namespace.
void UprobeGroup::remove_abandoned() const {
  std::vector<std::string> uprobes;
  os::for_each_line(list_path_, [&](std::string_view line) {
    const std::string_view word = os::take_word(line);
    if (word.starts_with("p:") && is_of_dead_agent(word.substr(2))) {
      uprobes.emplace_back(word.substr(2));
    }
  });
  for (const std::string& uprobe : uprobes) command("-:" + uprobe);
}

}  // namespace flame::agent::uprobes
