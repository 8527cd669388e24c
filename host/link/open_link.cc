#include "host/link/open_link.h"

#include <filesystem>

#include "common/net/token.h"
#include "host/link/agent_paths.h"
#include "host/link/child_process.h"
#include "host/support/user_dirs.h"

namespace flame::host::link {
namespace {

constexpr int kTypedAttempts = 3;

std::optional<AgentLink> try_token(const BoardAddress& board, const std::string& token,
                                   std::chrono::seconds timeout, const ResumeSettings& resuming) {
  try {
    Transport transport = Transport::dial(board);
    // By number, since a name server may be out of reach too, and a lookup cannot be interrupted.
    const BoardAddress reached{.host = transport.find_plain_route().host, .port = board.port};
    AgentLink link(std::move(transport), board.text(), token, timeout, resuming,
                   [reached, timeout](const std::string&, const std::stop_token& stop) {
                     return Transport::dial(reached, std::chrono::milliseconds(timeout) / 2, stop);
                   });
    link.set_credential(token);
    return link;
  } catch (const net::ChannelError&) {
    return std::nullopt;
  }
}

std::string refusal(const BoardAddress& board, const std::string& which_token) {
  return "wrong token: the agent at " + board.text() + " refused " + which_token;
}

std::optional<std::filesystem::path> remembered_token_path(const BoardAddress& board) {
  const std::optional<std::filesystem::path> dir = support::config_dir();
  if (!dir) return std::nullopt;
  return *dir / "tokens" / board.text();  // An address has no slash.
}

void remember(const BoardAddress& board, const std::string& token, const TokenDialog& dialog) {
  try {
    const std::optional<std::filesystem::path> path = remembered_token_path(board);
    if (!path) throw base::Error("HOME is not set");
    net::save_token_file(*path, token);
  } catch (const base::Error& error) {
    dialog.warn(std::string("the token will be asked for again: ") + error.what());
  }
}

AgentLink open_by_asking(const BoardAddress& board, std::string problem, bool say_problem,
                         const TokenDialog& dialog, std::chrono::seconds timeout,
                         const ResumeSettings& resuming) {
  for (int attempt = 0; attempt < kTypedAttempts; ++attempt) {
    const std::optional<std::string> typed =
        dialog.ask((say_problem ? problem + "\n" : "") + "Token that flameagent printed on " +
                   board.host + ": ");
    if (!typed) break;
    say_problem = true;
    std::string token;
    try {
      token = net::parse_token(*typed, "your answer");
    } catch (const base::Error& error) {
      problem = error.what();
      continue;
    }
    if (std::optional<AgentLink> link = try_token(board, token, timeout, resuming)) {
      remember(board, token, dialog);
      return std::move(*link);
    }
    problem = refusal(board, "that one");
  }
  throw base::Error(problem +
                    "; give the token that flameagent printed in FLAME_TOKEN or --token-file");
}

void warn_if_exposed(const std::string& token_file, const TokenDialog& dialog) {
  const std::string warning = net::token_file_warning(token_file);
  if (!warning.empty()) dialog.warn(warning);
}

}  // namespace

AgentLink open_link(const BoardAddress& board, const std::string& token_file,
                    const TokenDialog& dialog, std::chrono::seconds timeout,
                    const ResumeSettings& resuming) {
  if (board.is_local) {
    const std::vector<std::string> command = {native_agent_path(), "--stdio"};
    auto agent = std::make_unique<ChildProcess>(command, ChildProcess::Kind::kDetached);
    AgentLink link(Transport::to_child(std::move(agent)), board.text(), {}, timeout);
    link.allow_suspension();
    return link;
  }
  if (const std::optional<std::string> token = net::given_token(token_file)) {
    warn_if_exposed(token_file, dialog);
    if (std::optional<AgentLink> link = try_token(board, *token, timeout, resuming))
      return std::move(*link);
    throw base::Error(
        refusal(board, "the one in " + (token_file.empty() ? "FLAME_TOKEN" : token_file)) +
        "; use the token that flameagent was given or printed");
  }
  const std::optional<std::filesystem::path> path = remembered_token_path(board);
  if (!path || !std::filesystem::exists(*path)) {
    return open_by_asking(board, board.text() + " needs a token", false, dialog, timeout, resuming);
  }
  warn_if_exposed(*path, dialog);
  if (std::optional<AgentLink> link =
          try_token(board, net::read_token_file(*path), timeout, resuming)) {
    return std::move(*link);
  }
  return open_by_asking(board, refusal(board, "the one remembered for it"), true, dialog, timeout,
                        resuming);
}

}  // namespace flame::host::link
