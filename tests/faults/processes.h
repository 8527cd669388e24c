#pragma once

#include <unistd.h>

#include <sstream>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "tests/support/eventually.h"
#include "tests/support/programs.h"

namespace flame::test {

inline std::string workload(const std::string& name) {
  return stripped_workloads() + "/" + name;
}

// Empty if the process has gone.
inline std::string proc_text(pid_t pid, const std::string& name) try {
  return read_file("/proc/" + std::to_string(pid) + "/" + name);
} catch (const std::exception&) {
  return "";
}

// As ps shows it, and X if it has gone.
inline char state_of(pid_t pid) {
  const std::string stat = proc_text(pid, "stat");
  return stat.empty() ? 'X' : stat.at(stat.rfind(')') + 2);
}

inline std::vector<pid_t> pids_in(const std::string& text) {
  std::istringstream words(text);
  std::vector<pid_t> pids;
  for (pid_t pid = 0; words >> pid;) pids.push_back(pid);
  return pids;
}

}  // namespace flame::test
