#include "host/profiling/latency/wrappers.h"

#include <algorithm>
#include <unordered_map>

namespace flame::host::latency {
namespace {

// That of the outermost frame, which for a process's first thread is the program.
model::ModuleId root_module(const model::Profile& profile, model::StackId stack) {
  if (stack == model::kEmptyStack) return model::kNoModule;
  while (profile.stacks[stack].parent != model::kEmptyStack) stack = profile.stacks[stack].parent;
  const model::Frame& root = profile.frames[profile.stacks[stack].frame];
  return root.kernel || root.kind == model::FunctionKind::kTruncated ? model::kNoModule
                                                                     : root.module;
}

// The position of the first of the last program's waits.
size_t first_of_last_program(const model::Profile& profile,
                             std::span<const model::Wait* const> waits) {
  std::unordered_map<model::StackId, model::ModuleId> roots;
  std::unordered_map<model::ModuleId, size_t> after_previous;
  model::ModuleId last = model::kNoModule;
  size_t after_last = 0;
  for (size_t at = 0; at < waits.size(); ++at) {
    if (waits[at]->has_borrowed_stack) continue;
    const auto [root, is_new] = roots.try_emplace(waits[at]->stack);
    if (is_new) root->second = root_module(profile, waits[at]->stack);
    if (root->second == model::kNoModule) continue;
    last = root->second;
    after_previous.try_emplace(last, after_last);
    after_last = at + 1;
  }
  if (last != model::kNoModule) return after_previous[last];
  // Without whole stacks, the only sign of an exec is a new name.
  return std::ranges::find(waits, waits.back()->thread, &model::Wait::thread) - waits.begin();
}

}  // namespace

uint64_t wrapper_end_ns(const model::Profile& profile, std::span<const model::Wait* const> waits) {
  if (waits.empty()) return 0;
  const model::Thread& thread = profile.threads[waits.back()->thread];
  if (thread.pid != thread.tid) return 0;
  const size_t first = first_of_last_program(profile, waits);
  if (first == 0) return 0;
  // A program that did most of the work before its exec is no wrapper.
  const uint64_t end_ns = waits[first]->start_ns;
  const bool is_brief = first < waits.size() / 2 ||
                        end_ns - waits.front()->start_ns < waits.back()->end_ns() - end_ns;
  return is_brief ? end_ns : 0;
}

}  // namespace flame::host::latency
