#pragma once

#include <memory>
#include <string_view>

#include "host/profiling/model/profile.h"

namespace flame::host::model {

// Fills a Profile so that equal strings, frames, stacks and threads share one id.
class ProfileBuilder {
 public:
  ProfileBuilder();
  ~ProfileBuilder();

  // Bytes that are not UTF-8 become U+FFFD.
  StringId string(std::string_view text);
  DefinitionId definition(const Definition& definition);
  FrameId frame(const Frame& frame);
  StackId stack(StackId caller, FrameId callee);
  ThreadId thread(const Thread& thread);

  // The root for a stack that could not be unwound completely.
  StackId truncated_root();

  // Drops the samples up to that time, and the stacks that only they used. The rest get new ids.
  void forget_through(uint64_t time_ns);

  // For the parts that need no interning: origin, modules, measures and warnings.
  Profile& profile() { return profile_; }

 private:
  struct Indexes;
  Profile profile_;
  std::unique_ptr<Indexes> indexes_;
};

}  // namespace flame::host::model
