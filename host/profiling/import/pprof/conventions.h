#pragma once

#include <string_view>

// What writer and reader agree on, where the format leaves it open.
namespace flame::host::pprof {

// perf's name for the kernel's mapping. A kernel module's own name follows it.
inline constexpr std::string_view kKernelFile = "[kernel.kallsyms]";
inline constexpr std::string_view kKernelModule = "[kernel]";

// Stands in for an empty stack, since pprof drops a sample that has no location.
inline constexpr std::string_view kNoStack = "[no stack]";

// The unit of a plain count, whose sample type says what is counted.
inline constexpr std::string_view kCount = "count";

inline constexpr std::string_view kThreadLabel = "thread_name";
inline constexpr std::string_view kProcessLabel = "comm";
inline constexpr std::string_view kPidLabel = "pid";
inline constexpr std::string_view kTidLabel = "tid";
inline constexpr std::string_view kCpuLabel = "cpu";

}  // namespace flame::host::pprof
