#pragma once

#include <memory>

#include "host/cli/command_line.h"

namespace flame {

// The exit status when the limit of --fail-above is exceeded.
inline constexpr int kLimitPassed = 3;

std::unique_ptr<Command> make_agent_path_command();
std::unique_ptr<Command> make_annotate_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_compare_command();
std::unique_ptr<Command> make_connect_command();
std::unique_ptr<Command> make_diff_command();
std::unique_ptr<Command> make_export_command();
std::unique_ptr<Command> make_flame_command();
std::unique_ptr<Command> make_info_command();
std::unique_ptr<Command> make_list_command();
std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_top_command();
std::unique_ptr<Command> make_stat_command();
std::unique_ptr<Command> make_stress_command();

}  // namespace flame
