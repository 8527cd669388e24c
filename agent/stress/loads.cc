#include "agent/stress/loads.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "agent/os/priority.h"
#include "agent/os/system.h"

namespace flame::agent::stress {
namespace {

// The kernel moves a thread off a CPU that goes offline, and never back.
class Station {
 public:
  Station(const char* load, uint32_t cpu, WorkerPool& pool) : load_(load), cpu_(cpu), pool_(pool) {}

  // False once the run is ending.
  bool hold() {
    if (::sched_getcpu() != static_cast<int>(cpu_) && os::now_ns() >= retry_ns_) go_back();
    return !pool_.is_ending();
  }

 private:
  static constexpr uint64_t kRetryNs = 100 * base::kNsPerMs;

  void go_back() {
    if (std::exchange(retry_ns_, os::now_ns() + kRetryNs) == 0) {
      pool_.note("CPU " + std::to_string(cpu_) + " went offline; while it is, its " + load_ +
                 " load runs on the others");
    }
    os::pin_thread(0, cpu_);  // It fails until the CPU is back.
  }

  const char* load_;
  uint32_t cpu_;
  WorkerPool& pool_;
  uint64_t retry_ns_ = 0;
};

class CpuLoad : public Load {
 public:
  explicit CpuLoad(const LoadPlan& plan) {
    describe(wire::StressLoad::UNIT_ROUNDS, plan.cpus.size(),
             "floating-point matrix products and integer scrambling");
  }

  void start(const LoadPlan& plan) override {
    for (const uint32_t cpu : plan.cpus) {
      plan.pool.start("cpu", {cpu}, [this, cpu, &pool = plan.pool] { work(cpu, pool); });
    }
  }

 private:
  void work(uint32_t cpu, WorkerPool& pool) {
    Station station("cpu", cpu, pool);
    MatrixProduct matrices;
    for (uint64_t seed = uint64_t{cpu} << 48; station.hold(); ++seed, ++work_done) {
      matrices.compute(seed);
      // The compiler may not reason its way from the work to the check.
      uint64_t scrambled = scramble(seed);
      asm volatile("" : "+m"(scrambled), "+m"(matrices));
      const bool integers_right = unscramble(scrambled) == seed;
      if (integers_right && matrices.is_right()) continue;
      throw WrongResult("CPU " + std::to_string(::sched_getcpu()) + " gave a wrong " +
                        (integers_right ? "floating-point" : "integer") + " result");
    }
  }
};

class MemoryLoad : public Load {
 public:
  explicit MemoryLoad(LoadPlan& plan) {
    const uint64_t asked = plan.request.memory_bytes();
    // A 32-bit agent has little address space, whatever the board has.
    const uint64_t most = std::min<uint64_t>(plan.spare_memory_bytes, SIZE_MAX / 2);
    const uint64_t wanted = asked != 0 ? asked : std::min(most / 2, kMostByDefault);
    blocks_each_ = std::max<uint64_t>(wanted / kBlockBytes / plan.cpus.size(), 1);
    bytes_ = blocks_each_ * kBlockBytes * plan.cpus.size();
    if (std::max<uint64_t>(wanted, bytes_) > most) {
      throw base::Error("the board can spare " + mebibytes_text(most) +
                        " of memory; ask for less with --memory");
    }
    memory_ = ::mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory_ == MAP_FAILED) throw base::errno_error("cannot map that much; lower --memory");
    // Or each process that the agent starts would come to own a copy.
    ::madvise(memory_, bytes_, MADV_DONTFORK);
    plan.spare_memory_bytes -= bytes_;
    describe(wire::StressLoad::UNIT_BYTES, plan.cpus.size(),
             mebibytes_text(bytes_) + " checked and rewritten in turn");
  }
  ~MemoryLoad() override { ::munmap(memory_, bytes_); }

  void start(const LoadPlan& plan) override {
    for (size_t first = 0; const uint32_t cpu : plan.cpus) {
      plan.pool.start("memory", {cpu},
                      [this, first, cpu, &pool = plan.pool] { work(first, cpu, pool); });
      first += blocks_each_;
    }
  }

 private:
  static constexpr size_t kBlockWords = 8192;
  static constexpr size_t kBlockBytes = kBlockWords * sizeof(uint64_t);
  static constexpr uint64_t kMostByDefault = 1024 * kMebibyte;

  // A block is checked a whole pass after it was written, when it has long left the caches.
  void work(size_t first_block, uint32_t cpu, WorkerPool& pool) {
    Station station("memory", cpu, pool);
    for (uint64_t step = 0; station.hold(); ++step) {
      const size_t block = first_block + step % blocks_each_;
      const std::span words(static_cast<uint64_t*>(memory_) + block * kBlockWords, kBlockWords);
      const uint64_t seed = (uint64_t{cpu} << 48) + step;
      if (step >= blocks_each_) {
        if (const auto wrong = check_pattern(words, seed - blocks_each_)) {
          throw WrongResult("read by CPU " + std::to_string(::sched_getcpu()) +
                            ", memory at virtual address " +
                            wrong_word_text(reinterpret_cast<uintptr_t>(words.data()), *wrong));
        }
        work_done += kBlockBytes;
      }
      write_pattern(words, seed);
    }
  }

  size_t blocks_each_ = 0;
  size_t bytes_ = 0;
  void* memory_ = nullptr;
};

}  // namespace

void Load::describe(wire::StressLoad::Unit unit, size_t workers, const std::string& text) {
  description.set_unit(unit);
  description.set_workers(workers);
  description.set_description(text);
}

std::unique_ptr<Load> make_cpu_load(LoadPlan& plan) {
  return std::make_unique<CpuLoad>(plan);
}

std::unique_ptr<Load> make_memory_load(LoadPlan& plan) {
  return std::make_unique<MemoryLoad>(plan);
}

std::string mebibytes_text(uint64_t bytes) {
  return bytes < kMebibyte ? std::to_string(bytes >> 10) + " KiB"
                           : std::to_string(bytes / kMebibyte) + " MiB";
}

std::string wrong_word_text(uint64_t start, const WrongWord& word) {
  std::array<char, 80> text{};
  std::snprintf(text.data(), text.size(), "0x%" PRIx64 " holds 0x%016" PRIx64 ", not 0x%016" PRIx64,
                start + word.index * sizeof(uint64_t), word.found, word.expected);
  return text.data();
}

}  // namespace flame::agent::stress
