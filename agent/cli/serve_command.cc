#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "agent/cli/commands.h"
#include "agent/os/system.h"
#include "agent/server/server.h"
#include "common/base/error.h"
#include "common/base/unique_fd.h"
#include "common/net/token.h"

namespace flame::agent::cli {
namespace {

enum { kListen = kFirstLongFlag, kTokenFile, kStdio, kRejoin, kNoCommands };

struct Token {
  std::string text;
  bool is_given = false;
  std::string file;         // Empty if it is in none.
  std::string whereabouts;  // Where a generated token is kept.
};

server::ListenAddress parse_listen_address(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = base::parse_number<uint16_t>(text.substr(colon + 1));
  if (!port) {
    throw base::UsageError(
        "--listen takes PORT or ADDRESS:PORT, such as 7100 or 127.0.0.1:7100, not '" +
        std::string(text) + "'");
  }
  std::string_view address = text.substr(0, colon == std::string_view::npos ? 0 : colon);
  if (address.starts_with('[') && address.ends_with(']')) {
    address = address.substr(1, address.size() - 2);
  }
  return {address == "localhost" ? "127.0.0.1" : std::string(address), *port};
}

std::string kept_token_path() {
  for (const auto& [variable, below] : {std::pair("XDG_CONFIG_HOME", ""), {"HOME", "/.config"}}) {
    const char* directory = std::getenv(variable);
    if (directory == nullptr || *directory != '/') continue;
    return std::string(directory) + below + "/flameagent/token";
  }
  throw base::Error("HOME is not set");
}

Token find_token(const std::string& token_file) {
  if (const auto given = net::given_token(token_file)) return {*given, true, token_file};
  Token token{net::random_token()};
  try {
    const std::string path = kept_token_path();
    if (::access(path.c_str(), F_OK) == 0) {
      token.text = net::read_token_file(path);
    } else {
      net::save_token_file(path, token.text);
    }
    token.file = path;
    token.whereabouts = "The token is kept in " + path + ".";
  } catch (const base::Error& error) {
    token.whereabouts = std::string("The token cannot be kept (") + error.what() +
                        "), so it changes at each start; --token-file gives a lasting one.";
  }
  return token;
}

// The IPv4 addresses of the interfaces that are up, without loopback.
std::vector<std::string> board_addresses() {
  const base::UniqueFd handle(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  std::array<ifreq, 32> interfaces{};
  ifconf list{sizeof interfaces, {reinterpret_cast<char*>(interfaces.data())}};
  if (::ioctl(handle.get(), SIOCGIFCONF, &list) != 0) return {};
  std::vector<std::string> addresses;
  for (size_t i = 0; i < list.ifc_len / sizeof(ifreq); ++i) {
    ifreq& entry = interfaces[i];
    std::array<char, INET_ADDRSTRLEN> text{};
    ::inet_ntop(AF_INET, &reinterpret_cast<sockaddr_in&>(entry.ifr_addr).sin_addr, text.data(),
                text.size());
    if (::ioctl(handle.get(), SIOCGIFFLAGS, &entry) == 0 &&
        (entry.ifr_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING) {
      addresses.emplace_back(text.data());
    }
  }
  return addresses;
}

// systemd names the stream that it logs.
bool is_journal(const struct stat& output) {
  const char* stream = std::getenv("JOURNAL_STREAM");
  return stream && stream == std::to_string(output.st_dev) + ":" + std::to_string(output.st_ino);
}

// Returns false if standard error is a log that others may read. A file that was truncated for the
// agent, as by `2>FILE`, is the agent's own, and is made private instead.
bool make_output_private() {
  struct stat output {};
  if (::fstat(STDERR_FILENO, &output) != 0 || is_journal(output)) return false;
  const bool is_open_file = S_ISREG(output.st_mode) && output.st_nlink != 0 &&
                            (output.st_mode & (S_IRGRP | S_IROTH)) != 0;
  if (!is_open_file) return true;
  const bool is_shared = output.st_size != 0 || (::fcntl(STDERR_FILENO, F_GETFL) & O_APPEND) != 0;
  // FAT can accept a new mode and keep its own.
  return !is_shared && ::fchmod(STDERR_FILENO, output.st_mode & S_IRWXU) == 0 &&
         ::fstat(STDERR_FILENO, &output) == 0 && (output.st_mode & (S_IRGRP | S_IROTH)) == 0;
}

void announce(const server::ListenAddress& bound, const Token& token) {
  std::vector<std::string> addresses = {bound.address};
  if (bound.address == "::" || bound.address == "0.0.0.0") addresses = board_addresses();
  if (addresses.empty()) addresses = {"BOARD"};

  // A token that cannot be saved is useless unless printed, and it expires with this agent.
  const bool shows_token = !token.is_given && (make_output_private() || token.file.empty());
  std::string text = "listening on " + server::format_address(bound) + "\nOn the host, run:\n";
  for (const std::string& address : addresses) {
    text += "  " + (shows_token ? "FLAME_TOKEN=" + token.text + " " : "") + "flamehost connect " +
            server::format_address({address, bound.port}) + "\n";
  }
  text += token.is_given ? "Give it the same token, in FLAME_TOKEN or with --token-file."
                         : token.whereabouts;
  if (!token.is_given && !shows_token) text += " It is not printed into a log.";
  if (const std::string warning = net::token_file_warning(token.file); !warning.empty()) {
    text += "\nflameagent: " + warning;
  }
  std::fprintf(stderr, "%s\n", text.c_str());
}

}  // namespace

int serve_command(int argc, char** argv) {
  std::optional<server::ListenAddress> where;
  std::string token_file;
  bool stdio = false;
  std::optional<std::string> rejoined;
  server::Commands commands = server::Commands::kRun;
  const auto rest = parse_flags(argc, argv, "",
                                {{"listen", required_argument, nullptr, kListen},
                                 {"token-file", required_argument, nullptr, kTokenFile},
                                 {"stdio", no_argument, nullptr, kStdio},
                                 {"rejoin", required_argument, nullptr, kRejoin},
                                 {"no-commands", no_argument, nullptr, kNoCommands}},
                                [&](int flag, const char* value) {
                                  if (flag == kListen) where = parse_listen_address(value);
                                  if (flag == kTokenFile) token_file = value;
                                  if (flag == kStdio) stdio = true;
                                  if (flag == kRejoin) rejoined = value;
                                  if (flag == kNoCommands) commands = server::Commands::kRefuse;
                                });
  if (!rest.empty()) throw base::UsageError("unknown command '" + rest.front() + "'");
  if (rejoined) return server::rejoin_stdio(*rejoined) ? 0 : 1;
  if (stdio) {
    if (where || !token_file.empty())
      throw base::UsageError("--stdio takes no --listen or --token-file");
    return server::serve_stdio(commands) ? 0 : 1;
  }
  const Token token = find_token(token_file);
  server::serve_tcp(where.value_or(server::ListenAddress{}), token.text, commands,
                    [&](const server::ListenAddress& bound) { announce(bound, token); });
  return 0;
}

}  // namespace flame::agent::cli
