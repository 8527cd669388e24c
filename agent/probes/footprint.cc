#include "agent/probes/footprint.h"

#include <sys/mman.h>

#include <algorithm>
#include <set>
#include <string>

#include "common/base/error.h"

namespace flame::agent::probes {
namespace {

const wire::CacheFacts& last_cache(const wire::ClusterFacts& cluster) {
  const wire::CacheFacts* last = &wire::CacheFacts::default_instance();
  for (const wire::CacheFacts& cache : cluster.caches()) {
    if (cache.type() != "Instruction" && cache.level() > last->level()) last = &cache;
  }
  return *last;
}

}  // namespace

uint64_t last_cache_bytes(const wire::ClusterFacts& cluster) {
  return last_cache(cluster).size_bytes();
}

uint64_t total_last_cache_bytes(const wire::BoardFacts& board) {
  uint64_t total = 0;
  std::set<uint32_t> served;
  for (const wire::ClusterFacts& cluster : board.clusters()) {
    const wire::CacheFacts& cache = last_cache(cluster);
    // Only the first CPU's cache is described; those outside it have others like it.
    const int unserved =
        std::ranges::count_if(cluster.cpus(), [&](uint32_t cpu) { return !served.contains(cpu); });
    const int sharers = std::max(1, cache.shared_cpus_size());
    total += cache.size_bytes() * ((unserved + sharers - 1) / sharers);
    served.insert(cache.shared_cpus().begin(), cache.shared_cpus().end());
  }
  return total;
}

uint64_t bytes_beyond_cache(uint64_t claimed_bytes) {
  // The floor is for kernels that know only of the first level.
  return claimed_bytes == 0 ? 32 * kMiB : std::max(4 * claimed_bytes, 8 * kMiB);
}

FreshMemory::FreshMemory(size_t bytes, Pages pages) : bytes_(bytes) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    throw base::errno_error("cannot allocate " + std::to_string(bytes / kKiB) + " KiB");
  }
  data_ = static_cast<std::byte*>(address);
  madvise(address, bytes, MADV_DONTFORK);  // Or another host's reaper would hold a copy.
  // A kernel without huge pages refuses either advice, and gives small pages.
  if (pages != Pages::kDefault) {
    madvise(address, bytes, pages == Pages::kSmall ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  }
}

FreshMemory::~FreshMemory() {
  munmap(data_, bytes_);
}

}  // namespace flame::agent::probes
