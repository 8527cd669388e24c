#include "host/link/board_address.h"

#include <algorithm>
#include <cctype>

#include "common/base/error.h"
#include "common/base/numbers.h"

namespace flame::host::link {
namespace {

constexpr std::string_view kSshScheme = "ssh://";

struct Endpoint {
  std::string host;
  std::optional<uint16_t> port;
};

// Nothing that ssh could take for an option, or a ProxyCommand's shell for more than a word.
bool is_name(std::string_view text, std::string_view punctuation) {
  return !text.empty() && !text.starts_with('-') && std::ranges::all_of(text, [&](char character) {
    return std::isalnum(static_cast<unsigned char>(character)) ||
           punctuation.find(character) != punctuation.npos;
  });
}

std::string bracketed(const std::string& host) {
  return host.find(':') == std::string::npos ? host : "[" + host + "]";
}

std::string not_a_board(std::string_view text) {
  return "'" + std::string(text) + "' is not a board's address";
}

Endpoint parse_endpoint(std::string_view text, const std::string& complaint) {
  std::string_view host = text;
  std::string_view after_host;
  if (const size_t bracket = text.find(']'); text.starts_with('[') && bracket != text.npos) {
    host = text.substr(1, bracket - 1);
    after_host = text.substr(bracket + 1);
  } else if (std::ranges::count(text, ':') == 1) {  // With more, it is a bare IPv6 address.
    host = text.substr(0, text.find(':'));
    after_host = text.substr(host.size());
  }
  if (!is_name(host, ".-_:%") || text.find('/') != text.npos) {
    throw base::UsageError(complaint +
                           "; write ssh://[user@]host[:port], host[:port], [v6]:port or local");
  }
  if (after_host.empty()) return {std::string(host)};

  const std::optional<uint16_t> port = base::whole_number(after_host.substr(1), 1, UINT16_MAX);
  if (after_host[0] != ':' || !port) {
    throw base::UsageError(complaint + ": its port should be a number from 1 to 65535");
  }
  return {std::string(host), port};
}

}  // namespace

std::string BoardAddress::text() const {
  return is_local ? "local" : bracketed(host) + ":" + std::to_string(port);
}

bool is_ssh_address(std::string_view text) {
  return text.starts_with(kSshScheme);
}

BoardAddress parse_board_address(std::string_view text) {
  if (text == "local") return {.is_local = true};
  if (text.find('@') != text.npos && text.find('/') == text.npos) {
    throw base::UsageError(not_a_board(text) + "; to log in, write ssh://" + std::string(text) +
                           ", and for an agent that is listening, write " +
                           std::string(text.substr(text.rfind('@') + 1)));
  }
  auto [host, port] = parse_endpoint(text, not_a_board(text));
  // An interface's name, after the % of a link-local address, keeps its case.
  std::transform(host.begin(), std::ranges::find(host, '%'), host.begin(),
                 [](unsigned char character) { return std::tolower(character); });
  return {.host = host, .port = port.value_or(BoardAddress::kDefaultPort)};
}

std::string SshAddress::text() const {
  return std::string(kSshScheme) + (user.empty() ? "" : user + "@") + bracketed(host) +
         (port ? ":" + std::to_string(*port) : "");
}

SshAddress parse_ssh_address(std::string_view text) {
  std::string_view rest = text.substr(kSshScheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  std::string_view user;
  if (const size_t at = rest.rfind('@'); at != rest.npos) {
    user = rest.substr(0, at);
    rest.remove_prefix(at + 1);
    if (user.find(':') != user.npos) {  // Not quoted, or the password would reach a log.
      throw base::UsageError("an ssh:// address takes no password; ssh asks for it");
    }
    if (!is_name(user, ".-_@")) throw base::UsageError(not_a_board(text) + ": check its user name");
  }
  auto [host, port] = parse_endpoint(rest, not_a_board(text));
  return {std::string(user), std::move(host), port};
}

}  // namespace flame::host::link
