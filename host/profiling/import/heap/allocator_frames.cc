#include "host/profiling/import/heap/allocator_frames.h"

#include <algorithm>

#include "common/wire/heap_library.h"
#include "host/profiling/model/known_binaries.h"
#include "host/profiling/model/plain_name.h"
#include "host/support/prefixes.h"
#include "host/support/text.h"

namespace flame::host::heap {
namespace {

constexpr std::string_view kOverheadName = "[heap recording]";
constexpr std::string_view kUnknownAllocatorName = "[allocator]";

bool is_library(const model::Module& module) {
  return wire::is_heap_library(module.path);
}

bool is_allocator_name(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "malloc",  "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc",
      "pvalloc", "valloc", "strdup",  "strndup",      "asprintf", "vasprintf"};
  return name.starts_with("operator new") || std::ranges::count(kNames, name) > 0;
}

// A function such as xmalloc, g_strdup or sqlite3MemMalloc. A longer prefix than two letters must
// be a known one, or a program's own leak_by_malloc would be passed over.
bool is_wrapper_name(std::string_view symbol) {
  const std::string name = support::ascii_lower(symbol);
  if (support::starts_with_any(
          name, {"sqlite3", "py",     "_py",     "crypto_",      "openssl_", "g_",   "av_",
                 "ngx_",    "talloc", "_talloc", "safe_",        "checked_", "sh_x", "zmalloc",
                 "ztry",    "luam_",  "l_alloc", "perl_safesys", "ruby_x",   "xml"})) {
    return std::ranges::any_of(
        std::initializer_list<std::string_view>{"alloc", "strdup", "strndup", "memdup"},
        [&](auto word) { return name.find(word) != support::kAbsent; });
  }
  const std::string_view text = name;
  for (size_t prefix = 1; prefix <= 3 && prefix < text.size(); ++prefix) {
    if (prefix == 3 && text[2] != '_') break;
    if (is_allocator_name(text.substr(prefix)) || text.substr(prefix) == "zalloc") return true;
  }
  return false;
}

// By name too, for a program that is linked statically and for what was inlined in it.
bool allocates_for_caller(const model::Profile& profile, const model::Frame& frame) {
  const std::string name = model::plain_name(profile.strings[frame.function]).name;
  if (name == kUnknownAllocatorName || is_allocator_name(name) || is_wrapper_name(name) ||
      support::starts_with_any(name, {"std::", "__gnu_cxx::", "__cxa_", "__libc_", "__GI_",
                                      "__strdup", "__strndup", "_IO_", "__rust_", "__rdl_",
                                      "alloc::", "<alloc::", "core::", "<core::", "hashbrown::"}) ||
      profile.strings[frame.file].find("/include/c++/") != support::kAbsent) {
    return true;
  }
  return frame.module != model::kNoModule &&
         model::is_toolchain_library(profile.modules[frame.module].path);
}

// How many frames lead to the call site, which is the last of them.
size_t frames_of_site(const model::Profile& profile, const std::vector<model::FrameId>& path) {
  const auto at = [&](size_t index) -> const model::Frame& { return profile.frames[path[index]]; };
  for (size_t count = path.size(); count > 0; --count) {
    const model::Frame& frame = at(count - 1);
    if (frame.kind == model::FunctionKind::kTruncated || (count == 1 && path.size() > 2)) break;
    // In a stripped library, a wrapper's own helper has no name.
    const bool helps_wrapper = frame.kind == model::FunctionKind::kUnnamed && count > 1 &&
                               at(count - 2).module == frame.module &&
                               is_wrapper_name(profile.strings[at(count - 2).function]);
    if (!helps_wrapper && !allocates_for_caller(profile, frame)) return count;
  }
  // The runtime allocated for itself. The outermost frame, such as _start, would say nothing.
  const bool has_caller =
      path.size() > 1 && at(path.size() - 2).kind != model::FunctionKind::kTruncated;
  return path.size() - (has_caller ? 1 : 0);
}

}  // namespace

std::vector<model::FrameId> AllocatorFrames::path_of(model::StackId stack) {
  const std::vector<model::StackNode>& nodes = builder_.profile().stacks;
  std::vector<model::FrameId> path;
  for (; stack != model::kEmptyStack; stack = nodes[stack].parent) {
    path.push_back(nodes[stack].frame);
  }
  std::ranges::reverse(path);
  frames_walked_ += path.size();
  return path;
}

std::optional<model::Frame> AllocatorFrames::remove_library(
    std::vector<model::FrameId>& path) const {
  const model::Profile& profile = builder_.profile();
  std::optional<model::Frame> entry;
  size_t kept = 0;
  for (const model::FrameId id : path) {
    const model::Frame& frame = profile.frames[id];
    if (frame.module == model::kNoModule || !is_library(profile.modules[frame.module])) {
      path[kept++] = id;
      entry.reset();
    } else if (!entry) {
      entry = frame;
    }
  }
  path.resize(kept);
  return entry;
}

model::StackId AllocatorFrames::of_sample(model::StackId stack) {
  if (const auto known = samples_.find(stack); known != samples_.end()) return known->second;
  std::vector<model::FrameId> path = path_of(stack);
  if (remove_library(path)) {
    path.push_back(builder_.frame({.function = builder_.string(kOverheadName)}));
  }
  model::StackId result = model::kEmptyStack;
  for (const model::FrameId frame : path) result = builder_.stack(result, frame);
  return samples_[stack] = result;
}

model::StackId AllocatorFrames::of_allocation(model::StackId stack) {
  if (const auto known = allocations_.find(stack); known != allocations_.end()) {
    return known->second;
  }
  const model::Profile& profile = builder_.profile();
  std::vector<model::FrameId> path = path_of(stack);
  if (const std::optional<model::Frame> hook = remove_library(path)) {
    // A hook that jumps to a helper leaves no frame of its own.
    const std::string name = model::plain_name(profile.strings[hook->function]).name;
    path.push_back(builder_.frame(
        {.function = builder_.string(is_allocator_name(name) ? name : kUnknownAllocatorName)}));
  }
  const size_t of_site = frames_of_site(profile, path);
  model::StackId result = model::kEmptyStack;
  for (size_t index = 0; index < path.size(); ++index) {
    model::Frame frame = profile.frames[path[index]];
    frame.wait_mechanism = index >= of_site;
    result = builder_.stack(result, builder_.frame(frame));
  }
  return allocations_[stack] = result;
}

void AllocatorFrames::forget_stacks() {
  samples_.clear();
  allocations_.clear();
}

bool is_runtime_reserve(const model::Profile& profile, model::StackId stack) {
  const auto frame = [&]() -> const model::Frame& {
    return profile.frames[profile.stacks[stack].frame];
  };
  const auto is_in = [&](std::string_view library) {
    return frame().module != model::kNoModule &&
           support::file_name_of(profile.modules[frame().module].path).starts_with(library);
  };
  constexpr int kMostFrames = 8;  // It is a few calls from malloc to the loader.
  bool is_in_library = false;
  bool has_other_caller = false;
  for (int depth = 0; depth < kMostFrames && stack != model::kEmptyStack;
       ++depth, stack = profile.stacks[stack].parent) {
    if (profile.strings[frame().function] == "_GLOBAL__sub_I_eh_alloc.cc") return true;
    if (frame().wait_mechanism) continue;
    if (is_in("ld-")) return is_in_library && !has_other_caller;
    (is_in("libstdc++") ? is_in_library : has_other_caller) = true;
  }
  return false;
}

std::vector<model::ModuleId> disown_library(model::Profile& profile) {
  std::vector<model::ModuleId> modules;
  for (model::ModuleId id = 0; id < profile.modules.size(); ++id) {
    if (!is_library(profile.modules[id])) continue;
    modules.push_back(id);
    profile.modules[id].path = "the allocator";
  }
  for (model::Frame& frame : profile.frames) {
    if (std::ranges::binary_search(modules, frame.module)) frame = {};
  }
  return modules;
}

void erase_modules(model::Profile& profile, const std::vector<model::ModuleId>& modules) {
  for (model::Frame& frame : profile.frames) {
    if (frame.module == model::kNoModule) continue;
    frame.module -= std::ranges::lower_bound(modules, frame.module) - modules.begin();
  }
  model::ModuleId id = 0;
  for (model::Module& module : std::exchange(profile.modules, {})) {
    if (!std::ranges::binary_search(modules, id++)) profile.modules.push_back(std::move(module));
  }
}

}  // namespace flame::host::heap
