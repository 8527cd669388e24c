#include "host/profiling/model/namesakes.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "host/profiling/model/known_binaries.h"
#include "host/profiling/model/plain_name.h"
#include "host/support/text.h"

namespace flame::host::model {
namespace {

// A definition as one module has it. One function may have several.
struct Variant {
  ModuleId module = kNoModule;
  Definition definition;
  bool has_own_code = false;  // It is not only inlined.
  std::string qualifier;
  std::vector<FrameId> frames;
};
using Variants = std::vector<Variant*>;

template <typename Key>
auto grouped(const Variants& variants, const Key& key_of) {
  std::map<decltype(key_of(*variants.front())), Variants> groups;
  for (Variant* variant : variants) groups[key_of(*variant)].push_back(variant);
  return groups;
}

bool is_header(std::string_view path) {
  const std::string_view name = support::file_name_of(path);
  const size_t dot = name.rfind('.');
  return dot == support::kAbsent || name.substr(dot).starts_with(".h");
}

std::string last_parts(const std::string& path, size_t count) {
  size_t start = path.size();
  for (; count > 0; --count) {
    start = start == 0 ? support::kAbsent : path.rfind('/', start - 1);
    if (start == support::kAbsent) return path;
  }
  return path.substr(start + 1);
}

// For each path, as much of its end as sets it apart.
std::map<std::string, std::string> short_paths(std::set<std::string> paths) {
  constexpr size_t kMaxParts = 32;
  std::map<std::string, std::string> result;
  for (size_t parts = 1; !paths.empty(); ++parts) {
    std::map<std::string, size_t> uses;
    for (const std::string& path : paths) ++uses[last_parts(path, parts)];
    std::erase_if(paths, [&](const std::string& path) {
      const std::string end = last_parts(path, parts);
      if (uses[end] > 1 && parts < kMaxParts) return false;
      result[path] = uses[end] > 1 ? path : end;
      return true;
    });
  }
  return result;
}

class Namesakes {
 public:
  explicit Namesakes(Profile& profile) : profile_(profile) {}

  void keep_apart() {
    for (const auto& [name, variants] : variants_by_name()) {
      if (variants.size() < 2) continue;
      for (const auto& [first_module, together] : by_process(variants)) qualify(together);
      for (const Variant* variant : variants) {
        if (!variant->qualifier.empty()) rename(*variant, name + variant->qualifier);
      }
    }
  }

 private:
  using Process = std::pair<uint32_t, StringId>;  // An exec keeps the pid.

  // Where a function is. One that other files can call is known by its name alone, so it has no
  // file here.
  struct Site {
    std::string file;
    uint32_t line = 0;
    std::string module;

    bool operator<(const Site& other) const {
      return std::tie(file, line, module) < std::tie(other.file, other.line, other.module);
    }
  };

  std::string_view module_name(ModuleId module) const {
    return module == kNoModule ? "" : support::file_name_of(profile_.modules[module].path);
  }

  std::string file_of(const Variant& variant) const {
    return std::filesystem::path(profile_.strings[variant.definition.file]).lexically_normal();
  }

  std::unordered_map<std::string, Variants> variants_by_name() {
    std::unordered_map<std::string, Variants> by_name;
    for (FrameId id = 0; id < profile_.frames.size(); ++id) {
      const Frame& frame = profile_.frames[id];
      if (frame.definition == kNoDefinition) continue;
      const auto [entry, added] =
          variants_.try_emplace(uint64_t{frame.module} << 32 | frame.definition);
      Variant& variant = entry->second;
      if (added) {
        variant = {frame.module, profile_.definitions[frame.definition]};
        by_name[plain_name(profile_.strings[variant.definition.name]).name].push_back(&variant);
      }
      variant.has_own_code |= !frame.inlined;
      variant.frames.push_back(id);
    }
    return by_name;
  }

  void find_processes() {
    processes_of_module_.resize(profile_.modules.size());
    std::vector<ThreadId> last_seen_in(profile_.stacks.size(), UINT32_MAX);
    for (const Measure& measure : profile_.measures) {
      for (size_t row = 0; row < measure.size(); ++row) {
        const ThreadId id = measure.thread[row];
        ModuleId last = kNoModule;
        for (StackId stack = measure.stack[row]; stack != kEmptyStack && last_seen_in[stack] != id;
             stack = profile_.stacks[stack].parent) {
          last_seen_in[stack] = id;
          const Frame& frame = profile_.frames[profile_.stacks[stack].frame];
          if (frame.module == last || frame.module == kNoModule) continue;
          last = frame.module;
          const Thread& thread = profile_.threads[id];
          processes_of_module_[last].insert(frame.kernel
                                                ? Process{UINT32_MAX, kEmptyString}
                                                : Process{thread.pid, thread.process_name});
        }
      }
    }
  }

  // The dynamic loader and the vDSO repeat the C library's names, and a stray sample in either
  // must not rename memcpy. perf inject makes a file each time that a JIT compiles a function.
  bool stands_alone(ModuleId module) const {
    const std::string_view name = module_name(module);
    return name.empty() || name.starts_with("[vdso") || name.starts_with("linux-vdso") ||
           is_jitted(name) ||
           ((name.starts_with("ld-") || name.starts_with("ld.")) &&
            name.find(".so") != support::kAbsent && !name.starts_with("ld-musl"));
  }

  // Every program has a main, so names clash only among modules that some process has together.
  std::map<ModuleId, Variants> by_process(const Variants& variants) {
    auto by_module = grouped(variants, [](const Variant& variant) { return variant.module; });
    if (by_module.size() == 1) return by_module;
    if (processes_of_module_.empty()) find_processes();
    std::map<ModuleId, ModuleId> joined_to;
    const auto first_of = [&](ModuleId module) {
      while (joined_to[module] != module) module = joined_to[module] = joined_to[joined_to[module]];
      return module;
    };
    std::map<Process, ModuleId> seen;
    for (const auto& [module, own] : by_module) {
      joined_to[module] = module;
      if (stands_alone(module)) continue;
      for (const Process& process : processes_of_module_[module]) {
        const ModuleId other = first_of(seen.try_emplace(process, module).first->second);
        joined_to[first_of(module)] = other;
      }
    }
    return grouped(variants, [&](const Variant& variant) { return first_of(variant.module); });
  }

  // Terse debug data gives an inlined copy no parameters, and C gives a header's function none.
  void share_parameters(const Variants& variants) const {
    const auto place = [&](const Variant& v) { return std::pair(file_of(v), v.definition.line); };
    for (const auto& [where, alike] : grouped(variants, place)) {
      std::set<StringId> known;
      for (const Variant* variant : alike) known.insert(variant->definition.parameters);
      known.erase(kEmptyString);
      if (where.first.empty() || known.size() != 1) continue;
      for (Variant* variant : alike) variant->definition.parameters = *known.begin();
    }
  }

  void qualify(const Variants& variants) const {
    share_parameters(variants);
    const auto overloads =
        grouped(variants, [](const Variant& variant) { return variant.definition.parameters; });
    for (const auto& [parameters, alike] : overloads) {
      if (overloads.size() > 1) {
        for (Variant* variant : alike) variant->qualifier = profile_.strings[parameters];
      }
      qualify_by_site(alike);
    }
  }

  // Two modules may each define a global function, as plugins do. A C++ one is taken for copies of
  // one inline function, unless the files say otherwise.
  bool differ_by_module(const Variants& variants) const {
    std::set<std::string_view> modules;
    std::set<std::string_view> files;
    for (const Variant* variant : variants) {
      if (variant->definition.is_local || !variant->has_own_code) continue;
      modules.insert(module_name(variant->module));
      files.insert(support::file_name_of(profile_.strings[variant->definition.file]));
    }
    files.erase("");
    return modules.size() > 1 &&
           (variants.front()->definition.parameters == kEmptyString || files.size() > 1);
  }

  std::map<Site, Variants> by_site(const Variants& variants) const {
    const bool by_module = differ_by_module(variants);
    // One header may be reached by several paths, as its installed copy is.
    std::map<std::pair<std::string, uint32_t>, std::string> headers;
    for (const Variant* variant : variants) {
      const std::string file = file_of(*variant);
      std::string& known = headers[{last_parts(file, 1), variant->definition.line}];
      if (known.empty() || file < known) known = file;
    }
    return grouped(variants, [&](const Variant& variant) -> Site {
      const Definition& definition = variant.definition;
      if (!definition.is_local || definition.file == kEmptyString) {
        return {.module = by_module ? std::string(module_name(variant.module)) : ""};
      }
      const std::string file = file_of(variant);
      if (definition.line == 0 && file.find('/') == support::kAbsent) {
        // A symbol table's bare file name means something only within its module.
        return {file, 0, std::string(module_name(variant.module))};
      }
      return {is_header(file) ? headers.at({last_parts(file, 1), definition.line}) : file,
              definition.line};
    });
  }

  // Of a global function, that of its own code: an inlined copy may be a header's wrapper.
  std::string shown_file(const Site& site, const Variants& variants) const {
    if (!site.file.empty()) return site.file;
    std::string file;
    for (const Variant* variant : variants) {
      if (variant->has_own_code) file = std::max(file, file_of(*variant));
    }
    return site.module.empty() ? file : "";
  }

  void qualify_by_site(const Variants& variants) const {
    if (variants.size() < 2) return;
    const std::map<Site, Variants> sites = by_site(variants);
    if (sites.size() < 2) return;
    std::set<std::string> files;
    std::set<std::string> repeated;
    for (const auto& [site, alike] : sites) {
      const auto [file, added] = files.insert(shown_file(site, alike));
      if (!added) repeated.insert(*file);
    }
    const auto short_path = short_paths(files);
    for (const auto& [site, alike] : sites) {
      const std::string file = shown_file(site, alike);
      std::string place = file.empty() ? site.module : short_path.at(file);
      if (!file.empty() && repeated.contains(file)) {
        if (site.line > 0) place += ":" + std::to_string(site.line);
        if (!site.module.empty()) place = site.module + "/" + place;
      }
      if (place.empty()) continue;
      for (Variant* variant : alike) variant->qualifier += " (" + place + ")";
    }
  }

  void rename(const Variant& variant, const std::string& name) {
    const auto [entry, added] = new_names_.try_emplace(name, profile_.strings.size());
    if (added) profile_.strings.push_back(name);
    for (const FrameId id : variant.frames) profile_.frames[id].function = entry->second;
  }

  Profile& profile_;
  std::unordered_map<uint64_t, Variant> variants_;  // By module and definition.
  std::vector<std::set<Process>> processes_of_module_;
  std::unordered_map<std::string, StringId> new_names_;
};

}  // namespace

void keep_namesakes_apart(Profile& profile) {
  Namesakes(profile).keep_apart();
}

}  // namespace flame::host::model
