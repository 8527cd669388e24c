// An independent variant of the STREAM kernels. Built with -fno-builtin, or the compiler would
// turn the copy loop into a call of memcpy.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "agent/os/system.h"
#include "agent/probes/footprint.h"
#include "agent/probes/measurements.h"
#include "agent/probes/probe.h"
#include "common/base/error.h"

namespace flame::agent::probes {
namespace {

// A fixed trip count lets -O2 vectorize, as it does for arrays of a fixed size.
constexpr size_t kBlockElements = 8192;
constexpr size_t kBlockBytes = kBlockElements * sizeof(double);
// Keeps the same element of each array out of the same cache set.
constexpr size_t kGapElements = 128;
constexpr double kFactor = 3;
constexpr double kTolerance = 1e-13;

using Array = double* __restrict;

// The loops are to have the instructions of the original's, whose arrays are static. So the
// compiler is told of the alignment, and the pointers step: with an index, GCC on RISC-V adds it to
// each of three bases, which is an instruction more.
double* aligned(double* array) {
  return std::assume_aligned<16>(array);
}

void stream_copy(Array a, Array /*b*/, Array c) {
  a = aligned(a), c = aligned(c);
  for (const double* end = a + kBlockElements; a != end;) *c++ = *a++;
}
void stream_scale(Array /*a*/, Array b, Array c) {
  b = aligned(b), c = aligned(c);
  for (const double* end = c + kBlockElements; c != end;) *b++ = kFactor * *c++;
}
void stream_add(Array a, Array b, Array c) {
  a = aligned(a), b = aligned(b), c = aligned(c);
  for (const double* end = a + kBlockElements; a != end;) *c++ = *a++ + *b++;
}
void stream_triad(Array a, Array b, Array c) {
  a = aligned(a), b = aligned(b), c = aligned(c);
  for (const double* end = b + kBlockElements; b != end;) *a++ = *b++ + kFactor * *c++;
}

struct Kernel {
  const char* metric;
  int arrays_used;
  void (*run)(double*, double*, double*);
};
constexpr std::array<Kernel, 4> kKernels = {{{"copy", 2, stream_copy},
                                             {"scale", 2, stream_scale},
                                             {"add", 3, stream_add},
                                             {"triad", 3, stream_triad}}};

using Triple = std::array<double, 3>;  // For a, b and c.
constexpr Triple kInitial = {2, 2, 0};

Triple expected_after(int rounds) {
  auto [a, b, c] = kInitial;
  for (int round = 0; round < rounds; ++round) {
    b = kFactor * a;
    c = a + b;
    a = b + kFactor * c;
  }
  return {a, b, c};
}

// The three arrays, of which each thread has its own chunk.
class Arrays {
 public:
  Arrays(ProbeRun& run, size_t blocks_per_thread)
      : run_(run),
        threads_(run.cpus().size()),
        blocks_(blocks_per_thread),
        thread_stride_(blocks_ * kBlockElements),
        array_stride_(threads_ * thread_stride_ + kGapElements),
        memory_(3 * array_stride_ * sizeof(double), FreshMemory::Pages::kDefault) {}

  uint64_t bytes_each() const { return threads_ * blocks_ * kBlockBytes; }

  // The first round is never scored, so it goes block by block along with the first touch. The
  // arrays end where the time does, which also bounds the time of every later round.
  void fill_and_run_first_round(uint64_t limit_ns) {
    std::vector<size_t> filled(threads_);
    run_.on_each_cpu([&](size_t thread) {
      const uint64_t deadline_ns = os::now_ns() + limit_ns;
      size_t& block = filled[thread];
      do {
        for (size_t array = 0; array < 3; ++array) {
          std::fill_n(at(array, thread, block), kBlockElements, kInitial[array]);
        }
        for (const Kernel& kernel : kKernels) apply(kernel, thread, block);
      } while (++block < blocks_ && os::now_ns() < deadline_ns);
    });
    blocks_ = std::ranges::min(filled);
  }

  // Timed from the first start to the last end: threads that took turns must not add up.
  double megabytes_per_s(const Kernel& kernel) {
    std::vector<uint64_t> starts(threads_);
    std::vector<uint64_t> ends(threads_);
    run_.on_each_cpu([&](size_t thread) {
      starts[thread] = os::now_ns();
      for (size_t block = 0; block < blocks_; ++block) apply(kernel, thread, block);
      ends[thread] = os::now_ns();
    });
    const uint64_t elapsed_ns = std::ranges::max(ends) - std::ranges::min(starts);
    if (elapsed_ns == 0)
      throw base::Error("this board's timer is too coarse to time a pass over memory");
    return 1e3 * kernel.arrays_used * bytes_each() / elapsed_ns;
  }

  double mean_relative_error(size_t array, double expected) {
    std::vector<double> sums(threads_);
    run_.on_each_cpu([&](size_t thread) {
      double sum = 0;
      for (size_t block = 0; block < blocks_; ++block) {
        run_.throw_if_interrupted();
        const double* values = at(array, thread, block);
        for (size_t i = 0; i < kBlockElements; ++i) sum += std::abs(values[i] - expected);
      }
      sums[thread] = sum;
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0) / expected /
           (threads_ * blocks_ * kBlockElements);
  }

 private:
  double* at(size_t array, size_t thread, size_t block) const {
    return reinterpret_cast<double*>(memory_.data()) + array * array_stride_ +
           thread * thread_stride_ + block * kBlockElements;
  }

  void apply(const Kernel& kernel, size_t thread, size_t block) {
    run_.throw_if_interrupted();
    kernel.run(at(0, thread, block), at(1, thread, block), at(2, thread, block));
  }

  ProbeRun& run_;
  size_t threads_;
  size_t blocks_;
  size_t thread_stride_;
  size_t array_stride_;
  FreshMemory memory_;
};

using Rates = std::array<std::vector<double>, kKernels.size()>;

// Returns once another round and the validation, which is about as long, would not fit.
Rates time_rounds(Arrays& arrays, size_t most_rounds, uint64_t deadline_ns) {
  Rates rates;
  for (size_t round = 0; round < most_rounds; ++round) {
    const uint64_t start_ns = os::now_ns();
    for (size_t k = 0; k < kKernels.size(); ++k) {
      rates[k].push_back(arrays.megabytes_per_s(kKernels[k]));
    }
    const uint64_t end_ns = os::now_ns();
    if (end_ns + 2 * (end_ns - start_ns) > deadline_ns) break;
  }
  return rates;
}

[[gnu::cold]] void report_best(wire::ProbeResult& result, const char* metric,
                               const std::vector<double>& rates) {
  const double best = std::ranges::max(rates);
  wire::Measurement& measurement = add_measurement(result, metric, "MB/s", best);
  measurement.mutable_repeats()->Add(rates.begin(), rates.end());
  const auto near_best = [&](double rate) { return rate >= 0.95 * best; };
  measurement.set_unsteady(std::ranges::count_if(rates, near_best) < 2);
}

[[gnu::cold]] void validate(ProbeRun& run, Arrays& arrays, int rounds) {
  const Triple expected = expected_after(rounds);
  const std::string within = "mean error within 1e-13";
  for (size_t array = 0; array < 3; ++array) {
    const double error = arrays.mean_relative_error(array, expected[array]);
    std::array<char, 32> wrong{};
    std::snprintf(wrong.data(), wrong.size(), "mean error %.3g", error);
    run.check(std::string("array_") + "abc"[array], error <= kTolerance ? within : wrong.data(),
              within);
  }
}

}  // namespace

template <>
[[gnu::cold]] void run_probe<flame::probes::probe_index("stream")>(ProbeRun& run) {
  const uint64_t budget_ns = (run.quick() ? 3 : 10) * base::kNsPerSecond;
  const uint64_t deadline_ns = os::now_ns() + budget_ns;
  const uint64_t cache_bytes = total_last_cache_bytes(run.board());
  const uint64_t wanted_bytes = bytes_beyond_cache(cache_bytes);
  const uint64_t step_bytes = run.cpus().size() * kBlockBytes;
  const uint64_t blocks = std::min((wanted_bytes + step_bytes - 1) / step_bytes,
                                   mappable_bytes(run.memory_budget_bytes()) / 3 / step_bytes);
  if (blocks == 0) throw base::Error("too little free memory for the arrays; stop other programs");

  Arrays arrays(run, blocks);
  arrays.fill_and_run_first_round(budget_ns * 2 / 5);
  // Values grow 15-fold a round, and would overflow after 260.
  const Rates rates = time_rounds(arrays, run.quick() ? 19 : 99, deadline_ns);
  const int rounds = 1 + rates[0].size();
  validate(run, arrays, rounds);

  wire::ProbeResult& result = run.result();
  for (size_t k = 0; k < kKernels.size(); ++k) report_best(result, kKernels[k].metric, rates[k]);
  set_parameter(run, "array_bytes", arrays.bytes_each());
  set_parameter(run, "wanted_array_bytes", wanted_bytes);
  set_parameter(run, "extra_flags", FLAME_STREAM_FLAGS);
  set_parameter(run, "rounds", rounds);
  set_parameter(run, "threads", run.cpus().size());
  if (cache_bytes == 0) {
    result.add_notes("The kernel gives no cache sizes, so the last level is taken to be at most " +
                     std::to_string(wanted_bytes / 4 / kMiB) + " MiB.");
  }
  if (arrays.bytes_each() < wanted_bytes) {
    set_caveat(result, wire::CAVEAT_MAYBE_CACHE);
    const std::string limit = arrays.bytes_each() < blocks * step_bytes ? "Time" : "Free memory";
    result.add_notes(limit + " allowed arrays of only " +
                     std::to_string(arrays.bytes_each() / kKiB) + " KiB, not " +
                     std::to_string(wanted_bytes / kKiB) + " KiB: the score may be of a cache.");
  }
}

}  // namespace flame::agent::probes
