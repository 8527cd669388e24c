#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/model/profile.h"

// The words that every view uses to say what a profile is. All of it is untrusted text.
namespace flame::host::views {

// "gateway on board-7", unless a title was asked for.
std::string profile_title(const model::Origin& origin, std::string_view asked = {});

// "Milk-V Duo · riscv64 · Linux 5.10.4"; empty if the origin says none of it.
std::string board_line(const model::Origin& origin);

// "cpu-clock at 99 Hz · 10.0 s · 1,980 samples · 99.1% complete stacks · 0 lost"
std::string measure_line(const model::Profile& profile, const model::Measure& measure);

// "filtered by --pid 412: kept 25.0% of the samples (50 of 200)"; empty without filters.
std::string filter_line(const model::Profile& profile);

// What makes the graph incomplete: the warnings, lost samples and truncated stacks.
std::vector<std::string> caveats(const model::Profile& profile, const model::Measure& measure);

// The thread states that a graph's legend explains; none unless the rows have a duration.
std::vector<model::ThreadState> legend_states(const model::Measure& measure);

// The state's name. Where wake-ups were not recorded, a sleep is "sleeping or runnable".
std::string_view state_label(const model::Profile& profile, model::ThreadState state);

// All threads' time in a run queue, by the kernel's own count.
uint64_t run_queue_us(const model::Profile& profile);

// The file name without its directory; empty for kNoModule.
std::string module_name(const model::Profile& profile, model::ModuleId module);

// 0 where the whole is 0.
double percent(uint64_t part, uint64_t whole);

}  // namespace flame::host::views
