#pragma once

#include "host/profiling/stacks/binary_table.h"
#include "host/profiling/stacks/data_loss.h"
#include "host/profiling/stacks/jit_frames.h"
#include "host/profiling/stacks/kernel_frames.h"
#include "host/profiling/stacks/process_table.h"
#include "host/profiling/stacks/sample_unwinder.h"

namespace flame::host::stacks {

class CallchainSymbolizer;

// The user part of a sample's stack, in the profile.
struct NamedStack {
  model::StackId stack = model::kEmptyStack;
  std::optional<TruncationReason> truncation;
  model::ModuleId truncated_in = model::kNoModule;
  bool is_guessed = false;  // A caller was found by the frame pointer.
};

// Turns the addresses in samples into a profile's stacks, whatever the format of the input. A
// reader applies its records in order of time, and each sample is resolved against the records
// before it. A format without processes, such as gmon.out or pprof, needs only the BinaryTable. For
// one thread at a time.
class Resolver {
 public:
  Resolver(const binaries::SearchPaths& paths, model::ProfileBuilder& builder);
  ~Resolver();

  void apply(const MmapRecord& mmap) {
    processes_.address_space(mmap.pid).map(binaries_.region_for(mmap));
  }
  void apply(const CommRecord& comm) { processes_.apply(comm); }
  void apply(const ForkRecord& fork) { processes_.apply(fork); }
  void apply(const ExitRecord& exit) { processes_.apply(exit); }
  void apply(const KsymbolRecord& symbol) { kernel_.apply(symbol); }
  void apply(const KernelImageRecord& image) { kernel_.apply(image); }
  void apply(const KernelModuleRecord& module) { kernel_.apply(module); }
  void apply(const KernelModuleMmapRecord& mmap) { kernel_.apply(mmap); }
  void apply(const JitSymbolRecord& symbol) { jit_.apply(symbol); }

  // Unwinds and symbolizes. `space` is that of the process when it was sampled.
  model::StackId resolve(const SampleRecord& sample, const SampleConfig& config,
                         const AddressSpace& space);
  // Its three steps, for a reader that has the result of one of them already.
  UserStack unwind(const SampleRecord& sample, const SampleConfig& config,
                   const AddressSpace& space) {
    return unwinder_.unwind(sample, config, space, losses_for(config));
  }
  NamedStack name(uint32_t pid, const UserStack& user);
  model::StackId complete(const SampleRecord& sample, const SampleConfig& config,
                          const NamedStack& user);
  // And name(), a frame at a time from the outermost.
  NamedStack begin_stack(const UserStack& user);
  model::StackId push_user(model::StackId caller, uint32_t pid, const unwind::UnwoundFrame& frame);

  // For a function that is known by name alone.
  model::StackId push_kernel_function(model::StackId caller, std::string_view name) {
    return builder_.stack(caller, kernel_.frame_named(name));
  }

  // For when a module was loaded or unloaded.
  void forget_kernel_modules() { kernel_.forget_modules(); }
  // For when records were missed, so that any name or mapping may be wrong.
  void forget_processes();
  // Drops the profile's samples up to this time, and what only they needed. The ids of stacks and
  // threads change.
  void forget_through(uint64_t time_ns);

  // These add warnings to the builder's profile or a copy of it. The first leaves out those that
  // the profile already has. Call the second last, since it completes the profile.
  void explain_losses(const SampleConfig& config, model::Profile& profile) const;
  void explain_names(model::Profile& profile) const;

  BinaryTable& binaries() { return binaries_; }
  KernelFrames& kernel() { return kernel_; }
  JitFrames& jit() { return jit_; }
  ProcessTable& processes() { return processes_; }
  // The reader adds what never became a sample.
  DataLossStats& losses() { return losses_; }

 private:
  DataLossStats& losses_for(const SampleConfig& config) {
    return config.counts_losses ? losses_ : uncounted_;
  }

  model::ProfileBuilder& builder_;
  BinaryTable binaries_;
  ProcessTable processes_{builder_};
  KernelFrames kernel_{binaries_.finder(), builder_};
  JitFrames jit_{builder_};
  SampleUnwinder unwinder_;
  std::unique_ptr<CallchainSymbolizer> symbolizer_;  // Its header is slow to compile.
  DataLossStats losses_;
  DataLossStats uncounted_;
};

}  // namespace flame::host::stacks
