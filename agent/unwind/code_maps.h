#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "proto/recording.pb.h"

namespace flame::agent::unwind {

struct MappedCode {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  uint32_t binary = 0;  // 0 for none.

  bool operator==(const MappedCode&) const = default;
};

// The executable memory of each process, as of the last record.
class CodeMaps {
 public:
  void apply(const wire::Record& record, uint64_t time_ns);
  // Sorted and disjoint. Valid until the next record.
  std::span<const MappedCode> of(uint32_t pid) const;

 private:
  struct Process {
    std::vector<MappedCode> code;
    uint64_t gone_ns = 0;  // 0 until it is seen to be gone.
  };

  void map(const wire::Mapping& mapping);
  void remove_exited(uint64_t time_ns);

  std::map<uint32_t, Process> processes_;
  size_t sweep_above_ = 0;
};

}  // namespace flame::agent::unwind
