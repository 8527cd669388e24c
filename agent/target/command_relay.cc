#include "agent/target/command_relay.h"

#include <poll.h>

#include <algorithm>

#include "agent/os/system.h"

namespace flame::agent::target {
namespace {

// A command's output is throttled long before any sample is dropped. In an outage, the sink drops
// the output instead, so that the command runs on.
constexpr size_t kHoldOutputAboveBacklogBytes = output::SampleDropper::kLeastBacklogBytes / 8;
constexpr uint64_t kHeldOutputRetryNs = 10 * base::kNsPerMs;
constexpr int kLastOutputChunks = 16;

bool pass_on_output(Command& command, output::RecordingSink& sink) {
  const std::string data = command.read_output();
  if (!data.empty()) sink.on_command_output(data);
  return !data.empty();
}

}  // namespace

bool wait_relaying_output(const os::StopSignal& stop, uint64_t timeout_ns, Command* command,
                          output::RecordingSink& sink, std::span<const base::UniqueFd> others,
                          std::initializer_list<pollfd*> also) {
  int output_fd = command ? command->output_fd() : -1;
  if (output_fd >= 0 && sink.backlog_before_output() > kHoldOutputAboveBacklogBytes) {
    output_fd = -1;
    timeout_ns = std::min(timeout_ns, kHeldOutputRetryNs);
  }
  std::vector<pollfd> fds = {
      {stop.fd(), POLLIN}, {output_fd, POLLIN}, {command ? command->exit_fd() : -1, POLLIN}};
  for (const base::UniqueFd& other : others) fds.push_back({other.get(), POLLIN});
  for (const pollfd* other : also) fds.push_back(*other);
  ::poll(fds.data(), fds.size(),
         static_cast<int>((timeout_ns + base::kNsPerMs - 1) / base::kNsPerMs));
  size_t place = fds.size() - also.size();
  for (pollfd* other : also) *other = fds[place++];
  if (command && fds[1].revents != 0) pass_on_output(*command, sink);
  return fds[0].revents != 0;
}

void finish_command(Command& command, output::RecordingSink& sink, wire::End& end) {
  if (const auto status = command.status()) {
    status->signalled ? end.set_signal(status->number) : end.set_exit_code(status->number);
  }
  command.end();
  for (int chunks = 0; chunks < kLastOutputChunks && pass_on_output(command, sink);) ++chunks;
}

}  // namespace flame::agent::target
