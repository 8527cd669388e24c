#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <optional>
#include <vector>

#include "host/profiling/model/heap_history.h"
#include "host/profiling/model/profile_builder.h"
#include "host/profiling/stacks/process_table.h"

namespace flame::wire {
class HeapChanges;
class HeapFree;
class HeapLot;
class ProcessMemory;
}  // namespace flame::wire

namespace flame::host::heap {

// Turns the heap's records into the alloc, heap and leaks measures and a HeapHistory. Every time is
// since the recording began.
class HeapImporter {
 public:
  // `alloc` is the index of that measure in the builder's profile.
  HeapImporter(size_t alloc, stacks::ProcessTable& table, model::ProfileBuilder& builder,
               bool is_piece = false)
      : alloc_(alloc), table_(table), builder_(builder), is_piece_(is_piece) {}

  void add_stack(uint32_t number, model::StackId stack, model::ThreadId thread, uint64_t time_ns);
  void add(const wire::HeapChanges& changes, uint64_t time_ns);
  void add(const wire::ProcessMemory& memory, uint64_t time_ns);
  // Of a process's main thread. It stands in for an ending that was lost.
  void note_exit(uint32_t pid, uint64_t time_ns);
  // Another recording follows, whose numbers and processes are its own.
  void begin_part(uint64_t last_end_ns, uint64_t start_ns);

  // Keeps the live blocks, and sums the history up to that time. `renumber` makes the builder
  // forget, which changes the ids of its stacks and threads.
  void forget_through(uint64_t time_ns, const std::function<void()>& renumber);

  // For the builder's profile or a copy of it, once it has its gaps.
  void complete(model::Profile& profile) const;

  uint64_t extra_bytes() const;

 private:
  struct Stack {
    model::StackId id = model::kEmptyStack;
    model::ThreadId thread = 0;  // That first allocated from it.
    uint64_t time_ns = 0;
  };

  // The live part of a HeapLot.
  struct Lot {
    uint64_t time_ns = 0;
    uint64_t bytes = 0;
    uint64_t objects = 0;
    uint64_t samples = 0;
    uint32_t process = 0;
    model::ThreadId thread = 0;
    model::StackId stack = model::kEmptyStack;

    double variance() const;
    void add_to(model::Measure& measure) const;
  };

  struct Process : model::HeapProcess {
    bool has_ending = false;
    bool has_execed = false;
    std::optional<uint64_t> main_exit_ns;
    uint64_t part_start_ns = 0;
    uint64_t part_end_ns = UINT64_MAX;
  };

  // Of the blocks from one stack that outlived their first record, and were then freed.
  struct Turnover {
    uint64_t bytes = 0;
    uint64_t longest_life_ns = 0;
  };
  using ProcessAndStack = std::pair<uint32_t, model::StackId>;

  uint32_t process_for(uint32_t pid, uint64_t time_ns);
  void add_lot(const wire::HeapChanges& changes, int index, uint32_t process, uint64_t time_ns);
  void add_free(const wire::HeapFree& free, uint64_t number, uint64_t time_ns);
  bool take_from_budget(uint64_t bytes, uint64_t objects);
  void sum_changes(size_t first, size_t end);
  static model::HeapProcess settled(const Process& process, uint64_t end_ns);
  void keep_long_running_programs(model::HeapHistory& history, const model::Profile& profile) const;
  boost::unordered_flat_map<ProcessAndStack, uint64_t> grown_bytes(
      const model::HeapHistory& history) const;
  model::Measure leaks_among(const std::vector<Lot>& lots, const model::HeapHistory& history,
                             const model::Profile& profile) const;
  void warn_of_losses(model::Profile& profile, const model::Measure& live) const;

  size_t alloc_;
  stacks::ProcessTable& table_;
  model::ProfileBuilder& builder_;
  bool is_piece_;                                      // Of a longer recording.
  boost::unordered_flat_map<uint32_t, Stack> stacks_;  // These three are of the part in hand.
  boost::unordered_flat_map<uint64_t, Lot> lots_;
  boost::unordered_flat_map<uint32_t, uint32_t> running_;  // Into processes_, by pid.
  boost::unordered_flat_map<ProcessAndStack, Turnover> turnovers_;
  std::vector<Lot> earlier_lots_;
  std::vector<Process> processes_;
  size_t first_of_part_ = 0;  // In processes_.
  std::vector<model::HeapChange> changes_;
  uint64_t part_start_ns_ = 0;
  uint64_t forgotten_ns_ = 0;
  uint64_t latest_ns_ = 0;
  uint64_t budget_used_ = 0;
  uint64_t memory_list_bytes_ = 0;
  uint64_t refused_ = 0;
  // Doubles, since a file may give any number.
  double requested_bytes_ = 0;
  double lost_samples_ = 0;
  double lost_bytes_ = 0;
  double lost_frees_ = 0;
};

}  // namespace flame::host::heap
