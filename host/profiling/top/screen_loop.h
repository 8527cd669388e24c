#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>

#include "host/profiling/top/recent_samples.h"

namespace flame::host::top {

// The last of what a started command has printed. For any thread.
class OutputTail {
 public:
  void add(std::string_view bytes);
  std::string text() const;

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

struct ScreenSources {
  RecentSamples& samples;
  const OutputTail& output;
  std::function<const model::Measure&(const model::Profile&)> first_measure;
  std::chrono::milliseconds interval;
};

// Shows the list until the user quits, which gives true, or until `stop`. Terminal::prepare must
// have succeeded.
bool run_screen(const ScreenSources& sources, const std::stop_token& stop);

}  // namespace flame::host::top
