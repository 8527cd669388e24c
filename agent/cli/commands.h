#pragma once

#include <getopt.h>

#include <functional>
#include <string>
#include <vector>

namespace flame::agent::cli {

// Each returns the exit status, or throws Error. argv[0] is the program or the subcommand.
int serve_command(int argc, char** argv);
int record_command(int argc, char** argv);
int preload_command(int argc, char** argv);
int bench_command(int argc, char** argv);

// Calls `take` with each flag's letter or value and its argument, and returns the words after the
// flags. --help and --version print and exit. Throws UsageError.
std::vector<std::string> parse_flags(int argc, char** argv, const std::string& letters,
                                     std::vector<option> names,
                                     const std::function<void(int, const char*)>& take);

// Makes Ctrl-C, SIGTERM and SIGHUP call `handler`.
void on_termination(void (*handler)(int));

// The value of the first flag that has no letter.
inline constexpr int kFirstLongFlag = 256;

}  // namespace flame::agent::cli
