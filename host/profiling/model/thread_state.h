#pragma once

#include <cstdint>
#include <string_view>

namespace flame::host::model {

enum class ThreadState : uint8_t { kRunning, kSleeping, kPreempted, kUnknown, kRunnable };

// Tables, exports, the SVG and the page all take a state's name and colour from here.
struct ThreadStateInfo {
  std::string_view name;
  bool is_wait = false;  // Its time belongs to the off-cpu measure.
  // The page's colours: a key of `ramps` in viewer/view/palette.ts, or empty for grey.
  std::string_view ramp;
  // The SVG's colours, for user code and for the kernel. Empty keeps the usual ones.
  std::string_view fill;
  std::string_view kernel_fill;
};

// In the order of ThreadState.
inline constexpr ThreadStateInfo kThreadStates[] = {
    {"running", false, "warm", "", "#f0916b"},
    {"sleeping", true, "blue", "#c2dbf2", "#8fbff0"},
    {"preempted", true, "green", "#bfe3c6", "#86cb9b"},
    {"unknown", false, "", "url(#unnamed)", ""},
    {"runnable", true, "violet", "#dccbf0", "#bd9fe3"}};

constexpr const ThreadStateInfo& info_of(ThreadState state) {
  return kThreadStates[static_cast<size_t>(state)];
}

}  // namespace flame::host::model
