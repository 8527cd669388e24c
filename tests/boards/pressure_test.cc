// Recordings that the link or the board can hardly carry.

#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "common/base/error.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

// Carries one connection on loopback, and the agent's side of it at 500 kbit/s.
class SlowLink {
 public:
  explicit SlowLink(uint16_t agent_port) {
    // Or the relay's own buffer would take seconds of samples.
    const int buffer_bytes = 16 << 10;
    setsockopt(agent_.get(), SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof buffer_bytes);
    sockaddr_in address{AF_INET, htons(agent_port), {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (connect(agent_.get(), generic, size) != 0)
      throw base::errno_error("cannot reach the agent");
    address.sin_port = 0;
    if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 1) != 0 ||
        getsockname(listener_.get(), generic, &size) != 0) {
      throw base::errno_error("cannot listen");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::thread([this] { relay(); });
  }
  SlowLink(const SlowLink&) = delete;
  SlowLink& operator=(const SlowLink&) = delete;
  ~SlowLink() {
    shutdown(listener_.get(), SHUT_RDWR);
    shutdown(agent_.get(), SHUT_RDWR);
    thread_.join();
  }

  std::string address() const { return fmt::format("127.0.0.1:{}", port_); }

 private:
  static constexpr std::chrono::microseconds kTimePerByte{16};

  // Returns 0 at the end.
  static ssize_t pass(int from, int to) {
    std::array<char, 2500> bytes{};
    const ssize_t count = read(from, bytes.data(), bytes.size());
    return count > 0 && send(to, bytes.data(), count, MSG_NOSIGNAL) == count ? count : 0;
  }

  void relay() const {
    const base::UniqueFd host(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    std::array<pollfd, 2> ends{{{host.get(), POLLIN}, {agent_.get(), POLLIN}}};
    while (host && poll(ends.data(), ends.size(), -1) > 0) {
      if (ends[0].revents != 0 && pass(host.get(), agent_.get()) == 0) return;
      if (ends[1].revents == 0) continue;
      const ssize_t count = pass(agent_.get(), host.get());
      if (count == 0) return;
      std::this_thread::sleep_for(count * kTimePerByte);
    }
  }

  base::UniqueFd agent_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  base::UniqueFd listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int port_ = 0;
  std::thread thread_;
};

// CPython's stacks are large and varied, so they fill the link.
constexpr char kFiller[] =
    "s = open(__import__('ast').__file__).read()\nwhile 1: compile(s, '', 'exec')";

using Pressure = BoardTest;

TEST_F(Pressure, ASlowLinkShedsSamplesEvenlyAndStillNamesALibraryLoadedLate) {
  if (board().emulated()) GTEST_SKIP() << "an emulated board's clock is not the link's";
  Process agent({flameagent_path(), "--listen", "127.0.0.1:0"},
                {.environment = {{"FLAME_TOKEN", kToken}}});
  const std::string line = agent.wait_for_line("listening on 127.0.0.1:");
  // The link is full by the time that `shares` starts, and loads its plugin.
  const auto record_for = [&](int seconds) {
    const SlowLink link(std::stoi(line.substr(line.rfind(':') + 1)));
    const std::string script = fmt::format("/usr/bin/python3 -c \"{}\" & sleep 1; {} {}", kFiller,
                                           board().workload_path("shares"), seconds);
    const std::string recording = new_recording_path();
    const RunResult connected =
        flamehost({"connect", link.address(), "-e", "cpu-clock", "-c", "100000", "--call-graph",
                   "dwarf,8192", "--sysroot", "/", "-s", unstripped_workloads("native"), "-o",
                   recording, "--", "sh", "-c", script});
    EXPECT_EQ(connected.status, 0) << connected;
    Profiled profiled = analyse(recording);
    profiled.messages = connected.err;
    return profiled;
  };
  Profiled profiled = record_for(2);
  // A loaded machine makes samples slowly.
  if (profiled.messages.find("link was down or too slow") == std::string::npos ||
      profiled.stacks.with("shares").total() <= 300) {
    profiled = record_for(15);
  }

  for (const char* words : {"link was down or too slow", "-c 1000000", "--unwind board"}) {
    EXPECT_NE(profiled.messages.find(words), std::string::npos) << profiled.messages;
  }
  const FoldedStacks late = profiled.stacks.with("shares");
  ASSERT_GT(late.total(), 300) << profiled.stacks;
  fmt::print("  {:.1f}% of {} in the plugin\n", late.percent("plugin_filter"), late.total());
  EXPECT_NEAR(late.percent("call_plugin;plugin_entry;plugin_filter"), 25, 12) << late;
}

using BusyBoard = EmulatedBoardTest;

TEST_F(BusyBoard, LosesNothingOfTheWholeSystemWhileProgramsComeAndGo) {
  const BoardJob running("shares");
  const BoardJob starting("sh -c 'while :; do family-child 1000000; done'");
  const Profiled profiled = record({"-a", "-d", "1s"});
  EXPECT_EQ(profiled.messages.find("ring buffer was full"), std::string::npos) << profiled.messages;
  EXPECT_GT(profiled.stacks.total(), 100);
}

}  // namespace
}  // namespace flame::test
