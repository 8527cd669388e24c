#pragma once

#include "agent/bench/uploads.h"
#include "agent/probes/probe.h"

namespace flame::agent::bench {

// A benchmark of the user's own, which runs in a probe's place. The host reads its output.
class UserProgram {
 public:
  // Throws Error unless all of it has been uploaded.
  UserProgram(wire::ProgramRequest request, Uploads files);

  // "./coremark.exe", which no probe can be called.
  const std::string& title() const { return title_; }
  // On the calling thread's CPUs, and in a directory that is then removed. Fills in the result's
  // `program`. Throws Error if it cannot start, or had to be stopped.
  void run(probes::ProbeRun& run) const;

 private:
  std::vector<std::string> variables(const std::string& directory, size_t cpus) const;
  void copy_files_to(const std::string& directory) const;
  std::string why_it_did_not_start(int code) const;

  wire::ProgramRequest request_;
  std::string title_;
  base::UniqueFd program_;
  Uploads files_;  // The others.
};

}  // namespace flame::agent::bench
