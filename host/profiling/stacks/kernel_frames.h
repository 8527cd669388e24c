#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/model/profile_builder.h"
#include "host/profiling/stacks/kernel_files.h"
#include "host/profiling/stacks/records.h"

namespace flame::host::stacks {

// What a vmlinux or .ko said of an address.
struct KernelFileNames {
  uint64_t address = 0;
  std::string symbol;  // The board's, or empty.
  std::vector<model::FrameId> frames;
};

struct KernelAddress {
  uint64_t address = 0;
  std::string_view symbol;
  model::ModuleId module = model::kNoModule;
  std::span<const symbolize::SourceFrame> from_files;
};

// Names addresses in the kernel and its modules: from the board's symbols, and in more detail from
// a vmlinux or .ko of the same build.
class KernelFrames {
 public:
  KernelFrames(binaries::BinaryFinder& finder, model::ProfileBuilder& builder)
      : finder_(finder), builder_(builder) {}

  void apply(const KsymbolRecord& symbol) { symbols_[symbol.start] = symbol; }
  void apply(const KernelImageRecord& image);
  void apply(const KernelModuleRecord& module);
  void apply(const KernelModuleMmapRecord& mmap) { module_maps_[mmap.start] = mmap; }
  void forget_modules();
  // For when the board may have restarted.
  void forget_kernel();

  // `find` gives the frames of an earlier analysis, or none if the files at hand are as good.
  using FindStored = std::function<std::vector<model::FrameId>(const KernelAddress&)>;
  void use_stored_names(FindStored find) { find_stored_ = std::move(find); }
  const std::vector<KernelFileNames>& file_names() const { return file_names_; }

  // `chain` is innermost first, as a sample has it.
  model::StackId push(model::StackId caller, std::span<const uint64_t> chain);

  // Outermost first. Valid until the next call.
  std::span<const model::FrameId> frames_at(uint64_t address);
  model::FrameId frame_named(std::string_view function);
  // For time in the kernel where the agent was not allowed to see more.
  model::FrameId hidden_frame();

  // Adds why a file was not used, and drops the agent's notice where a file made up for it.
  void explain(model::Profile& profile) const;

 private:
  binaries::FoundBinary find_file(const std::string& module, const std::string& build_id);
  model::ModuleId module_id(const std::string& name);
  std::vector<model::FrameId> named_frames_at(uint64_t address);

  binaries::BinaryFinder& finder_;
  model::ProfileBuilder& builder_;
  std::map<uint64_t, KsymbolRecord> symbols_;               // By start.
  std::map<std::string, model::ModuleId> module_ids_;       // The kernel's own name is empty.
  std::map<uint64_t, KernelModuleMmapRecord> module_maps_;  // By start.
  std::map<std::string, ModuleFile> module_files_;
  std::optional<Vmlinux> vmlinux_;
  std::optional<KernelImageRecord> image_;
  std::unordered_map<uint64_t, std::vector<model::FrameId>> named_;
  FindStored find_stored_;
  std::vector<KernelFileNames> file_names_;
  bool uses_stored_names_ = false;
  model::FrameId unnamed_ = 0;
  bool has_stacks_ = false;
  std::vector<model::Warning> rejections_;
};

}  // namespace flame::host::stacks
