#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "proto/recording.pb.h"

namespace flame::agent::flight {

using BinaryIds = std::set<uint32_t>;

// What the metadata of a recording amounts to at one moment: all that a file which begins there
// must say first. Its size follows what was then running, not what ever ran.
class FoldedMetadata {
 public:
  // Takes every metadata record but the Header, in order. `time_ns` may be later than its own.
  void apply(const wire::Record& record, uint64_t time_ns);
  // Call when the records up to `time_ns` have been applied. Now and then it asks `is_gone` about
  // each thread, since an Exit can be lost.
  void forget_exited(uint64_t time_ns, uint64_t now_ns,
                     const std::function<bool(uint32_t tid)>& is_gone);

  BinaryIds mapped_binaries() const;
  size_t binary_count() const { return binaries_.size(); }
  // Adds to `needed` those that stay anyway, because the recording carries their contents.
  void forget_binaries_but(BinaryIds& needed);

  // Gives records with the same effect as all those applied. Of the binaries, it gives only
  // `needed`, which must include the mapped ones.
  void describe(const BinaryIds& needed, const std::function<void(wire::Record&)>& write) const;

 private:
  struct Code {
    uint64_t end = 0;
    uint64_t file_offset = 0;
    uint32_t binary = 0;
    std::string name;
  };
  using CodeByStart = std::map<uint64_t, Code>;
  struct Process {
    std::shared_ptr<CodeByStart> mappings;  // Shared with its forks, until one of them changes.
    CodeByStart jit_symbols;
  };
  struct Thread {
    uint32_t pid = 0;
    std::string name;
    uint64_t gone_ns = 0;  // 0 while it runs.
  };

  void add_mapping(const wire::Mapping& mapping);
  void add_jit_symbol(const wire::JitSymbol& symbol);
  void add_fork(const wire::Fork& fork);
  void add_kernel_layout(const wire::Record& record);
  void add_notice(const wire::Notice& notice);
  void describe_processes(const std::function<void(wire::Record&)>& write) const;

  std::vector<wire::Notice> notices_;
  std::map<uint32_t, std::vector<wire::Record>> binaries_;  // Each, and then its contents.
  std::map<std::string, wire::Record> kernel_layouts_;      // By module; the image has no name.
  std::map<uint64_t, wire::KernelSymbol> kernel_symbols_;
  std::map<uint32_t, Process> processes_;
  std::map<uint32_t, Thread> threads_;
  std::map<int, wire::Record>
      last_of_other_kinds_;  // Such as Tracks, of which each replaces the last.
  uint64_t next_check_ns_ = 0;
};

}  // namespace flame::agent::flight
