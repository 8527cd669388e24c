#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace flame::test {

// A program in a real terminal of 120 x 40, on a tmux server of its own.
class Tmux {
 public:
  using Lines = std::vector<std::string>;

  Tmux(const Arguments& program, const RunOptions& options);

  // As tmux names them: "Enter", "Down", "C-c", or a word to type.
  void press(const Arguments& keys) const;
  void resize(int columns, int rows) const;
  void signal(int number) const;

  // With the escape sequences of its colours.
  std::string coloured_screen() const;
  // These return the screen, or throw flame::Error, quoting it, if it does not come to that.
  Lines wait_until(const std::function<bool(const Lines&)>& is_ready) const;
  Lines wait_for(const std::string& text) const;
  // Also throws if the program leaves the terminal changed. Returns its exit status.
  int wait_for_exit() const;

 private:
  Arguments command(Arguments arguments) const;

  TempDir directory_;
  Process server_;
};

// The number of the first line that holds `text`, or of the one past the last.
size_t line_with(const Tmux::Lines& lines, const std::string& text);

}  // namespace flame::test
