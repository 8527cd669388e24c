#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "proto/recording.pb.h"

namespace flame::agent::board {

// These only read /proc and /sys. `root` is put before every path, for tests.

wire::Board describe_board();  // Without the facts.
std::vector<uint32_t> online_cpus(const std::string& root = "");
uint64_t memory_bytes();
wire::BoardFacts read_board_facts(const std::string& root = "");
// Without the temperatures and the current clocks, which can be slow to read.
wire::BoardFacts read_facts_without_sensors(const std::string& root = "");
std::vector<wire::Temperature> read_temperatures(const std::string& root = "");
// What cpufreq claims; 0 where there is none.
uint64_t current_khz(uint32_t cpu, const std::string& root = "");

// Visits the "key: value" lines of /proc/cpuinfo or /proc/meminfo.
using OnField = std::function<void(std::string_view key, std::string_view value)>;
void for_each_field(std::string_view text, const OnField& visit);

}  // namespace flame::agent::board
