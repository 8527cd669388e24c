#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flame::host::cli {

// All output to standard error goes through these. Most of it quotes a board or a file, so control
// characters must be escaped.
void print_note(std::string_view text);
void print_warning(std::string_view text);
void print_error(std::string_view text);

// Flushing keeps results ahead of later notes. A write error is remembered for the check, which
// throws Error.
void flush_standard_output();
void check_standard_output();

// On a terminal, one line that rewrites itself until anything else is printed. Elsewhere a line
// at doubling intervals, which keeps the log of a day-long run short.
void print_status(std::string_view text);

// The steps of several tasks, from any thread. On a terminal each has such a line. Elsewhere a line
// is printed each time a text changes.
class StepLines {
 public:
  explicit StepLines(size_t tasks) : lines_(tasks) {}
  void show(size_t task, const std::string& text);

 private:
  std::vector<std::string> lines_;
};

// Reads a line without echo. Returns nothing unless standard input is a terminal.
std::optional<std::string> ask_secret(const std::string& prompt);

// Forwards the output of a command on the board, line by line.
class CommandEcho {
 public:
  ~CommandEcho();
  void write(std::string_view bytes);

 private:
  std::string line_;
};

}  // namespace flame::host::cli
