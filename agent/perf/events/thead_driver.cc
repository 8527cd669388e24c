#include "agent/perf/events/thead_driver.h"

#include <linux/perf_event.h>
#include <unistd.h>

#include <algorithm>

#include "agent/os/system.h"

namespace flame::agent::events {
namespace {

constexpr uint32_t kCycleCounter = 0;
constexpr uint32_t kInstructionCounter = 2;
// In the v1 driver, counters 3 to 28 are set to the event codes 1 to 26.
constexpr uint32_t kV1CodeOffset = 2;
constexpr uint32_t kV1LastCounter = 28;
// By PERF_COUNT_HW_*.
constexpr uint8_t kV1HardwareCounters[] = {0, 2, 3, 4, 9, 8, 10, 11, 12, 13};
// Each is followed by those for read misses, writes and write misses.
constexpr uint32_t kV1DataReadCounter = 14;
constexpr uint32_t kV1LastLevelReadCounter = 18;

struct CacheConfig {
  explicit CacheConfig(uint64_t config)
      : cache(config & 0xff), operation(config >> 8 & 0xff), result(config >> 16) {}

  uint64_t cache;
  uint64_t operation;
  uint64_t result;
};

// A kernel may have both drivers. The one in use has a link to its device.
bool has_bound_device(const std::string& driver_directory) {
  return std::ranges::any_of(os::list_dir(driver_directory), [&](const std::string& entry) {
    return ::access((driver_directory + "/" + entry + "/driver").c_str(), F_OK) == 0;
  });
}

}  // namespace

TheadDriver TheadDriver::find(const std::string& root) {
  const std::string type_path = root + "/sys/bus/event_source/devices/thead_xt_pmu/type";
  if (::access(type_path.c_str(), F_OK) != 0) return {};
  const bool is_c900 = has_bound_device(root + "/sys/bus/platform/drivers/thead_c900_pmu");
  const bool is_v1 = has_bound_device(root + "/sys/bus/platform/drivers/thead_xt_pmu_v1");
  if (is_c900 == is_v1) return {kUnidentified, type_path};
  return {is_c900 ? kC900 : kV1, type_path};
}

bool TheadDriver::mishandles(uint32_t type, uint64_t config) const {
  if (kind == kAbsent) return false;
  switch (type) {
    case PERF_TYPE_HARDWARE:
      // The c900 driver counts cycles for bus-cycles and ref-cycles, and gives the rest index -1.
      return config >= (kind == kV1 ? std::size(kV1HardwareCounters) : 2);
    case PERF_TYPE_HW_CACHE: {
      // Both take their own -EINVAL for a valid answer.
      const CacheConfig event(config);
      return event.cache >= PERF_COUNT_HW_CACHE_MAX ||
             event.operation >= PERF_COUNT_HW_CACHE_OP_MAX ||
             event.result >= PERF_COUNT_HW_CACHE_RESULT_MAX;
    }
    case PERF_TYPE_RAW:
      // The v1 driver cannot read counters 1 and 29 to 31, and lets 32 through.
      if (kind == kV1) return config == 1 || config > kV1LastCounter;
      // The c900 driver cuts the code down to an int, and gives 0 index -1.
      return kind == kUnidentified || config == 0 || config > INT32_MAX;
    default:
      return false;
  }
}

std::optional<uint32_t> TheadDriver::fixed_counter(uint32_t type, uint64_t config) const {
  if (kind == kAbsent || mishandles(type, config)) return std::nullopt;
  if (type == PERF_TYPE_HARDWARE) {
    if (kind == kV1) return kV1HardwareCounters[config];
    return config == PERF_COUNT_HW_CPU_CYCLES ? kCycleCounter : kInstructionCounter;
  }
  if (kind == kC900) return std::nullopt;
  if (type == PERF_TYPE_RAW) return static_cast<uint32_t>(config);
  const CacheConfig event(config);
  if (type != PERF_TYPE_HW_CACHE || event.operation == PERF_COUNT_HW_CACHE_OP_PREFETCH) {
    return std::nullopt;
  }
  const auto offset = static_cast<uint32_t>(2 * event.operation + event.result);
  if (event.cache == PERF_COUNT_HW_CACHE_L1D) return kV1DataReadCounter + offset;
  if (event.cache == PERF_COUNT_HW_CACHE_LL) return kV1LastLevelReadCounter + offset;
  return std::nullopt;
}

std::optional<uint64_t> TheadDriver::raw_config(uint64_t code) const {
  const uint64_t config = kind == kV1 ? code + kV1CodeOffset : code;
  if (mishandles(PERF_TYPE_RAW, config)) return std::nullopt;
  return config;
}

TheadDriver& thead_driver() {
  static TheadDriver driver = TheadDriver::find();
  return driver;
}

}  // namespace flame::agent::events
