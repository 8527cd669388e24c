#include "tests/agent/support/fake_host.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "tests/support/programs.h"

namespace flame::test {

base::UniqueFd connect_to_loopback(uint16_t port) {
  base::UniqueFd fd(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (::connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw base::errno_error("cannot connect");
  }
  return fd;
}

std::string host_greeting(const std::string& version) {
  wire::Request request;
  request.mutable_hello()->set_version(version);
  request.mutable_hello()->set_timeout_ms(600'000);
  return wire::preamble() + wire::control_packet(request.SerializeAsString());
}

FakeHost::FakeHost() {
  std::array<int, 2> in{};
  std::array<int, 2> out{};
  if (::pipe2(in.data(), O_CLOEXEC) != 0 || ::pipe2(out.data(), O_CLOEXEC) != 0) {
    throw base::errno_error("cannot make a pipe");
  }
  to_agent_.reset(in[1]);
  from_agent_.reset(out[0]);
  const std::string program = flameagent_path();
  agent_pid_ = ::fork();
  if (agent_pid_ == 0) {
    ::dup2(in[0], STDIN_FILENO);
    ::dup2(out[1], STDOUT_FILENO);
    ::dup2(STDERR_FILENO, 40);
    ::setenv("FLAME_TOKEN", "a-token-that-must-not-leak", 1);
    ::execl(program.c_str(), program.c_str(), "--stdio", nullptr);
    ::_exit(127);
  }
  ::close(in[0]);
  ::close(out[1]);
  greet();
}

FakeHost::FakeHost(uint16_t port, std::string_view token)
    : from_agent_(connect_to_loopback(port)),
      to_agent_(::fcntl(from_agent_.get(), F_DUPFD_CLOEXEC, 0)) {
  channel_.emplace(net::SecureChannel::Role::kHost, token);
  write_raw(channel_->take_outgoing());
  read_until([this] { return channel_->established(); });
  greet();
}

void FakeHost::greet() {
  std::signal(SIGPIPE, SIG_IGN);
  send_bytes(host_greeting());
  read_until([this] { return !heard.replies.empty(); });
}

void FakeHost::start(const options::RecordingFlags& flags) {
  wire::Request request;
  *request.mutable_start_recording() = options::parse_recording_flags(flags);
  heard.failure.clear();
  heard.records.clear();
  heard.contents.clear();
  heard.times_ns.clear();
  send(request);
}

void FakeHost::stop() {
  wire::Request request;
  request.mutable_stop();
  send(request);
}

void FakeHost::send(const wire::Request& request) {
  send_bytes(wire::control_packet(request.SerializeAsString()));
}

void FakeHost::send_bytes(std::string_view bytes) {
  if (!channel_) return write_raw(bytes);
  channel_->send(bytes);
  write_raw(channel_->take_outgoing());
}

void FakeHost::write_raw(std::string_view bytes) {
  if (!bytes.empty() && ::write(to_agent_.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    throw base::errno_error("cannot write to the agent");
  }
}

void FakeHost::read_until(const std::function<bool()>& done) {
  const time_t deadline_s = std::time(nullptr) + 60;
  std::array<char, 65536> buffer;
  while (!done()) {
    if (std::time(nullptr) > deadline_s)
      throw base::Error("the agent took too long: " + heard.failure);
    pollfd readable{from_agent_.get(), POLLIN};
    if (::poll(&readable, 1, 100) != 1) continue;
    const ssize_t count = ::read(from_agent_.get(), buffer.data(), buffer.size());
    if (count <= 0) throw base::Error("the agent hung up");
    const std::string_view bytes(buffer.data(), count);
    heard.feed(channel_ ? channel_->receive(bytes) : std::string(bytes));
    if (channel_) write_raw(channel_->take_outgoing());
  }
}

Transcript& FakeHost::finish() {
  read_until([this] { return heard.ended() || !heard.failure.empty(); });
  return heard;
}

Transcript& FakeHost::record(const options::RecordingFlags& flags) {
  start(flags);
  return finish();
}

wire::BinaryChunk FakeHost::fetch(uint32_t binary_id) {
  wire::Request request;
  request.mutable_fetch_binary()->set_binary_id(binary_id);
  send(request);
  wire::BinaryChunk whole;
  size_t next = heard.replies.size();
  read_until([&] {
    for (; next < heard.replies.size(); ++next) {
      const std::string before = whole.data();
      whole.MergeFrom(heard.replies[next].binary_chunk());
      whole.set_data(before + heard.replies[next].binary_chunk().data());
    }
    return whole.last();
  });
  return whole;
}

int FakeHost::hang_up() {
  to_agent_.reset();
  int status = 0;
  if (agent_pid_ > 0) ::waitpid(std::exchange(agent_pid_, 0), &status, 0);
  from_agent_.reset();
  return status;
}

}  // namespace flame::test
