#pragma once

#include <cstdint>
#include <string>

// The types shared by the screen, which has no terminal code, and the terminal, which has no
// profile code.
namespace flame::host::top {

enum class LineStyle : uint8_t { kPlain, kTitle, kBar, kSelected, kHot, kWarning };

struct ScreenLine {
  std::string text;  // Without control characters.
  LineStyle style = LineStyle::kPlain;
};

struct ScreenSize {
  size_t columns = 0;
  size_t rows = 0;
};

// A byte that was typed, or one of these.
using Key = int;
enum : Key {
  kKeyEnter = '\n',
  kKeyEscape = 0x1b,
  kKeyBackspace = 0x7f,
  kKeyUp = 0x100,
  kKeyDown,
  kKeyLeft,
  kKeyRight,
  kKeyPageUp,
  kKeyPageDown,
  kKeyHome,
  kKeyEnd,
  kKeyOther,  // A new size, too.
};

}  // namespace flame::host::top
