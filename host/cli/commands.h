#pragma once

#include "host/cli/command_line.h"

namespace flame::host::cli {

// The exit status when the limit of --fail-above is exceeded.
inline constexpr int kLimitPassed = 3;

extern const CommandInfo kAgentPathCommand;
extern const CommandInfo kAnnotateCommand;
extern const CommandInfo kBenchCommand;
extern const CommandInfo kCompareCommand;
extern const CommandInfo kConnectCommand;
extern const CommandInfo kDiffCommand;
extern const CommandInfo kExportCommand;
extern const CommandInfo kFlameCommand;
extern const CommandInfo kInfoCommand;
extern const CommandInfo kLatencyCommand;
extern const CommandInfo kListCommand;
extern const CommandInfo kPackCommand;
extern const CommandInfo kReportCommand;
extern const CommandInfo kTopCommand;
extern const CommandInfo kStatCommand;
extern const CommandInfo kStressCommand;

}  // namespace flame::host::cli
