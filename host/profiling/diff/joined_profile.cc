#include "host/profiling/diff/joined_profile.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <tuple>

#include "host/profiling/diff/live_heap.h"
#include "host/profiling/diff/matching.h"
#include "host/profiling/model/profile_builder.h"

namespace flame::host::diff {
namespace {

class SideJoiner {
 public:
  explicit SideJoiner(const Diff& diff) : diff_(diff) {}

  JoinedProfile join() && {
    model::Profile& joined = builder_.profile();
    const model::Measure& after = *diff_.inputs[kAfter].measure;
    joined.measures.push_back({.name = after.name, .unit = after.unit});
    joined.stacks.reserve(profile_of(kBefore).stacks.size() + profile_of(kAfter).stacks.size());
    add_threads();
    add_rows(kBefore);
    result_.rows_before = joined.measures[0].size();
    add_rows(kAfter);
    result_.profile = std::move(joined);
    return std::move(result_);
  }

 private:
  const model::Profile& profile_of(size_t side) const { return *diff_.inputs[side].profile; }
  bool is_bare(size_t side) const { return model::has_bare_stacks(profile_of(side)); }

  // 0 if it has none.
  views::FunctionId box_of(size_t side, uint32_t root) const {
    const auto box = diff_.of_root[side].find(root);
    return box == diff_.of_root[side].end() ? 0 : box->second;
  }

  // A thread, or in folded text the first frame. Absent for a sample of folded text with no stack.
  std::optional<uint32_t> root_of(size_t side, size_t row) const {
    const model::Measure& measure = *diff_.inputs[side].measure;
    if (!is_bare(side)) return measure.thread[row];
    const std::vector<model::StackNode>& stacks = profile_of(side).stacks;
    model::StackId first = measure.stack[row];
    if (first == model::kEmptyStack) return std::nullopt;
    while (stacks[first].parent != model::kEmptyStack) first = stacks[first].parent;
    return stacks[first].frame;
  }

  views::FunctionId box_of_row(size_t side, size_t row) const {
    const std::optional<uint32_t> root = root_of(side, row);
    return root ? box_of(side, *root) : 0;
  }

  bool every_stack_has_a_thread() const {
    for (const size_t side : {kBefore, kAfter}) {
      for (size_t row = 0; row < diff_.inputs[side].measure->size(); ++row) {
        if (diff_.functions[box_of_row(side, row)].kind != model::FunctionKind::kThread)
          return false;
      }
    }
    return true;
  }

  // Ids change from run to run, so a process is known by its name, as its main thread was matched.
  // A box is in just one, or its sides would be drawn apart.
  std::map<views::FunctionId, std::string> process_of_boxes() const {
    std::map<views::FunctionId, std::string> processes;
    for (const size_t side : {kAfter, kBefore}) {
      const model::Profile& profile = profile_of(side);
      if (is_bare(kBefore) || is_bare(kAfter)) {
        for (const auto& [root, box] : diff_.of_root[side]) processes.try_emplace(box);
        continue;
      }
      std::map<model::StringId, std::string> by_name;
      std::map<uint32_t, std::string> by_pid;  // For another tool's, which may name only threads.
      for (const auto& [id, box] : diff_.of_root[side]) {
        const model::Thread& thread = profile.threads[id];
        const std::string& name = diff_.functions[box].name;
        if (thread.name == thread.process_name) by_name[thread.name] = name;
        if (thread.tid == thread.pid || !by_pid.contains(thread.pid)) by_pid[thread.pid] = name;
      }
      for (const auto& [id, box] : diff_.of_root[side]) {
        const model::Thread& thread = profile.threads[id];
        const std::string& name = profile.strings[thread.process_name];
        by_name.try_emplace(thread.process_name, name);
        processes.try_emplace(box,
                              name.empty() ? by_pid[thread.pid] : by_name[thread.process_name]);
      }
    }
    return processes;
  }

  // Numbered in order of name, which is how the page lists them.
  void add_threads() {
    if (!has_threads_) {
      builder_.thread(model::kNoThread);
      result_.function_of_thread = {0};
      return;
    }
    std::vector<std::tuple<std::string, std::string, views::FunctionId>> threads;
    const std::map<views::FunctionId, std::string> processes = process_of_boxes();
    std::map<std::string_view, size_t> namesakes;
    for (const auto& [box, process] : processes) ++namesakes[diff_.functions[box].name];
    for (const auto& [box, process] : processes) {
      const DiffFunction& thread = diff_.functions[box];
      threads.emplace_back(process, namesakes[thread.name] > 1 ? thread.shown_name() : thread.name,
                           box);
    }
    std::ranges::sort(threads);
    uint32_t pid = 0;
    for (uint32_t index = 0; index < threads.size(); ++index) {
      const auto& [process, name, box] = threads[index];
      if (index == 0 || process != std::get<0>(threads[index - 1])) ++pid;
      thread_of_box_[box] =
          builder_.thread({pid, index + 1, builder_.string(name), builder_.string(process)});
      result_.function_of_thread.push_back(box);
    }
  }

  model::ModuleId module_named(const std::string& name) {
    if (name.empty()) return model::kNoModule;
    std::vector<model::Module>& modules = builder_.profile().modules;
    const auto [entry, is_new] = modules_.try_emplace(name, modules.size());
    if (is_new) modules.push_back({.path = name});
    return entry->second;
  }

  model::FrameId frame_of(views::FunctionId id, const model::Frame& place = {},
                          std::string_view file = "") {
    const DiffFunction& function = diff_.functions[id];
    const model::FrameId frame = builder_.frame({.function = builder_.string(function.shown_name()),
                                                 .file = builder_.string(file),
                                                 .line = place.line,
                                                 .module = module_named(function.module),
                                                 // Spreads a function's frames over the index.
                                                 .link_address = place.line,
                                                 .kernel = function.kernel,
                                                 .inlined = place.inlined,
                                                 .kind = function.kind});
    if (frame == result_.function_of_frame.size()) result_.function_of_frame.push_back(id);
    return frame;
  }

  // The stack that a side's stack becomes, given what its caller's became.
  model::StackId joined_stack(size_t side, const model::StackNode& node, model::StackId caller,
                              const std::vector<model::FrameId>& frames) {
    const model::Profile& profile = profile_of(side);
    if (is_bare(side) && node.parent == model::kEmptyStack) {
      const views::FunctionId box = has_threads_ ? 0 : box_of(side, node.frame);
      return box == 0 ? caller : builder_.stack(caller, frame_of(box));
    }
    if (ends_at_call_sites_ && profile.frames[node.frame].wait_mechanism) return caller;
    const MatchedFrame frame = diff_.of_frame[side][node.frame];
    const model::StackNode above = builder_.profile().stacks[caller];
    const bool is_same =
        caller != model::kEmptyStack && result_.function_of_frame[above.frame] == frame.function &&
        continues_caller(diff_, frame,
                         diff_.of_frame[side][profile.stacks[node.parent].frame].piece);
    return builder_.stack(is_same ? above.parent : caller, frames[node.frame]);
  }

  // By the side's own ids. A filter leaves stacks without samples in a profile, and they stay out.
  std::vector<model::StackId> add_stacks(size_t side) {
    const model::Profile& profile = profile_of(side);
    std::vector<bool> has_samples(profile.stacks.size());
    std::vector<bool> frame_has_samples(profile.frames.size());
    for (const model::StackId stack : diff_.inputs[side].measure->stack) has_samples[stack] = true;
    for (size_t id = profile.stacks.size() - 1; id > 0; --id) {
      if (!has_samples[id]) continue;
      has_samples[profile.stacks[id].parent] = true;
      frame_has_samples[profile.stacks[id].frame] = true;
    }
    std::vector<model::FrameId> frames(profile.frames.size());
    for (model::FrameId id = 0; id < frames.size(); ++id) {
      if (!frame_has_samples[id]) continue;
      const model::Frame& frame = profile.frames[id];
      frames[id] = frame_of(diff_.of_frame[side][id].function, frame, profile.strings[frame.file]);
    }
    std::vector<model::StackId> stacks(profile.stacks.size());
    for (size_t id = 1; id < stacks.size(); ++id) {
      const model::StackNode& node = profile.stacks[id];
      if (has_samples[id]) stacks[id] = joined_stack(side, node, stacks[node.parent], frames);
    }
    return stacks;
  }

  // Where the other side's stacks have no thread, a thread can only be a first frame.
  model::StackId under_box(views::FunctionId box, model::StackId stack) {
    std::vector<model::FrameId> frames;
    for (; stack != model::kEmptyStack; stack = builder_.profile().stacks[stack].parent)
      frames.push_back(builder_.profile().stacks[stack].frame);
    frames.push_back(frame_of(box));
    for (; !frames.empty(); frames.pop_back()) stack = builder_.stack(stack, frames.back());
    return stack;
  }

  void add_rows(size_t side) {
    const model::Measure& measure = *diff_.inputs[side].measure;
    const std::vector<model::StackId> stacks = add_stacks(side);
    const bool has_cpus = !is_bare(kBefore) && !is_bare(kAfter);
    model::Measure& joined = builder_.profile().measures[0];
    boost::unordered_flat_map<std::tuple<views::FunctionId, uint32_t, model::StackId>, size_t> rows;
    for (size_t row = 0; row < measure.size(); ++row) {
      const views::FunctionId box = has_threads_ || !is_bare(side) ? box_of_row(side, row) : 0;
      const uint32_t cpu = has_cpus ? measure.cpu[row] : 0;
      const model::StackId stack = stacks[measure.stack[row]];
      const auto [entry, is_new] = rows.try_emplace({box, cpu, stack}, joined.size());
      if (is_new) {
        joined.add({.thread = has_threads_ ? thread_of_box_.at(box) : 0,
                    .cpu = cpu,
                    .stack = has_threads_ || box == 0 ? stack : under_box(box, stack)});
      }
      joined.weight[entry->second] += measure.weight[row];
    }
  }

  const Diff& diff_;
  const bool ends_at_call_sites_ = know_call_sites(diff_.inputs);
  const bool has_threads_ = every_stack_has_a_thread();
  model::ProfileBuilder builder_;
  std::map<std::string, model::ModuleId> modules_;
  std::map<views::FunctionId, model::ThreadId> thread_of_box_;
  JoinedProfile result_;
};

}  // namespace

JoinedProfile join_sides(const Diff& diff) {
  return SideJoiner(diff).join();
}

}  // namespace flame::host::diff
