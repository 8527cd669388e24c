#include "agent/perf/vector_length.h"

#include <ucontext.h>

#include <csignal>
#include <future>

#include "agent/os/system.h"
#include "agent/perf/registers.h"

namespace flame::agent::perf {
namespace {

constexpr int kVectorGranules = 46;  // PERF_REG_ARM64_VG, which headers before 6.1 lack.
constexpr uint32_t kGranuleBytes = 8;
#if defined(__aarch64__)
constexpr uint64_t kVectorGranulesMask = uint64_t{1} << kVectorGranules;
#else
constexpr uint64_t kVectorGranulesMask = 0;
#endif

#if defined(__riscv)
// Asks how many bytes fit in one register, by `vsetvli bytes, wanted, e8, m1`. V 1.0 and T-Head's
// 0.7.1 encode that alike, whereas 0.7.1 need not have the vlenb CSR. Kernels do not reliably
// announce 0.7.1, so the instruction is tried on every core, and skipped if it is illegal.
uint32_t try_vsetvli() {
  struct sigaction skip {};
  skip.sa_flags = SA_SIGINFO;
  skip.sa_sigaction = [](int, siginfo_t*, void* context) {
    static_cast<ucontext_t*>(context)->uc_mcontext.__gregs[REG_PC] += 4;
  };
  struct sigaction before {};
  if (::sigaction(SIGILL, &skip, &before) != 0) return 0;
  sigset_t illegal;
  ::sigemptyset(&illegal);
  ::sigaddset(&illegal, SIGILL);
  ::pthread_sigmask(SIG_UNBLOCK, &illegal, nullptr);
  uint64_t bytes = 0;
  asm volatile(".insn i 0x57, 7, %0, %1, 0" : "+&r"(bytes) : "r"(UINT64_MAX) : "memory");
  ::sigaction(SIGILL, &before, nullptr);
  return bytes;
}

// On a thread of its own, since the kernel would go on saving that thread's vectors.
uint32_t default_vector_bytes() {
  static const uint32_t bytes = std::async(std::launch::async, try_vsetvli).get();
  return bytes;
}
#else
// The file exists only with SVE. A thread may choose another length with prctl.
uint32_t default_vector_bytes() {
  return os::read_number<uint32_t>("/proc/sys/abi/sve_default_vector_length").value_or(0);
}
#endif

}  // namespace

void ask_for_vector_length(EventSource& source, pid_t scope, PerfKernel& kernel) {
  perf_event_attr attr = source.attr;
  if (kVectorGranulesMask == 0 || attr.sample_regs_user == 0 || source.spec().is_discrete()) return;
  attr.sample_regs_user |= kVectorGranulesMask;
  const auto opens_on = [&](uint32_t cpu) { return kernel.try_open(attr, scope, cpu) == 0; };
  if (std::ranges::all_of(source.cpus, opens_on)) source.attr = attr;
}

VectorLengths::VectorLengths() : default_bytes_(default_vector_bytes()) {}

void VectorLengths::fill_in(wire::Sample& sample) {
  if (sample.registers().empty() || sample.is_32_bit()) return;
  if ((sample.register_mask() & kVectorGranulesMask) == 0) {
    const auto unusual = unusual_bytes_.find(sample.tid());
    sample.set_vector_bytes(unusual != unusual_bytes_.end() ? unusual->second : default_bytes_);
    return;
  }
  sample.set_vector_bytes(
      kGranuleBytes * register_value(sample.registers(), sample.register_mask(), kVectorGranules));
  sample.set_register_mask(sample.register_mask() & ~kVectorGranulesMask);
  sample.mutable_registers()->resize(sample.registers().size() - sizeof(uint64_t));  // It is last.
  forget(sample.tid());
  if (sample.vector_bytes() != default_bytes_) unusual_bytes_[sample.tid()] = sample.vector_bytes();
}

}  // namespace flame::agent::perf
