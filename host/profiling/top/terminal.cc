#include "host/profiling/top/terminal.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "common/base/error.h"

#define NCURSES_NOMACROS
#include <curses.h>

// From term.h, which also makes macros of words such as `lines` and `columns`.
extern "C" int setupterm(const char* name, int fd, int* status);

namespace flame::host::top {
namespace {

// The link turns SIGINT, SIGTERM and SIGHUP into an orderly end.
constexpr std::array kFatalSignals = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,  SIGUSR1,
                                      SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGXCPU, SIGXFSZ, SIGSYS};
constexpr int kEscapeDelayMs = 50;
constexpr int kControlL = 0x0c;
constexpr short kHotPair = 1;
constexpr short kWarningPair = 2;

SCREEN* curses_screen = nullptr;
// Made beforehand, since a signal handler may not call ncurses.
termios shell_modes;
std::array<char, 256> leaving_sequence;

void restore_and_die(int number) {
  tcsetattr(STDOUT_FILENO, TCSANOW, &shell_modes);
  std::ignore = write(STDOUT_FILENO, leaving_sequence.data(), std::strlen(leaving_sequence.data()));
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void replace_fatal_handlers(sighandler_t from, sighandler_t to) {
  for (const int number : kFatalSignals) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == from) std::signal(number, to);
  }
}

void note_how_to_leave() {
  tcgetattr(STDOUT_FILENO, &shell_modes);
  std::string sequence;
  for (const char* capability : {"sgr0", "cnorm", "rmkx", "rmcup"}) {
    if (const char* text = tigetstr(capability)) sequence += text;
  }
  sequence.copy(leaving_sequence.data(), leaving_sequence.size() - 1);
}

// ncurses redraws inside its handler for Ctrl-Z, so only the thread that draws may take it.
void mask_suspension(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTSTP);
  pthread_sigmask(how, &signals, nullptr);
}

std::pair<attr_t, short> look(LineStyle style, bool has_colours) {
  switch (style) {
    case LineStyle::kTitle:
      return {A_BOLD, 0};
    case LineStyle::kBar:
      return {A_REVERSE, 0};
    case LineStyle::kSelected:
      return {A_REVERSE | A_BOLD, 0};
    case LineStyle::kHot:
      return {A_NORMAL, has_colours ? kHotPair : 0};
    case LineStyle::kWarning:
      return {A_BOLD, has_colours ? kWarningPair : 0};
    case LineStyle::kPlain:
      break;
  }
  return {A_NORMAL, 0};
}

Key translated(int code) {
  constexpr std::pair<int, Key> kKeys[] = {{KEY_UP, kKeyUp},
                                           {KEY_DOWN, kKeyDown},
                                           {KEY_LEFT, kKeyLeft},
                                           {KEY_RIGHT, kKeyRight},
                                           {KEY_PPAGE, kKeyPageUp},
                                           {KEY_NPAGE, kKeyPageDown},
                                           {KEY_HOME, kKeyHome},
                                           {KEY_END, kKeyEnd},
                                           {KEY_ENTER, kKeyEnter},
                                           {'\b', kKeyBackspace},
                                           {KEY_BACKSPACE, kKeyBackspace}};
  for (const auto& [known, key] : kKeys) {
    if (code == known) return key;
  }
  return code < KEY_MIN ? std::min<Key>(code, 0xff) : kKeyOther;
}

}  // namespace

bool Terminal::prepare() {
  int status = 0;
  if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
      setupterm(nullptr, STDOUT_FILENO, &status) != OK || tigetstr("cup") == nullptr) {
    return false;
  }
  // Like all that flamehost prints, whatever the locale.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  mask_suspension(SIG_BLOCK);
  return true;
}

Terminal::Terminal() {
  note_how_to_leave();
  curses_screen = newterm(nullptr, stdout, stdin);
  if (!curses_screen) throw base::Error("cannot take over the terminal; --stdio prints snapshots");
  replace_fatal_handlers(SIG_DFL, restore_and_die);
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeDelayMs);
  const char* no_color = std::getenv("NO_COLOR");
  if ((!no_color || *no_color == '\0') && has_colors() && start_color() == OK) {
    use_default_colors();
    init_pair(kHotPair, COLOR_RED, -1);
    init_pair(kWarningPair, COLOR_YELLOW, -1);
    has_colours_ = true;
  }
  mask_suspension(SIG_UNBLOCK);
}

Terminal::~Terminal() {
  mask_suspension(SIG_BLOCK);
  endwin();
  replace_fatal_handlers(restore_and_die, SIG_DFL);
  std::signal(SIGTSTP, SIG_DFL);
  delscreen(curses_screen);
}

ScreenSize Terminal::size() const {
  return {static_cast<size_t>(getmaxx(stdscr)), static_cast<size_t>(getmaxy(stdscr))};
}

void Terminal::draw(const std::vector<ScreenLine>& lines) {
  for (int row = 0; row < std::ssize(lines); ++row) {
    const auto [attributes, pair] = look(lines[row].style, has_colours_);
    // This also clears whatever the line above spilled over.
    move(row, 0);
    clrtobot();
    addstr(lines[row].text.c_str());
    mvchgat(row, 0, -1, attributes, pair, nullptr);
  }
  refresh();
}

std::optional<Key> Terminal::read_key(std::chrono::milliseconds timeout) {
  int code = getch();
  if (code == ERR) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    poll(&input, 1, static_cast<int>(timeout.count()));
    if ((input.revents & (POLLHUP | POLLERR)) != 0) throw base::Error("the terminal has closed");
    code = getch();
  }
  if (code == kControlL) clearok(stdscr, true);
  return code == ERR ? std::nullopt : std::optional(translated(code));
}

}  // namespace flame::host::top
