#include "host/cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <mutex>
#include <utility>

#include "common/base/error.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
constexpr size_t kLongestEchoedLine = 4096;

std::recursive_mutex console_mutex;
size_t status_lines = 0;
int standard_output_errno = 0;

std::string erase_status() {
  std::string codes;
  for (; status_lines > 0; --status_lines) {
    codes += std::string(kEraseLine) + (status_lines > 1 ? "\x1b[A" : "");
  }
  return codes;
}

bool can_rewrite_line() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && (!terminal || std::string_view(terminal) != "dumb");
}

void print_line(std::string_view label, std::string_view text) {
  const std::lock_guard lock(console_mutex);
  std::string line = erase_status();
  line += label;
  for (size_t tab = 0; (tab = text.find('\t')) != text.npos; text.remove_prefix(tab + 1)) {
    line += support::printable(text.substr(0, tab)) + "\t";
  }
  std::cerr << line + support::printable(text) + "\n";
}

// False where lines cannot be rewritten.
bool rewrite_status(const std::vector<std::string>& lines) {
  winsize size{};
  if (!can_rewrite_line() || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return false;
  const std::lock_guard lock(console_mutex);
  std::string text = status_lines > 0 ? erase_status() : std::string(kEraseLine);
  // A line that wrapped or scrolled away could not be erased.
  for (const std::string& line : lines) {
    if (line.empty() || (status_lines > 0 && status_lines == size.ws_row)) continue;
    text += (status_lines++ > 0 ? "\n" : "") +
            support::valid_utf8(support::printable(line).substr(0, size.ws_col - 1));
  }
  std::cerr << text;
  return true;
}

}  // namespace

void flush_standard_output() {
  if (!std::cout.flush() && standard_output_errno == 0) standard_output_errno = errno;
}

void check_standard_output() {
  flush_standard_output();
  if (!std::cout) throw base::errno_error("cannot write to standard output", standard_output_errno);
}

void print_note(std::string_view text) {
  print_line("", text);
}

void print_warning(std::string_view text) {
  print_line("warning: ", text);
}

void print_error(std::string_view text) {
  print_line("flamehost: ", text);
}

void print_status(std::string_view text) {
  static unsigned updates = 0;
  if (!rewrite_status({std::string(text)}) && std::has_single_bit(++updates)) print_note(text);
}

void StepLines::show(size_t task, const std::string& text) {
  const std::lock_guard lock(console_mutex);
  const bool changed = std::exchange(lines_[task], text) != text;
  if (!rewrite_status(lines_) && changed) print_note(text);
}

std::optional<std::string> ask_secret(const std::string& prompt) {
  if (!isatty(STDIN_FILENO)) return std::nullopt;
  const char* answer = getpass(prompt.c_str());
  if (!answer || *answer == '\0') return std::nullopt;
  return answer;
}

CommandEcho::~CommandEcho() {
  if (!line_.empty()) print_note(line_);
}

void CommandEcho::write(std::string_view bytes) {
  for (const char byte : bytes) {
    if (byte != '\n') line_ += byte;
    if (byte != '\n' && line_.size() < kLongestEchoedLine) continue;
    if (line_.ends_with('\r')) line_.pop_back();
    print_note(std::exchange(line_, {}));
  }
}

}  // namespace flame::host::cli
