#include "agent/symbols/loaded_modules.h"

#include <sys/stat.h>

#include "agent/os/system.h"

namespace flame::agent::symbols {

LoadedModules read_loaded_modules(const std::string& root) {
  LoadedModules modules;
  os::for_each_line(root + "/proc/modules", [&](std::string_view line) {
    const std::string name(os::take_word(line));
    for (int skipped = 0; skipped < 3; ++skipped)
      os::take_word(line);  // Size, use count and users.
    LoadedModule& module = modules[name];
    module.state = os::take_word(line);
    module.address = os::take_word(line);
    module.load_number = load_number_of(name, root);
  });
  return modules;
}

// From Linux 4.14, sysfs reuses an inode number only once it has used them all.
uint64_t load_number_of(const std::string& module, const std::string& root) {
  struct stat directory {};
  return ::stat((root + "/sys/module/" + module).c_str(), &directory) == 0 ? directory.st_ino : 0;
}

}  // namespace flame::agent::symbols
