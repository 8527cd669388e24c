#include "host/cli/board_options.h"

#include <cstdlib>

#include "common/options/recording_options.h"
#include "host/cli/console.h"
#include "host/link/open_link.h"
#include "host/link/ssh_link.h"

namespace flame::host::cli {
namespace {

std::string setting(const std::string& flag_value, const char* variable, const char* otherwise) {
  if (!flag_value.empty()) return flag_value;
  const char* value = std::getenv(variable);
  return value && *value != '\0' ? value : otherwise;
}

std::chrono::seconds parse_wait(const std::string& flag, const std::string& text) {
  const uint64_t time_ms = options::parse_duration_ms(text);
  if (time_ms < 1000 || time_ms > 3'600'000) {
    throw base::UsageError(flag + " takes 1s to 1h, not '" + text + "'");
  }
  return std::chrono::ceil<std::chrono::seconds>(std::chrono::milliseconds(time_ms));
}

}  // namespace

void BoardOptions::declare(Arguments& arguments) {
  arguments.option("--token-file", "FILE", token_file_,
                   "Read the agent's token from FILE (default: FLAME_TOKEN, else ask once)");
  arguments.option("--ssh", "COMMAND", ssh_command_,
                   "The ssh command, as in 'ssh -i key' (default: FLAME_SSH, else ssh)");
  arguments.option("--agent-dir", "DIR", agent_dir_,
                   "Where ssh:// puts the agent (default: FLAME_AGENT_DIR, else /tmp)");
  arguments.option("--link-timeout", "TIME", link_timeout_,
                   "Give up on a silent link after TIME (default: FLAME_LINK_TIMEOUT, else 8s)");
}

void BoardOptions::declare_resumable(Arguments& arguments,
                                     std::function<void(std::string_view)> note, bool may_prompt) {
  declare(arguments);
  arguments.option(
      "--reconnect-for", "TIME", reconnect_time_,
      "Outlast an outage of up to TIME (default: a given --link-timeout, else 2m; 0: none)");
  arguments.option(
      "--reconnect-memory", "SIZE", reconnect_memory_,
      "What the board may hold meanwhile (default: an eighth of its free memory, up to 64M)");
  resuming_ = {.may_prompt = may_prompt, .note = std::move(note)};
}

link::ResumeSettings BoardOptions::resume_settings(const std::string& link_timeout) const {
  if (!resuming_.note || reconnect_time_ == "0" || reconnect_time_ == "0s") return {};
  link::ResumeSettings settings = resuming_;
  const std::string& time = reconnect_time_.empty() ? link_timeout : reconnect_time_;
  settings.patience =
      time.empty() ? link::kDefaultReconnectTime : parse_wait("--reconnect-for", time);
  if (!reconnect_memory_.empty()) {
    settings.memory_bytes = options::parse_size_bytes("--reconnect-memory", reconnect_memory_);
  }
  return settings;
}

void BoardOptions::check_address(const std::string& board) {
  if (link::is_ssh_address(board)) {
    link::parse_ssh_address(board);
  } else {
    link::parse_board_address(board);
  }
}

link::AgentLink BoardOptions::open(const std::string& board) const {
  const std::string given = setting(link_timeout_, "FLAME_LINK_TIMEOUT", "");
  const auto timeout =
      given.empty() ? link::kDefaultLinkTimeout : parse_wait("--link-timeout", given);
  const link::ResumeSettings resuming = resume_settings(given);
  if (!link::is_ssh_address(board)) {
    return link::open_link(link::parse_board_address(board), token_file_,
                           {ask_secret, print_warning}, timeout, resuming);
  }
  return link::open_ssh_link(
      link::parse_ssh_address(board),
      {.command = setting(ssh_command_, "FLAME_SSH", "ssh"),
       .agent_dir = setting(agent_dir_, "FLAME_AGENT_DIR", "/tmp"),
       .link_timeout = timeout,
       .note = print_note,
       .on_errors = std::bind_front(&CommandEcho::write, std::make_shared<CommandEcho>()),
       .resuming = resuming});
}

}  // namespace flame::host::cli
