#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/wire/kept_words.h"

namespace flame::agent::stacks {

// Follows where code is, to tell the words of a stack copy that an unwinder can use. The rest is
// the program's data, which would be most of a sample's bytes and is where its secrets are.
//
// The code ranges of all processes are merged, since keeping a word too many costs only bytes. But
// those of exited processes must be dropped, or in time every word would look like an address.
class StackScrubber {
 public:
  void add_code(uint32_t pid, uint64_t start, uint64_t length);
  void on_fork(uint32_t parent_pid, uint32_t pid);
  void on_exec(uint32_t pid) { processes_.erase(pid); }
  bool knows(uint32_t pid) const { return processes_.contains(pid); }

  bool is_due_a_sweep() const { return changes_ > kChangesBetweenSweeps + 4 * swept_processes_; }
  // Drops the code of exited processes; see forget_gone.
  void sweep(uint64_t record_ns, uint64_t now_ns, const std::function<bool(uint32_t)>& is_gone);

  wire::KeptWords kept() const { return {has_code_.data(), code_version_}; }
  // `Word` is uint32_t or uint64_t, to match the task.
  template <typename Word = uint64_t>
  void scrub_registers(std::string& registers, uint64_t stack_pointer, uint64_t pc) const;

 private:
  static constexpr uint32_t kGranules = wire::KeptWords::kGranules;
  static constexpr size_t kChangesBetweenSweeps = 512;

  struct Process {
    std::vector<uint64_t> ranges;  // Sorted. The first granule, and below it how many follow.
    uint64_t gone_ns = 0;
  };

  void mark(uint64_t range);

  std::vector<uint64_t> has_code_ = std::vector<uint64_t>(kGranules / 64);
  uint64_t code_version_ = 0;  // Changes with has_code_.
  std::map<uint32_t, Process> processes_;
  size_t changes_ = 0;
  size_t swept_processes_ = 0;  // How many survived the last sweep.
};

// Blanks in place what is not `kept`. A wire::SampleEncoder does the same as it goes, and faster.
template <typename Word = uint64_t>
void scrub(std::string& stack, uint64_t stack_pointer, const wire::KeptWords& kept);

}  // namespace flame::agent::stacks
