#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "host/profiling/model/profile_builder.h"
#include "host/profiling/stacks/records.h"

namespace flame {

// The names that each process's perf map gives, as of the record being read.
class JitFrames {
 public:
  explicit JitFrames(ProfileBuilder& builder) : builder_(builder) {}

  void apply(const JitSymbolRecord& symbol);
  void forget_symbols() { processes_.clear(); }

  std::optional<FrameId> named_frame(uint32_t pid, uint64_t address);
  // A frame of this process's own, so that a late symbol can still name it.
  FrameId unnamed_frame(uint32_t pid, uint64_t address, const Frame& frame);

  void explain(std::vector<Warning>& warnings) const;

 private:
  struct Symbol {
    uint64_t start = 0;
    StringId name = kEmptyString;
  };
  struct Process {
    std::map<uint64_t, Symbol> symbols;  // By end.
    std::map<uint64_t, FrameId> unnamed;
  };

  Frame frame_for(StringId name, uint64_t address);

  ProfileBuilder& builder_;
  std::map<uint32_t, Process> processes_;
  ModuleId module_ = kNoModule;
  bool named_late_ = false;
};

}  // namespace flame
