#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "host/profiling/top/picture.h"

namespace flame::host::top {

// Takes over the terminal while it lives, and gives it back even if a signal ends the program.
// It keeps the macros of ncurses out of the headers.
class Terminal {
 public:
  // False unless standard input and output are a terminal that can move its cursor. Call before
  // starting any thread.
  static bool prepare();

  Terminal();
  Terminal(const Terminal&) = delete;
  ~Terminal();

  ScreenSize size() const;
  void draw(const std::vector<ScreenLine>& lines);
  // Throws Error if the terminal is gone.
  std::optional<Key> read_key(std::chrono::milliseconds timeout);

 private:
  bool has_colours_ = false;
};

}  // namespace flame::host::top
