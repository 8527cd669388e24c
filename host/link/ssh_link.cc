#include "host/link/ssh_link.h"

#include <mbedtls/sha256.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <csignal>
#include <optional>

#include "common/base/strings.h"
#include "common/net/plain_socket.h"
#include "host/link/agent_paths.h"
#include "host/link/child_process.h"
#include "host/link/start_agent_script.h"
#include "host/support/input_file.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::link {
namespace {

using namespace std::chrono_literals;

// Marks the shell's answers among whatever else a login prints.
constexpr std::string_view kTag = "flamehost-answer:";
constexpr size_t kLongestAnswer = 8192;
constexpr auto kPromptCheckInterval = 10ms;
constexpr auto kStopCheckInterval = 100ms;
// So many link timeouts for the shell to take in 128 KiB of the agent, or to check all of it.
constexpr int kShellSilenceFactor = 4;
constexpr auto kConfigSilence = 3s;
constexpr size_t kLongestConfig = 1 << 16;

std::string shell_quoted(const std::string& text) {
  return "'" + boost::replace_all_copy(text, "'", R"('\'')") + "'";
}

std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  mbedtls_sha256_ret(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                     digest.data(), 0);
  return support::to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

// The board runs a bare `sh` and gets its commands on standard input, so that nothing has to be
// quoted for a login shell of unknown kind. Ctrl-Z at a prompt is ignored: it would stop a jump
// host's ssh, which is not our child, unnoticed.
std::vector<std::string> ssh_command(const SshAddress& board, const std::string& command) {
  std::vector<std::string> words = {
      "/bin/sh",           "-c", "trap '' TSTP; exec " + command + R"( "$@")", "sh", "-T", "-o",
      "RemoteCommand=none"};
  if (!board.user.empty()) words.insert(words.end(), {"-l", board.user});
  if (board.port) words.insert(words.end(), {"-p", std::to_string(*board.port)});
  words.insert(words.end(), {board.host, "exec sh"});
  return words;
}

// What ssh makes of the name, by its config. Nothing from an ssh that has no -G.
std::string read_ssh_config(const SshAddress& board, const std::string& command) {
  Transport ssh =
      Transport::to_child(std::make_unique<ChildProcess>(ssh_command(board, command + " -G"),
                                                         ChildProcess::Kind::kMayPrompt),
                          [](std::string_view) {});
  std::string config;
  while (config.size() < kLongestConfig) {
    const Transport::Reading reading = ssh.read(kConfigSilence);
    if (reading.outcome != Transport::Outcome::kBytes) break;
    config += reading.bytes;
  }
  return config;
}

// Behind a jump host, the board's name may here be another machine's.
PlainRoute route_beside_ssh(const SshAddress& board, const std::string& command) {
  PlainRoute route{board.host};
  const std::string config = read_ssh_config(board, command);
  for (const std::string_view line : base::split(config, "\n")) {
    const std::vector<std::string_view> words = base::split(line, " ");
    if (words.size() < 2) continue;
    if (words[0] == "hostname") route.host = words[1];
    if ((words[0] == "proxyjump" || words[0] == "proxycommand") && words[1] != "none") {
      throw base::Error(
          "ssh reaches " + board.host +
          " through a jump host or proxy; run flamehost on a machine with a direct route, "
          "or start flameagent on the board and give its HOST:PORT");
    }
  }
  return route;
}

// A dialogue with the board's shell. A shell reads ahead, so nothing is sent until all that was
// sent before has been answered.
class Login {
 public:
  Login(const SshAddress& board, const SshSettings& settings)
      : Login(board.text(), settings,
              std::make_unique<ChildProcess>(ssh_command(board, settings.command),
                                             ChildProcess::Kind::kMayPrompt)) {
    transport_.set_plain_route(
        [board, command = settings.command] { return route_beside_ssh(board, command); });
  }

  Transport start_agent() && { return run_agent(log_in(), "--stdio"); }

  Transport rejoin_agent(const std::string& socket_name, const std::stop_token& stop) && try {
    stop_ = stop;
    return run_agent(log_in_again(), "--rejoin=" + socket_name);
  } catch (const base::Error&) {
    transport_.hang_up();
    throw;
  }

 private:
  Transport run_agent(const std::string& machine, const std::string& flag) {
    transport_.set_timeout(shell_silence());
    const std::string agent = support::read_input(agent_for(machine));
    // In braces, the shell reads all of it before it runs any.
    transport_.write("{ tag=" + std::string(kTag) + " parent=" + shell_quoted(settings_.agent_dir) +
                     " size=" + std::to_string(agent.size()) + " digest=" + sha256_hex(agent) +
                     " flag=" + flag + "\n" + kStartAgentScript + "}\n");
    std::string answer = await_answer();
    if (answer == "send") {
      settings_.note("Uploading the " + machine + " agent (" + support::size_text(agent.size()) +
                     ") to " + board_);
      transport_.write(agent);
      answer = await_answer();
    }
    if (answer != "ready") throw base::Error(board_ + ": " + answer.substr(answer.find(' ') + 1));
    return std::move(transport_);
  }

  Login(std::string board, const SshSettings& settings, std::unique_ptr<ChildProcess> ssh)
      : board_(std::move(board)),
        settings_(settings),
        ssh_(*ssh),
        transport_(Transport::to_child(std::move(ssh), settings.on_errors)) {}

  // Returns what uname -m prints. There is no time limit, since the user may be typing a password.
  std::string log_in() {
    transport_.catch_interrupts();
    transport_.write("echo " + std::string(kTag) + " $(uname -m)\n");
    std::optional<std::string> machine;
    while (!machine) {
      const Transport::Reading reading = transport_.read(kPromptCheckInterval);
      if (reading.outcome == Transport::Outcome::kInterrupted) end_as_interrupted();
      if (reading.outcome == Transport::Outcome::kClosed) {
        throw base::Error("cannot log in to " + board_ +
                          " and run sh there; check that ssh alone can, " +
                          "and give any options that it needs with --ssh 'ssh OPTIONS'");
      }
      if (ssh_.has_stopped()) {
        transport_.relay_errors();
        ssh_.resume_on_terminal();
      }
      machine = find_answer(reading.bytes);
    }
    ssh_.take_terminal_back();
    transport_.release_interrupts();
    return *machine;
  }

  // On a thread that may be told to stop. While ssh has the terminal, Ctrl-C reaches only ssh.
  std::string log_in_again() {
    transport_.write("echo " + std::string(kTag) + " $(uname -m)\n");
    const net::Deadline deadline = net::deadline_in(shell_silence());
    for (bool has_prompted = false; has_prompted || !net::has_passed(deadline);) {
      const Transport::Reading reading = transport_.read(kPromptCheckInterval);
      if (reading.outcome == Transport::Outcome::kClosed && has_prompted) {
        throw CannotResume("the second login was not completed");
      }
      if (reading.outcome == Transport::Outcome::kClosed || stop_.stop_requested()) break;
      if (ssh_.has_stopped()) {
        if (!settings_.resuming.may_prompt) throw base::Error("ssh needed a password; use a key");
        has_prompted = true;
        ssh_.resume_on_terminal();
      }
      if (const std::optional<std::string> machine = find_answer(reading.bytes)) {
        ssh_.take_terminal_back();
        return *machine;
      }
    }
    throw base::Error("ssh could not log in");
  }

  void end_as_interrupted() {
    ssh_.terminate();
    ssh_.take_terminal_back();
    transport_.release_interrupts();
    std::raise(SIGINT);
  }

  std::filesystem::path agent_for(const std::string& machine) const {
    try {
      return agent_path(machine);
    } catch (const base::UsageError&) {
      throw base::Error("there is no agent for " + board_ + ", where uname -m prints '" + machine +
                        "'");
    }
  }

  std::chrono::seconds shell_silence() const {
    return settings_.link_timeout * kShellSilenceFactor;
  }

  std::string await_answer() {
    for (std::chrono::milliseconds silence{};;) {
      const Transport::Reading reading = transport_.read(kStopCheckInterval);
      silence =
          reading.outcome == Transport::Outcome::kTimedOut ? silence + kStopCheckInterval : 0ms;
      if (reading.outcome == Transport::Outcome::kClosed || silence >= shell_silence() ||
          stop_.stop_requested()) {
        if (reading.outcome == Transport::Outcome::kTimedOut) transport_.hang_up();
        throw base::Error("the login to " + board_ + " was lost before the agent had started");
      }
      if (std::optional<std::string> answer = find_answer(reading.bytes)) return *answer;
    }
  }

  // What follows an answer may be the agent's first bytes, so it is left to be read.
  std::optional<std::string> find_answer(std::string_view bytes) {
    for (size_t end = 0; (end = bytes.find('\n')) != bytes.npos;) {
      const std::string line = std::exchange(partial_line_, {}).append(bytes.substr(0, end));
      bytes.remove_prefix(end + 1);
      if (const size_t tag = line.find(kTag); tag != line.npos) {
        transport_.put_back(bytes);
        return std::string(base::trimmed(std::string_view(line).substr(tag + kTag.size())));
      }
    }
    partial_line_ += bytes;
    partial_line_.erase(0, std::max(partial_line_.size(), kLongestAnswer) - kLongestAnswer);
    return std::nullopt;
  }

  std::string board_;
  const SshSettings& settings_;
  ChildProcess& ssh_;  // The transport owns it.
  Transport transport_;
  std::string partial_line_;
  std::stop_token stop_;
};

// A shared master connection would be as dead as the first login. Failed attempts are not shown.
Redial redial_over_ssh(const SshAddress& board, SshSettings settings) {
  settings.command +=
      " -o ControlPath=none -o ConnectTimeout=" + std::to_string(settings.link_timeout.count());
  settings.note = settings.on_errors = [](std::string_view) {};
  return [board, settings](const std::string& socket_name, const std::stop_token& stop) {
    return Login(board, settings).rejoin_agent(socket_name, stop);
  };
}

}  // namespace

AgentLink open_ssh_link(const SshAddress& board, const SshSettings& settings) {
  AgentLink link(Login(board, settings).start_agent(), board.text(), std::nullopt,
                 settings.link_timeout, settings.resuming, redial_over_ssh(board, settings));
  link.set_credential(settings.command);
  return link;
}

}  // namespace flame::host::link
