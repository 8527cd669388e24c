#include "bench/unwinding/truth/emulator.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <charconv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "common/base/elf_identity.h"
#include "common/base/error.h"

namespace flame::truth {
namespace {

constexpr uint64_t kBaseOf32BitGuests = 0x1000'0000'0000;
constexpr int kGdbTrap = 5;
constexpr uint32_t kThumbFlag = 0x20;
constexpr timeval kAnswerTimeout = {.tv_sec = 120};

uint64_t from_hex(std::string_view digits) {
  uint64_t value = 0;
  std::from_chars(digits.begin(), digits.end(), value, 16);
  return value;
}

uint64_t from_little_endian_hex(std::string_view digits) {
  return __builtin_bswap64(from_hex(digits)) >> (64 - 4 * digits.size());
}

}  // namespace

Emulator::Child::~Child() {
  if (pid <= 0) return;
  ::kill(pid, SIGKILL);
  ::waitpid(pid, nullptr, 0);
}

Emulator::Emulator(const Machine& machine, std::vector<std::string> command)
    : machine_(machine), guest_base_(machine.info.is_32_bit() ? kBaseOf32BitGuests : 0) {
  std::string directory = std::filesystem::temp_directory_path() / "unwind-truth-XXXXXX";
  if (::mkdtemp(directory.data()) == nullptr) throw base::errno_error("cannot make " + directory);
  const std::string path = directory + "/gdb";
  command.insert(command.begin() + 1, {"-g", path});
  if (guest_base_ != 0) command.insert(command.begin() + 1, {"-B", std::to_string(guest_base_)});
  start(command);
  connect(path);
  std::filesystem::remove_all(directory);
  if (!socket_) throw base::Error(command[0] + " ended before it ran the program");
  read_registers();
}

void Emulator::start(const std::vector<std::string>& command) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = const_cast<char*>(command[i].c_str());
  child_.pid = ::fork();
  if (child_.pid < 0) throw base::errno_error("cannot start " + command[0]);
  if (child_.pid != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
  char* no_environment[] = {nullptr};
  ::execvpe(arguments[0], arguments.data(), no_environment);
  std::perror(arguments[0]);
  ::_exit(127);
}

void Emulator::connect(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  while (::waitpid(child_.pid, nullptr, WNOHANG) == 0) {
    socket_.reset(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &kAnswerTimeout, sizeof kAnswerTimeout);
    if (::connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0)
      return;
    ::usleep(2000);
  }
  child_.pid = 0;
  socket_.reset();
}

std::string Emulator::ask(const std::string& request) {
  uint8_t sum = 0;
  for (const char letter : request) sum += letter;
  // Sent together, the acknowledgement costs no wake-up of its own.
  const std::string packet =
      fmt::format("{}${}#{:02x}", owes_acknowledgement_ ? "+" : "", request, sum);
  if (::send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL) < 0)
    throw base::errno_error("cannot write to qemu");
  std::string answer;
  while (answer.size() < 4 || answer[answer.size() - 3] != '#') {
    char buffer[4096];
    const ssize_t bytes = ::recv(socket_.get(), buffer, sizeof buffer, 0);
    if (bytes <= 0) throw base::Error(fmt::format("qemu was lost after {:x}", registers_.pc()));
    answer.append(buffer, bytes);
  }
  owes_acknowledgement_ = true;
  const size_t start = answer.find('$') + 1;
  return answer.substr(start, answer.size() - 3 - start);
}

void Emulator::read_registers() {
  const std::string answer = ask("g");
  std::string_view rest = answer;
  const size_t digits = 2 * machine_.info.word_bytes;
  for (const arch::Register reg : machine_.register_order()) {
    registers_.values[reg] = from_little_endian_hex(rest.substr(0, digits));
    rest = rest.substr(digits);
  }
  if (machine_.info.has_thumb)  // The status register comes last.
    registers_.is_thumb = (from_little_endian_hex(rest.substr(rest.size() - 8)) & kThumbFlag) != 0;
}

void Emulator::resume(const std::string& request) {
  const std::string stop = ask(request);
  if (!stop.starts_with('T') && !stop.starts_with('S'))
    throw base::Error(fmt::format("the program ended unseen after {:x}", registers_.pc()));
  const int signal = from_hex(stop.substr(1, 2));
  signal_ = signal == kGdbTrap ? 0 : signal;
  read_registers();
}

void Emulator::step() {
  resume(has_signal() ? fmt::format("vCont;S{:02x}", signal_) : "s");
}

void Emulator::step_over(uint32_t code) {
  const uint64_t next = registers_.pc() + sizeof code;
  step();
  if (!machine_.is_unsteppable_store(code)) return;
  step();  // The branch that tries again.
  run_to({{next}});
}

void Emulator::step_from(uint64_t address) {
  resume(fmt::format("s{:x}", address));
}

void Emulator::run_to(std::span<const uint64_t> addresses) {
  for (const uint64_t address : addresses) ask(fmt::format("Z0,{:x},1", address));
  resume("c");
  for (const uint64_t address : addresses) ask(fmt::format("z0,{:x},1", address));
}

std::string Emulator::read(uint64_t address, size_t bytes) const {
  std::string data(bytes, '\0');
  const iovec local = {data.data(), bytes};
  const iovec remote = {reinterpret_cast<void*>(guest_base_ + address), bytes};
  const ssize_t got = ::process_vm_readv(child_.pid, &local, 1, &remote, 1, 0);
  if (got < 0 && errno != EFAULT) throw base::errno_error("cannot read qemu's memory");
  data.resize(std::max<ssize_t>(got, 0));
  return data;
}

uint64_t Emulator::word_at(uint64_t address) const {
  uint64_t word = 0;
  read(address, machine_.info.word_bytes).copy(reinterpret_cast<char*>(&word), sizeof word);
  return word;
}

// qemu maps the program's files itself, and only its own are executable to the real kernel.
std::vector<Module> Emulator::modules() const {
  std::vector<Module> modules;
  std::ifstream maps(fmt::format("/proc/{}/maps", child_.pid));
  std::string last_path;
  bool is_listed = false;
  for (std::string line; std::getline(maps, line);) {
    std::string range, permissions, offset, device, inode, path;
    std::istringstream fields(line);
    fields >> range >> permissions >> offset >> device >> inode >> std::ws;
    if (!std::getline(fields, path) || !path.starts_with('/')) continue;
    if (path != std::exchange(last_path, path)) {
      const base::UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
      const auto identity = base::read_elf_identity(base::read_from_fd(file.get()));
      is_listed = identity && identity->arch == machine_.arch && from_hex(offset) == 0;
      if (!is_listed) continue;
      const base::LoadSegment& first = identity->segments.at(0);
      const uint64_t start = from_hex(range) - guest_base_;
      modules.push_back({.path = path, .bias = start - (first.link_address - first.file_offset)});
    }
    if (is_listed && permissions[2] == 'x') {
      modules.pop_back();
      is_listed = false;
    }
  }
  return modules;
}

}  // namespace flame::truth
