#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flame::agent::bench {

// Those that the calling thread may run on.
std::vector<uint32_t> allowed_cpus();
// These throw Error.
void pin_this_thread(uint32_t cpu);
void confine_this_thread(const std::vector<uint32_t>& cpus);

// `root` stands before /proc and /sys.
uint64_t probe_memory_budget_bytes(const std::string& root = "");
// Summed over `cpus`, since boot.
std::optional<double> idle_seconds(const std::vector<uint32_t>& cpus, const std::string& root = "");

}  // namespace flame::agent::bench
