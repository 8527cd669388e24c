#include "host/profiling/stacks/kernel_frames.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/profiling/stacks/binary_table.h"
#include "host/support/text.h"

namespace flame::host::stacks {
namespace {

constexpr std::string_view kKernelModule = "[kernel]";

template <typename Record>
const Record* record_at(const std::map<uint64_t, Record>& by_start, uint64_t address) {
  const auto after = by_start.upper_bound(address);
  if (after == by_start.begin()) return nullptr;
  const Record& record = std::prev(after)->second;
  return address - record.start < record.length ? &record : nullptr;
}

}  // namespace

void KernelFrames::forget_modules() {
  std::erase_if(symbols_, [](const auto& symbol) { return !symbol.second.module.empty(); });
  module_maps_.clear();
  module_files_.clear();
  named_.clear();
}

void KernelFrames::forget_kernel() {
  symbols_.clear();
  vmlinux_.reset();
  image_.reset();
  forget_modules();
}

binaries::FoundBinary KernelFrames::find_file(const std::string& module,
                                              const std::string& build_id) {
  binaries::FoundBinary found =
      finder_.find_kernel_file(module.empty() ? "vmlinux" : module + ".ko", build_id);
  const model::ModuleId id = module_id(module);
  model::Module& described = builder_.profile().modules[id];
  model::Module update = describe_module(described.path, build_id, found);
  // The board's own symbols count for something, and a .ko's addresses are not a frame's.
  if (found.files.all.empty()) update.status = described.status;
  if (found.files.all.empty() || !module.empty()) update.files = nullptr;
  described = std::move(update);

  for (const binaries::RejectedFile& file : found.rejected) {
    const bool was_named = module.empty() && finder_.vmlinux() == file.path;
    if (!was_named && !found.files.all.empty()) continue;
    const std::string text =
        fmt::format("{} is not used to symbolize {}: {}", file.path, described.path, file.reason);
    if (std::ranges::count(rejections_, text, &model::Warning::text) > 0) continue;
    rejections_.push_back({file.is_other_build ? "build-mismatch" : "kernel-file-unused", text});
  }
  return found;
}

void KernelFrames::apply(const KernelImageRecord& image) {
  if (image_) return;
  image_ = image;
  const binaries::FoundBinary found = find_file("", image.build_id);
  if (!found.files.all.empty()) vmlinux_.emplace(found.files, image);
}

void KernelFrames::apply(const KernelModuleRecord& module) {
  if (module.name.empty()) return;
  const binaries::FoundBinary found = find_file(module.name, module.build_id);
  if (found.files.all.empty() || !found.files.all.front()->has_debug_info()) return;
  module_files_.try_emplace(module.name, found.files.all.front(), module);
}

model::StackId KernelFrames::push(model::StackId caller, std::span<const uint64_t> chain) {
  has_stacks_ = true;
  if (vmlinux_) vmlinux_->learn_from(chain);
  model::StackId stack = caller;
  for (size_t index = chain.size(); index-- > 0;) {
    // All but the first are return addresses, which may lie just past their function's end.
    for (const model::FrameId frame : frames_at(chain[index] - (index > 0 ? 1 : 0))) {
      stack = builder_.stack(stack, frame);
    }
  }
  return stack;
}

model::ModuleId KernelFrames::module_id(const std::string& name) {
  std::vector<model::Module>& modules = builder_.profile().modules;
  const auto [known, added] = module_ids_.try_emplace(name, modules.size());
  if (added) {
    const std::string path = name.empty() ? std::string(kKernelModule) : "[" + name + "]";
    modules.push_back({.path = support::valid_utf8(path), .status = model::SymbolStatus::kMissing});
  }
  return known->second;
}

std::vector<model::FrameId> KernelFrames::named_frames_at(uint64_t address) {
  const KsymbolRecord* symbol = record_at(symbols_, address);
  if (symbol == nullptr && record_at(module_maps_, address) != nullptr) return {};
  const std::string module = symbol != nullptr ? symbol->module : "";
  std::optional<uint64_t> link_address;
  if (vmlinux_ && module.empty()) link_address = vmlinux_->link_address(address);
  std::vector<symbolize::SourceFrame> sources;
  if (link_address) sources = vmlinux_->symbolize(*link_address);
  if (const auto file = module_files_.find(module); symbol && file != module_files_.end()) {
    sources = file->second.symbolize(address, symbol->name);
  }
  const std::string name = symbol != nullptr ? symbol->name : "";
  const model::ModuleId id = module_id(module);

  std::vector<model::FrameId> frames;
  if (find_stored_) frames = find_stored_({address, name, id, sources});
  const bool is_stored = !frames.empty();
  const bool is_from_files = is_stored || !sources.empty();
  if (!is_from_files && symbol == nullptr) return {};
  if (!is_from_files) sources.push_back({.function = name});
  const model::Frame place{
      .module = id, .link_address = link_address.value_or(address), .kernel = true};
  for (size_t index = 0; !is_stored && index < sources.size(); ++index) {
    frames.push_back(add_frame(builder_, sources[index], place));
  }
  if (is_from_files) file_names_.push_back({address, name, frames});
  uses_stored_names_ |= is_stored;

  model::Profile& profile = builder_.profile();
  model::SymbolStatus& status = profile.modules[id].status;
  status = status == model::SymbolStatus::kDebugInfo || profile.frames[frames.back()].line != 0
               ? model::SymbolStatus::kDebugInfo
               : model::SymbolStatus::kSymbols;
  return frames;
}

std::span<const model::FrameId> KernelFrames::frames_at(uint64_t address) {
  if (const auto known = named_.find(address); known != named_.end()) return known->second;
  std::vector<model::FrameId> frames = named_frames_at(address);
  if (!frames.empty()) return named_[address] = std::move(frames);
  // Not remembered, since a module may yet be loaded there.
  const KernelModuleMmapRecord* mapped = record_at(module_maps_, address);
  const model::ModuleId module = module_id(mapped != nullptr ? mapped->module : "");
  const auto link_address = vmlinux_ ? vmlinux_->link_address(address) : std::nullopt;
  // A module lies elsewhere in each boot, so its offsets say more than its addresses.
  const uint64_t offset = mapped != nullptr ? address - mapped->start : address;
  const std::string name = unnamed_function(builder_.profile().modules[module].path, offset);
  unnamed_ =
      builder_.frame({.function = builder_.string(name),
                      .module = module,
                      .link_address = mapped != nullptr ? offset : link_address.value_or(address),
                      .kernel = true,
                      .kind = model::FunctionKind::kUnnamed});
  return {&unnamed_, 1};
}

model::FrameId KernelFrames::frame_named(std::string_view function) {
  return builder_.frame(
      {.function = builder_.string(function), .module = module_id(""), .kernel = true});
}

model::FrameId KernelFrames::hidden_frame() {
  return builder_.frame({.function = builder_.string(kKernelModule),
                         .module = module_id(""),
                         .kernel = true,
                         .kind = model::FunctionKind::kUnnamed});
}

void KernelFrames::explain(model::Profile& profile) const {
  std::vector<model::Warning>& warnings = profile.warnings;
  warnings.insert(warnings.end(), rejections_.begin(), rejections_.end());
  const auto say_unused = [&](const std::string& file, std::string_view why) {
    warnings.push_back({"kernel-file-unused", fmt::format("{} is not used: {}", file, why)});
  };
  if (uses_stored_names_ || (vmlinux_ && vmlinux_->is_placed())) {
    std::erase_if(warnings, [](const model::Warning& w) { return w.code == "no-kernel-symbols"; });
  } else if (vmlinux_) {
    say_unused(profile.modules[module_ids_.at("")].files_used.front(),
               image_ && !image_->anchor_name.empty()
                   ? "it has no symbol table; give the unstripped vmlinux"
                   : "the board does not report the kernel's KASLR offset; let the agent read "
                     "/proc/kallsyms, or boot with nokaslr");
  } else if (const auto& given = finder_.vmlinux(); given && !image_) {
    say_unused(given->string(), has_stacks_
                                    ? "this recording does not identify its kernel; record it again"
                                    : "this recording has no kernel stacks");
  }
}

}  // namespace flame::host::stacks
