#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "host/profiling/model/profile.h"
#include "host/profiling/model/stack_run.h"
#include "host/profiling/views/state_weights.h"

namespace flame::host::views {

using FunctionId = uint32_t;

// False for a process, a thread, the whole profile and [truncated].
inline bool is_code(model::FunctionKind kind) {
  return kind == model::FunctionKind::kCode || kind == model::FunctionKind::kUnnamed;
}

// What a box represents: a function at any address and in any state, threads, processes or all.
struct Function {
  std::string name;
  model::ModuleId module = model::kNoModule;
  model::FunctionKind kind = model::FunctionKind::kCode;
  bool kernel = false;
};

// Sorted by name, so that ordering boxes is comparing ids.
struct FunctionTable {
  explicit FunctionTable(const model::Profile& profile);

  std::vector<Function> functions;
  std::vector<FunctionId> of_frame;
  std::vector<FunctionId> of_thread;  // `all` for bare stacks, which get no thread box.
  // By thread: the boxes that its stacks start from, as ThreadGroups names them. The process is
  // `all` unless there are several.
  std::vector<std::pair<FunctionId, FunctionId>> process_and_threads;
  FunctionId all = 0;
};

struct CallNode {
  FunctionId function = 0;
  uint32_t depth = 0;
  uint64_t start = 0;  // The weight to its left in a flame graph.
  uint64_t self = 0;   // With that of the wait mechanisms that it calls, which have none.
  uint64_t total = 0;
  bool inlined = true;    // In every one of its samples.
  StateWeights states{};  // Of the total.
};

struct WeightedRun : model::StackRun {
  uint64_t self = 0;  // Of its last node.
  uint64_t total = 0;
};

// As much of a merged tree as a picture can hold: the heaviest nodes, and with them their callers.
struct CallTree {
  std::vector<CallNode> nodes;   // In preorder. The first is the whole; no other has a total of 0.
  std::vector<uint32_t> runs;    // The run that each is in.
  std::vector<uint32_t> places;  // And its number in the merged tree.
  size_t omitted = 0;
};

// `runs` are in preorder, and `functions` is by the numbers of their nodes.
CallTree heaviest_nodes(const std::vector<WeightedRun>& runs,
                        const std::vector<FunctionId>& functions);

// The samples merged by process and thread, and then by function, with siblings by name.
CallTree build_call_tree(const model::Profile& profile, const model::Measure& measure,
                         const FunctionTable& table);

}  // namespace flame::host::views
