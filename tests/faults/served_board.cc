#include "tests/faults/served_board.h"

#include <arpa/inet.h>
#include <poll.h>

#include <array>
#include <fstream>

#include "tests/agent/support/fake_host.h"

namespace flame::test {
namespace {

using namespace std::chrono_literals;

std::string proc_path(const Process& process, const std::string& name) {
  return "/proc/" + std::to_string(process.pid()) + "/" + name;
}

}  // namespace

bool is_running(const std::string& pid) {
  return std::ifstream("/proc/" + pid + "/cmdline").get() != EOF;
}

ServedBoard::ServedBoard(const std::string& flags, const std::string& setup)
    : agent(
          {"sh", "-c", setup + R"( && exec "$0" --listen 127.0.0.1:0 )" + flags, flameagent_path()},
          options()) {
  const std::string line = agent.wait_for_line("listening on ");
  port = std::stoi(line.substr(line.rfind(':') + 1));
}

RunOptions ServedBoard::options() const {
  return user.options({.environment = {{"FLAME_TOKEN", kAgentToken}}, .timeout = 60s});
}

RunResult ServedBoard::flamehost(const Arguments& arguments) const {
  return user.flamehost(arguments, options());
}

size_t ServedBoard::count_entries(const std::string& directory) const {
  return std::distance(std::filesystem::directory_iterator(proc_path(agent, directory)), {});
}

uint64_t ServedBoard::anonymous_kb() const {
  const std::string text = read_file(proc_path(agent, "smaps_rollup"));
  return std::stoull(text.substr(text.find(':', text.find("Anonymous:")) + 1));
}

double ServedBoard::cpu_seconds() const {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(agent.pid(), &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw base::Error("cannot read the agent's processor time");
  }
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

Caller::Caller(uint16_t port, const std::string& from)
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in own{AF_INET, 0, {inet_addr(from.c_str())}};
  const sockaddr_in agent{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  net::set_socket_option(socket_.get(), IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
      connect(socket_.get(), reinterpret_cast<const sockaddr*>(&agent), sizeof agent) != 0) {
    throw base::errno_error("cannot connect");
  }
}

void Caller::write_raw(std::string_view bytes) {
  send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void Caller::write(std::string_view plaintext) {
  if (!channel_) throw base::Error("there has been no handshake");
  channel_->send(plaintext);
  write_raw(channel_->take_outgoing());
}

void Caller::say_hello(std::string_view token) {
  write_raw(channel_.emplace(net::SecureChannel::Role::kHost, token).take_outgoing());
}

void Caller::await_answer() {
  pollfd readable{socket_.get(), POLLIN};
  if (poll(&readable, 1, 60'000) != 1) throw base::Error("the agent took too long");
}

std::string Caller::read_raw() {
  await_answer();
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(socket_.get(), buffer.data(), buffer.size());
  if (count <= 0) throw base::Error("the agent hung up");
  return {buffer.data(), static_cast<size_t>(count)};
}

void Caller::read_until(const std::function<bool()>& done) {
  while (channel_ && !done()) {
    heard.feed(channel_->receive(read_raw()));
    write_raw(channel_->take_outgoing());
  }
}

void Caller::finish_handshake() {
  read_until([this] { return !heard.replies.empty(); });
}

void Caller::log_in() {
  say_hello();
  finish_handshake();
  write(host_greeting());
}

}  // namespace flame::test
