#pragma once

#include <charconv>
#include <cstdint>
#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "proto/nanoseconds.h"

namespace flame {

uint64_t to_ns(const timespec& time);
uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC);
size_t page_bytes();

// Files of /proc and /sys come and go, so one that cannot be read is just empty.
std::string read_small_file(const std::string& path);
std::string read_first_line(const std::string& path);
void for_each_line(const std::string& path, const std::function<void(std::string_view)>& visit);

// Removes the next blank-separated word from `text` and returns it.
std::string_view take_word(std::string_view& text);
std::string_view base_name(std::string_view path);

template <typename Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number value{};
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value, base);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

// With or without "0x".
std::optional<uint64_t> parse_hex(std::string_view text);

// One line on standard error, with control characters replaced, since it may quote any name.
void log_line(std::string_view text);

}  // namespace flame
