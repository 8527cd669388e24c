#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "agent/os/system.h"

namespace flame::agent::os {

// One CPU's line of /proc/stat, in clock ticks.
struct CpuTicks {
  uint32_t cpu = 0;
  uint64_t user = 0;
  uint64_t system = 0;
  uint64_t idle = 0;        // With the waits for I/O.
  uint64_t interrupts = 0;  // Hard and soft.
  uint64_t stolen = 0;
};

// Nothing for any other line.
inline std::optional<CpuTicks> parse_cpu_ticks(std::string_view line) {
  const std::string_view label = take_word(line);
  if (!label.starts_with("cpu")) return std::nullopt;
  const auto cpu = base::parse_number<uint32_t>(label.substr(3));
  if (!cpu) return std::nullopt;
  CpuTicks ticks{.cpu = *cpu};
  // user, nice, system, idle, iowait, irq, softirq, steal
  for (uint64_t* sum : {&ticks.user, &ticks.user, &ticks.system, &ticks.idle, &ticks.idle,
                        &ticks.interrupts, &ticks.interrupts, &ticks.stolen}) {
    *sum += base::parse_number<uint64_t>(take_word(line)).value_or(0);
  }
  return ticks;
}

}  // namespace flame::agent::os
