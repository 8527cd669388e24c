#include "tests/support/tmux.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "common/base/error.h"
#include "tests/support/eventually.h"

namespace flame::test {
namespace {

// $0 is the directory. The shell outlives the program, to tell how it left the terminal.
constexpr char kShell[] = R"sh(trap : INT; ulimit -c 0; modes=$(stty -g)
sh -c 'echo $$ > "$0/pid"; exec "$@"' "$0" "$@"; status=$?
[ "$modes" = "$(stty -g)" ] && echo "$status" > "$0/status"
echo "The program has ended"; exec cat)sh";

}  // namespace

Tmux::Tmux(const Arguments& program, const RunOptions& options)
    : server_({"tmux", "-S", directory_ / "socket", "-f", "/dev/null", "-D"}, options) {
  Arguments start = {"new-session", "-d", "-x", "120",  "-y",
                     "40",          "sh", "-c", kShell, directory_.path()};
  start.insert(start.end(), program.begin(), program.end());
  const auto has_started = [&] { return run(command(start), options).status == 0; };
  if (!eventually([&] { return !server_.running() || has_started(); }) || !server_.running()) {
    throw base::Error("tmux did not start: " + server_.err());
  }
}

Arguments Tmux::command(Arguments arguments) const {
  arguments.insert(arguments.begin(), {"tmux", "-u", "-N", "-S", directory_ / "socket"});
  return arguments;
}

void Tmux::press(const Arguments& keys) const {
  for (const std::string& key : keys) output_of(command({"send-keys", key}));
}

void Tmux::resize(int columns, int rows) const {
  output_of(command({"resize-window", "-x", std::to_string(columns), "-y", std::to_string(rows)}));
}

void Tmux::signal(int number) const {
  kill(std::stoi(read_file(directory_ / "pid")), number);
}

std::string Tmux::coloured_screen() const {
  return output_of(command({"capture-pane", "-p", "-e"}));
}

Tmux::Lines Tmux::wait_until(const std::function<bool(const Lines&)>& is_ready) const {
  Lines lines;
  const bool came = eventually([&] {
    std::istringstream screen(output_of(command({"capture-pane", "-p"})));
    lines.clear();
    for (std::string line; std::getline(screen, line);) lines.push_back(line);
    return is_ready(lines);
  });
  if (!came) throw base::Error(fmt::format("the screen stayed as:\n{}", fmt::join(lines, "\n")));
  return lines;
}

Tmux::Lines Tmux::wait_for(const std::string& text) const {
  return wait_until([&](const Lines& lines) { return line_with(lines, text) < lines.size(); });
}

int Tmux::wait_for_exit() const {
  wait_for("The program has ended");
  const std::string flags =
      output_of(command({"display-message", "-p", "#{alternate_on} #{cursor_flag}"}));
  if (flags != "0 1\n") throw base::Error("the other screen is still up, or the cursor is hidden");
  if (!std::filesystem::exists(directory_ / "status"))
    throw base::Error("the terminal's modes are changed");
  return std::stoi(read_file(directory_ / "status"));
}

size_t line_with(const Tmux::Lines& lines, const std::string& text) {
  const auto has_text = [&](const std::string& line) { return line.find(text) != line.npos; };
  return std::ranges::find_if(lines, has_text) - lines.begin();
}

}  // namespace flame::test
