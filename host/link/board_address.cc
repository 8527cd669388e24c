#include "host/link/board_address.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "proto/error.h"

namespace flame {
namespace {

bool is_host_character(unsigned char character) {
  return std::isalnum(character) || std::string_view(".-_:%").find(character) != std::string::npos;
}

}  // namespace

std::string BoardAddress::text() const {
  if (is_local) return "local";
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return (is_ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

BoardAddress parse_board_address(std::string_view text) {
  if (text == "local") return {.is_local = true};
  const std::string refusal = "'" + std::string(text) + "' is not a board's address";

  if (text.find('@') != text.npos && text.find('/') == text.npos) {
    throw UsageError(refusal + "; the agent has no users, so write " +
                     std::string(text.substr(text.rfind('@') + 1)));
  }

  std::string_view host = text;
  std::string_view after_host;
  if (const size_t bracket = text.find(']'); text.starts_with('[') && bracket != text.npos) {
    host = text.substr(1, bracket - 1);
    after_host = text.substr(bracket + 1);
  } else if (std::ranges::count(text, ':') == 1) {  // With more, it is a bare IPv6 address.
    host = text.substr(0, text.find(':'));
    after_host = text.substr(host.size());
  }
  if (host.empty() || !std::ranges::all_of(host, is_host_character) ||
      text.find('/') != text.npos) {
    throw UsageError(refusal + "; write host, host:port, [v6]:port or local");
  }

  BoardAddress address{.host = std::string(host)};
  // An interface's name, after the % of a link-local address, keeps its case.
  std::transform(address.host.begin(), std::ranges::find(address.host, '%'), address.host.begin(),
                 [](unsigned char character) { return std::tolower(character); });
  if (!after_host.empty()) {
    const auto [end, error] = std::from_chars(after_host.begin() + 1, text.end(), address.port);
    if (after_host[0] != ':' || error != std::errc() || end != text.end() || address.port == 0) {
      throw UsageError(refusal + ": its port should be a number from 1 to 65535");
    }
  }
  return address;
}

}  // namespace flame
