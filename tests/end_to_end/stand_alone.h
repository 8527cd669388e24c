#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "common/wire/packet.h"
#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {

// A stripped ./app that calls a stripped ./libplugin.so, with their unstripped copies in build/.
class StandAlone : public testing::Test {
 protected:
  static constexpr const char* kFunctions = "main;run_round;...;spin";
  static constexpr const char* kInlined = "call_inlined;inlined_outer;inlined_inner";
  static constexpr const char* kTruncated = "[[]truncated]";

  void SetUp() override;
  void shell(const std::string& script) const;
  // Each throws Error if the command fails.
  RunResult flamehost(const Arguments& arguments, const RunOptions& options = {}) const;
  void connect(Arguments flags, const std::string& output = "run.flame") const;
  void record_on_board(Arguments flags, const std::string& output = "run.flame") const;
  // Takes away the binaries, the build tree and the cache.
  void leave_only_recordings() const;

  std::string file(const std::string& name) const { return read_file(user.home() / name); }
  std::string exported(const std::string& input, Arguments more = {}) const;
  FoldedStacks folded(const std::string& input, const Arguments& more = {}) const;

  Workstation user;
};

struct PacketPlace {
  size_t begin = 0;
  size_t end = 0;
};

std::vector<PacketPlace> packets_of(const std::string& file, wire::PacketKind kind);

}  // namespace flame::test
