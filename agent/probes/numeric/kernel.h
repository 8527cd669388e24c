#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace flame::agent::probes::numeric {

// A figure that a kernel's result must show.
struct Finding {
  const char* name;
  double value;
  double expected = 0;
  double tolerance = 0;

  // False for NaN.
  bool holds() const { return value >= expected - tolerance && value <= expected + tolerance; }
};
using Findings = std::vector<Finding>;

// Called periodically by the longer kernels. It throws to stop them.
using Poll = std::function<void()>;

// One thread's copy of a workload. Untimed code is marked cold, which compiles it for size.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  // Untimed, before every run: restores the input and wipes the last result.
  virtual void prepare() = 0;
  // Returns the work done, in the units of the score.
  virtual double run(const Poll& poll) = 0;
  virtual Findings verify() const = 0;
  // Where the result lies, so that a test can spoil it.
  virtual std::span<std::byte> output() = 0;
};
using KernelPtr = std::unique_ptr<Kernel>;

template <typename T>
std::span<std::byte> bytes_of(T& object) {
  return std::as_writable_bytes(std::span<T, 1>(&object, 1));
}

// The two values of Whetstone's LOOP whose results are known.
enum class WhetstoneLoop : int { kShort = 10, kFull = 1000 };

KernelPtr make_whetstone(WhetstoneLoop loop);
KernelPtr make_linpack(int order, int leading_dimension);

KernelPtr make_numeric_sort();
KernelPtr make_string_sort();
KernelPtr make_bitfield();
KernelPtr make_fp_emulation();
KernelPtr make_fourier();
KernelPtr make_assignment();
KernelPtr make_idea();
KernelPtr make_huffman();
KernelPtr make_neural_net();
KernelPtr make_lu_decomposition();

}  // namespace flame::agent::probes::numeric
