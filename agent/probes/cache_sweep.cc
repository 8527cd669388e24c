#include "agent/probes/cache_sweep.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <string>

#include "agent/os/system.h"
#include "agent/probes/footprint.h"

namespace flame::agent::probes {
namespace {

// Short enough to fall between interruptions on a busy board, yet hundreds of timer ticks.
constexpr uint64_t kSampleNs = 200'000;
constexpr int kSamplesPerChain = 3;

}  // namespace

std::vector<uint64_t> sweep_sizes(uint64_t first, uint64_t limit) {
  std::vector<uint64_t> sizes;
  for (uint64_t size = first; size <= limit;) {
    sizes.push_back(size);
    size += std::max<uint64_t>(1, std::bit_floor(size) / (size < 16 * kMiB ? 4 : 2));
  }
  return sizes;
}

double ChainTimer::time_once(const Layout& layout) {
  Chain chain([this] { run_.throw_if_interrupted(); });
  layout(chain, random_);
  if (!chain.is_single_cycle()) ++broken_chains_;
  double best_ns = std::numeric_limits<double>::infinity();
  uint64_t strides = 8;
  for (int samples = 0; samples < kSamplesPerChain;) {
    const uint64_t start_ns = os::now_ns();
    const bool arrived = chain.chase(strides);
    const double elapsed_ns = os::now_ns() - start_ns;
    if (!arrived) ++stray_chases_;
    if (elapsed_ns < kSampleNs) {
      strides *= 2;
    } else {
      best_ns = std::min(best_ns, elapsed_ns / (strides * Chain::kLoadsPerStride));
      ++samples;
    }
  }
  return best_ns;
}

std::vector<double> ChainTimer::sweep(const std::vector<Layout>& layouts, uint64_t budget_ns) {
  const uint64_t start_ns = os::now_ns();
  std::vector<double> best_ns;
  std::vector<uint64_t> spent_ns;
  // In CPU time, or a chain that other work disturbed would get no second chance.
  const auto visit = [&](size_t i) {
    const uint64_t before_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);
    best_ns[i] = std::min(best_ns[i], time_once(layouts[i]));
    spent_ns[i] += os::now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
  };
  // Equal time for each: the small chains are timed again and again, at moments far apart and on
  // other pages, so that a spell of other work spoils none of them for good.
  const auto revisit_until = [&](uint64_t deadline_ns) {
    while (os::now_ns() < deadline_ns) visit(std::ranges::min_element(spent_ns) - spent_ns.begin());
  };
  do {
    best_ns.push_back(std::numeric_limits<double>::infinity());
    spent_ns.push_back(0);
    visit(best_ns.size() - 1);
    revisit_until(os::now_ns() + spent_ns.back() / 4);
  } while (best_ns.size() < layouts.size() && os::now_ns() - start_ns < budget_ns * 4 / 5);
  revisit_until(start_ns + budget_ns);
  return best_ns;
}

void ChainTimer::report_checks() {
  run_.check("broken_chains", std::to_string(broken_chains_), "0");
  run_.check("stray_chases", std::to_string(stray_chases_), "0");
}

}  // namespace flame::agent::probes
