// Times the list, matrix and state workload. The result is not a CoreMark score: only EEMBC's own
// program gives one.

#include <cstdio>
#include <deque>
#include <optional>

#include "agent/probes/coremark/workload.h"
#include "agent/probes/probe.h"

namespace flame::agent::probes {
namespace {

struct KnownAnswers {
  const char* prefix;
  coremark::Seeds seeds;
  int round_iterations;
  uint16_t seed_crc, list_crc, matrix_crc, state_crc, final_crc;
};
constexpr KnownAnswers kPerformance{"", {0, 0, 0x66}, 100, 0xe9f5, 0xe714, 0x1fd7, 0x8e3a, 0x988c};
constexpr KnownAnswers kValidation{
    "validation_", {0x3415, 0x3415, 0x66}, 10, 0x18f2, 0xe3c1, 0x0747, 0x8d84, 0xc64e};

std::string hex(uint16_t value) {
  char digits[5];
  std::snprintf(digits, sizeof digits, "%04x", value);
  return digits;
}

// Iterates in rounds whose final CRC is known, so that every iteration is checked. Aligned so that
// no two threads share a cache line.
class alignas(128) CheckedBlock {
 public:
  // The block is built in another unit, so the compiler cannot see the seeds from the workload.
  explicit CheckedBlock(const KnownAnswers& known) : known_(known), block_(known.seeds) {}

  void iterate(uint64_t count) {
    for (; count != 0; --count) {
      block_.iterate();
      if (++iterations_ == 1) {
        observe(list_crc_, block_.crcs.running, known_.list_crc);
        observe(matrix_crc_, block_.crcs.first_matrix, known_.matrix_crc);
        observe(state_crc_, block_.crcs.first_text, known_.state_crc);
      } else if (iterations_ == known_.round_iterations) {
        observe(final_crc_, block_.crcs.running, known_.final_crc);
        block_.crcs = {};
        iterations_ = 0;
      }
    }
  }

  [[gnu::cold]] void finish_round_and_check(ProbeRun& run) {
    if (iterations_ != 0 || !final_crc_) iterate(known_.round_iterations - iterations_);
    const auto check = [&](const char* name, std::optional<uint16_t> value, uint16_t expected) {
      run.check(known_.prefix + std::string(name), value ? hex(*value) : "none", hex(expected));
    };
    const coremark::Seeds& seeds = block_.seeds;
    uint16_t seed_crc = 0;
    for (const int value :
         {+seeds.first, +seeds.second, +seeds.searches, int{coremark::kRegionBytes}}) {
      seed_crc = coremark::fold16(value, seed_crc);
    }
    check("seedcrc", seed_crc, known_.seed_crc);
    check("crclist", list_crc_, known_.list_crc);
    check("crcmatrix", matrix_crc_, known_.matrix_crc);
    check("crcstate", state_crc_, known_.state_crc);
    check("crcround", final_crc_, known_.final_crc);
  }

 private:
  // A wrong value is kept, whatever follows it.
  static void observe(std::optional<uint16_t>& kept, uint16_t value, uint16_t expected) {
    if (!kept || *kept == expected) kept = value;
  }

  const KnownAnswers& known_;
  coremark::Block block_;
  int iterations_ = 0;
  std::optional<uint16_t> list_crc_, matrix_crc_, state_crc_, final_crc_;
};

}  // namespace

template <>
[[gnu::cold]] void run_probe<flame::probes::probe_index("coremark")>(ProbeRun& run) {
  std::deque<CheckedBlock> blocks;
  while (blocks.size() < run.cpus().size()) blocks.emplace_back(kPerformance);
  run.measure_rate({"iterations_per_s", "iterations/s", 1, 10},
                   [&](size_t thread, uint64_t count) { blocks[thread].iterate(count); });
  run.on_each_cpu([&](size_t thread) {
    blocks[thread].finish_round_and_check(run);
    CheckedBlock(kValidation).finish_round_and_check(run);
  });
  set_parameter(run, "memory", "heap, a block for each thread");
}

}  // namespace flame::agent::probes
