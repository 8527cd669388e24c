#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace flame::agent::symbols {

struct LoadedModule {
  std::string state;  // Loading, Live or Unloading.
  std::string address;
  uint64_t load_number = 0;

  bool is_live() const { return state == "Live"; }
  bool operator==(const LoadedModule&) const = default;
};

using LoadedModules = std::map<std::string, LoadedModule, std::less<>>;  // By name.

// `root` is the directory that holds /proc and /sys.
LoadedModules read_loaded_modules(const std::string& root);

// A rebuilt module often returns to the same address, but this differs each time that it is loaded.
// 0 if it is not loaded, or sysfs is not mounted.
uint64_t load_number_of(const std::string& module, const std::string& root);

}  // namespace flame::agent::symbols
