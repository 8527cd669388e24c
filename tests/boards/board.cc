#include "tests/boards/board.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdio>
#include <cstdlib>

#include "common/base/error.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

constexpr BoardModel kModels[] = {
    {"riscv64-5.10", "riscv64", "5.10.", Cycles::kDoNotSample, true},
    {"riscv64-5.10-smp", "riscv64", "5.10.", Cycles::kDoNotSample},
    {"riscv64-5.10-vmalloc", "riscv64", "5.10.", Cycles::kDoNotSample},
    {"riscv64-5.10-lowres", "riscv64", "5.10.", Cycles::kDoNotSample},
    {"riscv64-5.10-no-idle", "riscv64", "5.10.", Cycles::kDoNotSample},
    {"riscv64-5.10-disk", "riscv64", "5.10.", Cycles::kDoNotSample},
    {"riscv64-5.10-small", "riscv64", "5.10.", Cycles::kDoNotSample},
    {"local", "native", "", Cycles::kUnknown, true},
    {"riscv64", "riscv64", "6.12.", Cycles::kSample},
    {"riscv64-no-pmu", "riscv64", "6.12.", Cycles::kDoNotSample},
    {"thead-c906", "riscv64", "6.12.", Cycles::kDoNotSample},
    {"aarch64", "aarch64", "6.12.", Cycles::kSample, true},
    {"aarch64-5.10", "aarch64", "5.10.", Cycles::kSample},
    {"aarch64-sve", "aarch64", "6.12.", Cycles::kSample},
    {"aarch64-smp", "aarch64", "6.12.", Cycles::kSample},
    {"armv7", "armv7", "6.12.", Cycles::kDoNotSample, true},
};

constexpr char kGreeting[] = "The board is up";
// The first boot downloads or builds a kernel.
constexpr std::chrono::minutes kBootTimeout(20);
constexpr timeval kCommandTimeout{.tv_sec = 180};

const BoardModel& find_model(std::string_view name) {
  for (const BoardModel& model : kModels) {
    if (model.name == name) return model;
  }
  throw base::Error(fmt::format("there is no board named '{}'", name));
}

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

std::string receive(std::FILE* stream, size_t size) {
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, stream) != size)
    throw base::Error("the board's answer is cut");
  return bytes;
}

// The other end is guest/run-command.
RunResult run_through(int port, const std::string& command) {
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(fdopen(fd, "r"), std::fclose);
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &kCommandTimeout, sizeof kCommandTimeout);
  const sockaddr_in address = loopback(port);
  const std::string line = command + '\n';
  RunResult result;
  size_t out_bytes = 0;
  size_t err_bytes = 0;
  if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      send(fd, line.data(), line.size(), MSG_NOSIGNAL) < 0 ||
      std::fscanf(stream.get(), "%d %zu %zu%*c", &result.status, &out_bytes, &err_bytes) != 3) {
    throw base::errno_error("the board did not answer: " + command);
  }
  result.out = receive(stream.get(), out_bytes);
  result.err = receive(stream.get(), err_bytes);
  return result;
}

RunOptions with_local_programs() {
  const char* path = std::getenv("PATH");
  return {.environment = {{"PATH", fmt::format("{}:{}:{}", stripped_workloads(), build_path("bin"),
                                               path != nullptr ? path : "/bin")}}};
}

}  // namespace

ReservedPort::ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket_.get(), generic, size) != 0 || getsockname(socket_.get(), generic, &size) != 0) {
    throw base::errno_error("cannot reserve a port");
  }
  number_ = ntohs(address.sin_port);
}

std::string ReservedPort::address() const {
  return fmt::format("127.0.0.1:{}", number_);
}

Board::Board(std::string_view name) : model_(find_model(name)) {
  if (model_.arch != "native") boot();
}

void Board::boot() {
  // On a loaded machine, a moment of an emulated board can last many seconds.
  setenv("FLAME_LINK_TIMEOUT", "60s", 0);
  qemu_ = std::make_unique<Process>(
      Arguments{source_path("tests/boards/boot"), "--build", build_path(""), "--forward",
                fmt::format("{}:{}", agent_port_.number(), kAgentPort), "--forward",
                fmt::format("{}:{}", spare_port_.number(), kSparePort), "--command-port",
                std::to_string(command_port_.number()), std::string(model_.name)},
      RunOptions{.timeout = kBootTimeout});
  const std::string greeting = qemu_->wait_for_line(kGreeting);
  if (greeting.find(fmt::format(": {}", model_.kernel)) == std::string::npos) {
    throw base::Error(fmt::format("expected kernel {}x. {}", model_.kernel, greeting));
  }
  output_of(fmt::format("FLAME_TOKEN={} flameagent >/tmp/agent.log 2>&1 &", kToken));
  wait_for_listener(kAgentPort);
}

std::string Board::address() const {
  return emulated() ? agent_port_.address() : "local";
}

std::string Board::workload_path(std::string_view name) const {
  return fmt::format("{}/{}", emulated() ? "/opt" : stripped_workloads(), name);
}

RunResult Board::run(const std::string& command) const {
  if (emulated()) return run_through(command_port_.number(), command);
  return test::run({"sh", "-c", command}, with_local_programs());
}

std::string Board::output_of(const std::string& command) const {
  RunResult result = run(command);
  if (result.status != 0) {
    throw base::Error(fmt::format("status {} from: {}\n{}", result.status, command, result.err));
  }
  return std::move(result.out);
}

void Board::wait_until(const std::string& condition) const {
  output_of(fmt::format("for try in $(seq 600); do {} && exit; sleep 0.1; done; false", condition));
}

void Board::wait_for_listener(int port) const {
  wait_until(fmt::format("netstat -ltn | grep -q ':{} '", port));
}

// The console of a quiet kernel shows no warnings. Those left out are of the emulator's speed, or
// of a case's own unplugging of a CPU. Level 12 is a warning from /dev/kmsg.
std::string Board::take_kernel_warnings() const {
  if (!emulated()) return "";
  // Any recording may cause this one: see require_harmless_warnings in the agent.
  const char* of_stack_copy =
      model_.arch == "armv7" ? "/WARNING.* perf_event_output_forward/,/end trace/d" : "";
  return output_of(fmt::format(
      "dmesg -r -c | sed '{}' | grep -E '^<([0-4]|12)>' | grep -v -e 'hrtimer: interrupt took' "
      "-e 'RT throttling' -e 'DL replenish lagged' -e 'no longer affine to cpu' "
      "-e 'may not have stopped: 3' -e 'cut here'; true",
      of_stack_copy));
}

std::string Board::logs() const {
  if (!emulated()) return "";
  const std::string output = qemu_->out() + qemu_->err();
  const std::string console = "--- console\n" + output.substr(output.find(kGreeting));
  try {
    return console + "--- agent\n" + output_of("tail -n 20 /tmp/agent.log");
  } catch (const base::Error& error) {
    return console + error.what();
  }
}

BoardJob::BoardJob(const std::string& command) {
  if (board().emulated()) {
    pid_ = board().output_of(command + " >/dev/null 2>&1 & printf $!");
  } else {
    local_ =
        std::make_unique<Process>(Arguments{"sh", "-c", "exec " + command}, with_local_programs());
    pid_ = std::to_string(local_->pid());
  }
}

BoardJob::~BoardJob() {
  if (local_) return;
  try {
    board().run("kill -KILL " + pid_);
  } catch (const base::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
}

}  // namespace flame::test
