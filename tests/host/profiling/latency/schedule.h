#pragma once

#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/strings.h"
#include "host/profiling/model/profile_builder.h"

namespace flame::host::latency {

// A profile of waits, written out by name and in milliseconds. A stack is
// "main;poll_bus|read;do_read_[k]", where the frames after '|' are the mechanism's.
class Schedule {
 public:
  explicit Schedule(bool has_wakeups = true) {
    profile().measures.push_back(model::make_measure(model::MeasureKind::kOffCpu));
    profile().scheduling.has_wakeups = has_wakeups;
  }

  static uint64_t ns(double ms) { return std::llround(ms * 1e6); }

  // "worker#2" is another thread named "worker".
  model::ThreadId thread(const std::string& name) {
    const uint32_t tid = tids_.try_emplace(name, 100 + tids_.size()).first->second;
    return builder_.thread({100, tid, builder_.string(name.substr(0, name.find('#')))});
  }

  model::StackId stack(std::string_view text, model::ThreadState state) {
    model::StackId stack = model::kEmptyStack;
    const auto push = [&](std::string_view name, bool is_mechanism) {
      const bool kernel = name.ends_with("_[k]");
      if (kernel) name.remove_suffix(4);
      stack = builder_.stack(stack, builder_.frame({.function = builder_.string(name),
                                                    .kernel = kernel,
                                                    .kind = model::imported_kind(name, true),
                                                    .state = state,
                                                    .wait_mechanism = is_mechanism}));
    };
    const size_t bar = std::min(text.find('|'), text.size());
    for (const std::string_view name : base::split(text.substr(0, bar), ";")) push(name, false);
    for (const std::string_view name : base::split(text.substr(bar), "|;")) push(name, true);
    if (state != model::ThreadState::kRunning)
      push("[" + std::string(model::info_of(state).name) + "]", true);
    return stack;
  }

  model::WaitCause woken_by(const std::string& name, std::string_view frames) {
    return {
        model::Waker{.thread = thread(name), .stack = stack(frames, model::ThreadState::kRunning)}};
  }
  model::WaitCause interrupt(std::string_view frames) {
    return {model::Waker{.kind = model::Waker::Kind::kInterrupt,
                         .stack = stack(frames, model::ThreadState::kRunning)}};
  }
  static model::WaitCause timer() { return {model::Waker{.kind = model::Waker::Kind::kTimer}}; }
  model::WaitCause behind(const std::string& name, double ms) {
    return {.ran_instead = {{thread(name), ns(ms)}}};
  }

  // The result lasts until the next wait is added.
  model::Wait& add(model::ThreadState state, const std::string& name, double start_ms, double ms,
                   std::string_view frames, const model::WaitCause& cause) {
    model::Scheduling& scheduling = profile().scheduling;
    const model::Wait wait{.start_ns = ns(start_ms),
                           .duration_ns = ns(ms),
                           .thread = thread(name),
                           .stack = stack(frames, state),
                           .cause = static_cast<uint32_t>(scheduling.causes.size()),
                           .state = state};
    scheduling.causes.push_back(cause);
    profile().measures[0].add({wait.start_ns, wait.thread, 0, wait.stack, wait.duration_ns / 1000});
    return scheduling.waits.emplace_back(wait);
  }
  model::Wait& sleep(const std::string& name, double start_ms, double ms, std::string_view frames,
                     const model::WaitCause& cause = {}) {
    return add(model::ThreadState::kSleeping, name, start_ms, ms, frames, cause);
  }
  model::Wait& runnable(const std::string& name, double start_ms, double ms,
                        const model::WaitCause& cause) {
    return add(model::ThreadState::kRunnable, name, start_ms, ms, model::kNoStackName, cause);
  }

  model::ProfileBuilder& builder() { return builder_; }
  model::Profile& profile() { return builder_.profile(); }

 private:
  model::ProfileBuilder builder_;
  std::map<std::string, uint32_t> tids_;
};

}  // namespace flame::host::latency
