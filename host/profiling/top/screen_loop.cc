#include "host/profiling/top/screen_loop.h"

#include "host/profiling/top/screen.h"
#include "host/profiling/top/terminal.h"

namespace flame::host::top {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kTailBytes = 32 << 10;
constexpr auto kKeyWait = 100ms;
constexpr auto kBusyRetry = 500ms;

// Returns the time to the next update.
Clock::duration update(TopScreen& screen, const ScreenSources& sources) {
  screen.show_output(sources.output.text());
  std::optional<model::Profile> profile = sources.samples.latest();
  screen.show_busy(!profile);
  if (!profile) return kBusyRetry;
  const size_t first_measure = &sources.first_measure(*profile) - profile->measures.data();
  screen.show(std::move(*profile), first_measure);
  return sources.interval;
}

}  // namespace

void OutputTail::add(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  text_ += bytes;
  if (text_.size() > kTailBytes) text_.replace(0, text_.size() - kTailBytes, "...");
}

std::string OutputTail::text() const {
  const std::lock_guard lock(mutex_);
  return text_;
}

bool run_screen(const ScreenSources& sources, const std::stop_token& stop) {
  Terminal terminal;
  TopScreen screen;
  terminal.draw(screen.draw(terminal.size()));
  Clock::time_point update_at = Clock::now();
  while (!stop.stop_requested()) {
    const std::optional<Key> key = terminal.read_key(kKeyWait);
    const TopScreen::Request request = key ? screen.press(*key) : TopScreen::Request::kNone;
    if (request == TopScreen::Request::kQuit) return true;
    if (request == TopScreen::Request::kZero) sources.samples.zero();
    if (request == TopScreen::Request::kZero || Clock::now() >= update_at) {
      const Clock::duration wait = update(screen, sources);
      update_at = Clock::now() + wait;
    } else if (!key) {
      continue;
    }
    terminal.draw(screen.draw(terminal.size()));
  }
  return false;
}

}  // namespace flame::host::top
