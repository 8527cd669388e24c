#pragma once

#include <string_view>

// What a binary is, by its path.
namespace flame::host::model {

// The languages' own libraries, the loader, the sanitizers and the usual allocators. What they do
// is charged to their caller.
bool is_toolchain_library(std::string_view path);

// A jitted-PID-N.so, the file that perf inject --jit makes of one function.
bool is_jitted(std::string_view path);

// This takes a process's name too.
bool is_agent(std::string_view path);

}  // namespace flame::host::model
