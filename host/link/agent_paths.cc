#include "host/link/agent_paths.h"

#include <string>

#include "common/arch/arch.h"
#include "common/base/error.h"

namespace flame::host::link {
namespace {

namespace fs = std::filesystem;

fs::path bin_dir() {
  return fs::read_symlink("/proc/self/exe").parent_path();
}

fs::path static_agents_dir() {
  return bin_dir().parent_path() / "libexec" / "flamehost";
}

fs::path existing(const fs::path& path, const std::string& what) {
  if (!fs::is_regular_file(path)) {
    throw base::Error(what + " is not at " + path.string() +
                      "; make install builds and installs it");
  }
  return path;
}

}  // namespace

fs::path native_agent_path() {
  return existing(bin_dir() / "flameagent", "the native agent");
}

fs::path agent_path(std::string_view arch) {
  const arch::Arch known = arch::arch_named(arch);
  if (known == arch::Arch::kUnknown) {
    throw base::UsageError("there is no agent for '" + std::string(arch) + "'; choose " +
                           arch::arch_choices() + ", as uname -m prints it on the board");
  }
  const std::string name(arch::arch_name(known));
  return existing(static_agents_dir() / name / "flameagent", "the agent for " + name);
}

std::vector<fs::path> agent_files() {
  std::vector<fs::path> files{bin_dir() / "flameagent"};
  for (const auto& [known, info] : arch::kArchTable) {
    for (const char* name : {"flameagent", "flameagent.debug"}) {
      files.push_back(static_agents_dir() / info->name / name);
    }
  }
  std::erase_if(files, [](const fs::path& path) {
    std::error_code ignored;
    return !fs::is_regular_file(path, ignored);
  });
  return files;
}

}  // namespace flame::host::link
