#pragma once

#include <cstdint>
#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/nanoseconds.h"
#include "common/base/numbers.h"

namespace flame::agent::os {

uint64_t to_ns(const timespec& time);
uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC);
size_t page_bytes();

// Files of /proc and /sys come and go, so one that cannot be read is just empty.
std::string read_small_file(const std::string& path);
std::string read_start_of_file(const std::string& path, size_t most_bytes);
std::string read_first_line(const std::string& path);
void for_each_line(const std::string& path, const std::function<void(std::string_view)>& visit);
template <typename Number = uint64_t>
std::optional<Number> read_number(const std::string& path) {
  return base::parse_number<Number>(read_first_line(path));
}
// From a file of lines such as "MemFree: 12 kB".
std::optional<uint64_t> number_after(std::string_view key, const std::string& path);
uint64_t available_memory_bytes(const std::string& root = "");

// In the kernel's order, including dot files. Empty if the directory cannot be read.
std::vector<std::string> all_names_in(const std::string& path);
// The same, sorted and without the hidden ones.
std::vector<std::string> list_dir(const std::string& path);

// Supports * and ?, and ignores case. fnmatch would bring locales into the static agent.
bool matches_glob(std::string_view glob, std::string_view name);

// Removes the next blank-separated word from `text` and returns it.
std::string_view take_word(std::string_view& text);
std::string_view base_name(std::string_view path);

// With or without "0x".
std::optional<uint64_t> parse_hex(std::string_view text);

// One line on standard error, with control characters replaced, since it may quote any name.
void log_line(std::string_view text);

}  // namespace flame::agent::os
