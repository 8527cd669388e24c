#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "agent/stress/work.h"
#include "agent/stress/worker_pool.h"

namespace flame::agent::stress {

struct LoadPlan {
  const wire::StartStress& request;
  std::vector<uint32_t> cpus;
  uint64_t spare_memory_bytes;  // Each load takes off what it will use.
  WorkerPool& pool;
};

// Making one sets aside what it needs, or throws Error. It must outlive the pool's threads.
class Load {
 public:
  virtual ~Load() = default;
  virtual void start(const LoadPlan& plan) = 0;

  wire::StressLoad description;
  std::atomic<uint64_t> work_done = 0;

 protected:
  void describe(wire::StressLoad::Unit unit, size_t workers, const std::string& text);
};

std::unique_ptr<Load> make_cpu_load(LoadPlan& plan);
std::unique_ptr<Load> make_memory_load(LoadPlan& plan);
std::unique_ptr<Load> make_io_load(LoadPlan& plan);
std::unique_ptr<Load> make_process_load(LoadPlan& plan);

inline constexpr uint64_t kMebibyte = 1 << 20;
// "64 MiB", rounded down.
std::string mebibytes_text(uint64_t bytes);
// "0x1000 holds 0x..., not 0x...", where the checked words began at `start`.
std::string wrong_word_text(uint64_t start, const WrongWord& word);

}  // namespace flame::agent::stress
