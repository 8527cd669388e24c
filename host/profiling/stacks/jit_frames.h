#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "host/profiling/model/profile_builder.h"
#include "host/profiling/stacks/records.h"

namespace flame::host::stacks {

// The names that each process's perf map gives, as of the record being read.
class JitFrames {
 public:
  explicit JitFrames(model::ProfileBuilder& builder) : builder_(builder) {}

  void apply(const JitSymbolRecord& symbol);
  void forget_symbols() { processes_.clear(); }

  std::optional<model::FrameId> named_frame(uint32_t pid, uint64_t address);
  // A frame of this process's own, so that a late symbol can still name it.
  model::FrameId unnamed_frame(uint32_t pid, uint64_t address, const model::Frame& frame);

  // The module of named frames: kNoModule until it is added.
  model::ModuleId module() const { return module_; }
  model::ModuleId add_module();

  bool named_late() const { return named_late_; }
  void note_named_late() { named_late_ = true; }
  void explain(std::vector<model::Warning>& warnings) const;

 private:
  struct Symbol {
    uint64_t start = 0;
    model::StringId name = model::kEmptyString;
  };
  struct Process {
    std::map<uint64_t, Symbol> symbols;  // By end.
    std::map<uint64_t, model::FrameId> unnamed;
  };

  model::Frame frame_for(model::StringId name, uint64_t address);

  model::ProfileBuilder& builder_;
  std::map<uint32_t, Process> processes_;
  model::ModuleId module_ = model::kNoModule;
  bool named_late_ = false;
};

}  // namespace flame::host::stacks
