#include "host/profiling/model/profile_builder.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <tuple>
#include <utility>

#include "common/base/error.h"
#include "host/support/text.h"

namespace flame::host::model {
namespace {

template <typename Index, typename Key, typename Item>
uint32_t intern(Index& index, const Key& key, std::vector<Item>& items, const Item& item) {
  const auto [entry, added] = index.try_emplace(key, static_cast<uint32_t>(items.size()));
  if (added) items.push_back(item);
  return entry->second;
}

// Also drops the causes that only those waits had.
void forget_waits(Scheduling& scheduling, uint64_t time_ns) {
  std::erase_if(scheduling.waits, [&](const Wait& wait) { return wait.end_ns() <= time_ns; });
  std::vector<WaitCause> old = std::exchange(scheduling.causes, {WaitCause{}});
  std::vector<uint32_t> new_id(old.size());
  for (Wait& wait : scheduling.waits) {
    if (wait.cause != 0 && new_id[wait.cause] == 0) {
      new_id[wait.cause] = scheduling.causes.size();
      scheduling.causes.push_back(std::move(old[wait.cause]));
    }
    wait.cause = new_id[wait.cause];
  }
}

template <typename OnStack, typename OnThread>
void visit_ids(Scheduling& scheduling, const OnStack& on_stack, const OnThread& on_thread) {
  for (Wait& wait : scheduling.waits) {
    on_stack(wait.stack);
    on_thread(wait.thread);
  }
  const auto on_waker = [&](Waker& waker) {
    on_stack(waker.stack);
    if (waker.kind == Waker::Kind::kThread) on_thread(waker.thread);
  };
  for (WaitCause& cause : scheduling.causes) {
    if (cause.waker) on_waker(*cause.waker);
    for (Waker& waker : cause.earlier_wakers) on_waker(waker);
    for (RanInstead& other : cause.ran_instead) {
      if (other.thread) on_thread(*other.thread);
    }
  }
}

}  // namespace

struct ProfileBuilder::Indexes {
  struct Hash {
    using is_transparent = void;

    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
    size_t operator()(const Definition& definition) const {
      return boost::hash_value(
          std::tie(definition.name, definition.parameters, definition.file, definition.line));
    }
    size_t operator()(const Frame& frame) const {
      return boost::hash_value(std::tie(frame.function, frame.module, frame.link_address));
    }
    size_t operator()(const Thread& thread) const {
      return boost::hash_value(std::tie(thread.tid, thread.name));
    }
  };

  boost::unordered_flat_map<std::string, StringId, Hash, std::equal_to<>> strings{
      {"", kEmptyString}};
  boost::unordered_flat_map<Definition, DefinitionId, Hash> definitions;
  boost::unordered_flat_map<Frame, FrameId, Hash> frames;
  std::vector<uint32_t> depths{0};  // By stack.
  // Most stacks have one callee, made right after them, and that one needs no entry.
  boost::unordered_flat_map<uint64_t, StackId> other_callees;
  boost::unordered_flat_map<Thread, ThreadId, Hash> threads;
};

ProfileBuilder::ProfileBuilder() : indexes_(new Indexes) {}
ProfileBuilder::~ProfileBuilder() = default;

StringId ProfileBuilder::string(std::string_view text) {
  if (const auto known = indexes_->strings.find(text); known != indexes_->strings.end()) {
    return known->second;
  }
  const std::string valid = support::valid_utf8(text);
  return intern(indexes_->strings, valid, profile_.strings, valid);
}

DefinitionId ProfileBuilder::definition(const Definition& definition) {
  return intern(indexes_->definitions, definition, profile_.definitions, definition);
}

FrameId ProfileBuilder::frame(const Frame& frame) {
  return intern(indexes_->frames, frame, profile_.frames, frame);
}

StackId ProfileBuilder::stack(StackId caller, FrameId callee) {
  std::vector<StackNode>& stacks = profile_.stacks;
  const auto added = static_cast<StackId>(stacks.size());
  if (const StackId next = caller + 1; next != added) {
    if (stacks[next].parent == caller && stacks[next].frame == callee) return next;
    const uint64_t key = uint64_t{caller} << 32 | callee;
    const auto [entry, is_new] = indexes_->other_callees.try_emplace(key, added);
    if (!is_new) return entry->second;
  }
  const uint32_t depth = indexes_->depths[caller];
  if (depth == kMaxStackDepth) {
    indexes_->other_callees.erase(uint64_t{caller} << 32 | callee);
    throw base::Error("a stack is deeper than the limit of " + std::to_string(kMaxStackDepth) +
                      " frames, so the input is damaged or is not a profile");
  }
  stacks.push_back({caller, callee});
  indexes_->depths.push_back(depth + 1);
  return added;
}

ThreadId ProfileBuilder::thread(const Thread& thread) {
  return intern(indexes_->threads, thread, profile_.threads, thread);
}

void ProfileBuilder::forget_through(uint64_t time_ns) {
  const std::vector<StackNode> old = std::exchange(profile_.stacks, {StackNode{}});
  indexes_->depths = {0};
  indexes_->other_callees.clear();
  std::erase_if(profile_.gaps, [&](const MissingSamples& gap) { return gap.to_ns <= time_ns; });
  std::vector<bool> is_used(old.size());
  for (Measure& measure : profile_.measures) {
    std::vector<bool> is_recent;
    is_recent.reserve(measure.size());
    for (const uint64_t time : measure.time_ns) is_recent.push_back(time > time_ns);
    keep_rows(measure, is_recent);
    for (const StackId leaf : measure.stack) is_used[leaf] = true;
  }
  forget_waits(profile_.scheduling, time_ns);
  visit_ids(
      profile_.scheduling, [&](StackId leaf) { is_used[leaf] = true; }, [](ThreadId) {});
  for (size_t id = old.size() - 1; id > 0; --id) {
    if (is_used[id]) is_used[old[id].parent] = true;
  }
  std::vector<StackId> new_id(old.size(), kEmptyStack);
  for (size_t id = 1; id < old.size(); ++id) {
    if (is_used[id]) new_id[id] = stack(new_id[old[id].parent], old[id].frame);
  }
  const std::vector<Thread> old_threads = std::exchange(profile_.threads, {});
  indexes_->threads.clear();
  for (Measure& measure : profile_.measures) {
    for (StackId& leaf : measure.stack) leaf = new_id[leaf];
    for (ThreadId& id : measure.thread) id = thread(old_threads[id]);
  }
  std::erase_if(profile_.spans, [&](const Span& span) { return span.end_ns() <= time_ns; });
  for (Span& span : profile_.spans) span.thread = thread(old_threads[span.thread]);
  visit_ids(
      profile_.scheduling, [&](StackId& leaf) { leaf = new_id[leaf]; },
      [&](ThreadId& id) { id = thread(old_threads[id]); });
}

StackId ProfileBuilder::truncated_root() {
  return stack(kEmptyStack,
               frame({.function = string(kTruncatedName), .kind = FunctionKind::kTruncated}));
}

}  // namespace flame::host::model
