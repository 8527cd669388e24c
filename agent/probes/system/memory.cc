// An independent implementation of the work of sysbench 1.0's memory test.

#include <algorithm>

#include "agent/probes/footprint.h"
#include "agent/probes/system/events.h"
#include "agent/probes/system/loops.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::probes {
namespace {

using namespace system_loops;

// Between checks for a stop.
constexpr size_t kWordsAtOnce = 1 << 17;
// A word starts as its index plus one, which this never is.
constexpr Word kWritten = ~Word{0x5a5a5a};

class Blocks {
 public:
  Blocks(ProbeRun& run, size_t threads, size_t count, size_t stride_bytes)
      : run_(run),
        writes_(run.settings().memory_operation == flame::probes::MemoryOperation::kWrite),
        in_order_(run.settings().memory_order == flame::probes::MemoryOrder::kSequential),
        words_(run.settings().memory_block_bytes / sizeof(Word)),
        count_(count),
        stride_bytes_(stride_bytes),
        memory_(count * stride_bytes, FreshMemory::Pages::kDefault),
        threads_(threads) {
    for (size_t thread = 0; thread < threads; ++thread) {
      threads_[thread].words = block(thread % count);
      threads_[thread].random = random_seed(thread);
    }
    for_each_word([](volatile Word& word, size_t at) { word = at + 1; });
  }

  void pass(size_t index) {
    Thread& thread = threads_[index];
    const size_t count = std::min(words_, kWordsAtOnce);
    Word sum = 0;
    for (size_t at = 0; at < words_; at += count) {
      if (at != 0) run_.throw_if_interrupted();
      if (writes_ && in_order_) {
        write_in_order(thread.words + at, count, kWritten);
      } else if (writes_) {
        write_at_random(thread.words, words_ - 1, count, kWritten, thread.random);
      } else if (in_order_) {
        sum += read_in_order(thread.words + at, count);
      } else {
        sum += read_at_random(thread.words, words_ - 1, count, thread.random);
      }
    }
    if (writes_) return;
    const auto expected = static_cast<Word>(in_order_ ? words_ * (words_ + 1ULL) / 2 : words_);
    thread.wrong_sums += sum != expected;
  }

  void check() {
    uint64_t wrong = 0;
    if (!writes_) {
      for (const Thread& thread : threads_) wrong += thread.wrong_sums;
      return check_count(run_, "wrong_sums", wrong, 0);
    }
    // Writes at random may have missed a word, but not all.
    bool any_written = false;
    for_each_word([&](volatile Word& word, size_t at) {
      any_written |= word == kWritten;
      wrong += word != kWritten && (in_order_ || word != at + 1);
    });
    check_count(run_, "wrong_words", any_written ? wrong : count_ * words_, 0);
  }

 private:
  struct alignas(128) Thread {
    volatile Word* words = nullptr;
    uint64_t random = 0;
    uint64_t wrong_sums = 0;
  };

  volatile Word* block(size_t index) const {
    return reinterpret_cast<Word*>(memory_.data() + index * stride_bytes_);
  }

  template <typename Visit>
  void for_each_word(const Visit& visit) {
    for (size_t index = 0; index < count_; ++index) {
      volatile Word* words = block(index);
      for (size_t at = 0; at < words_; ++at) {
        if (at % kWordsAtOnce == 0) run_.throw_if_interrupted();
        visit(words[at], at);
      }
    }
  }

  ProbeRun& run_;
  bool writes_;
  bool in_order_;
  size_t words_;
  size_t count_;
  size_t stride_bytes_;
  FreshMemory memory_;
  std::vector<Thread> threads_;
};

}  // namespace

template <>
void run_probe<flame::probes::probe_index("memory")>(ProbeRun& run) {
  const flame::probes::ProbeSettings& settings = run.settings();
  const uint64_t bytes = settings.memory_block_bytes;
  const bool shared = settings.memory_scope == flame::probes::MemoryScope::kGlobal;
  const bool writes = settings.memory_operation == flame::probes::MemoryOperation::kWrite;
  const size_t threads = choose_threads(run, 1);
  set_parameter(run, "block_size", size_text(bytes));
  set_parameter(run, "operation", writes ? "write" : "read");
  set_parameter(run, "access_mode",
                settings.memory_order == flame::probes::MemoryOrder::kRandom ? "rnd" : "seq");
  set_parameter(run, "scope", shared ? "global" : "local");

  const size_t count = shared ? 1 : threads;
  // Apart, so that no thread's prefetcher reaches into another's block.
  const uint64_t stride_bytes = std::max(bytes, 8 * kKiB);
  require_memory(run, count * stride_bytes, threads, "--memory-block-size");
  Blocks blocks(run, threads, count, stride_bytes);
  const auto event = [&](size_t thread, bool) {
    blocks.pass(thread);
    return kEvent;
  };
  const EventRun events(run, {event, threads, choose_seconds(run, 3.5, 0.2)});
  const bool fits_cache = bytes <= 16 * kKiB;
  events.report_rate("mib_per_s", "MiB/s", static_cast<double>(bytes) / kMiB, kEvent,
                     fits_cache ? wire::CAVEAT_CACHE_NOT_RAM : wire::CAVEAT_NONE);
  events.report_latencies();
  blocks.check();

  if (fits_cache) {
    run.result().add_notes("a block of " + size_text(bytes) +
                           " measures the first cache and reading the clock, not RAM");
  }
  if (shared && writes && threads > 1) {
    run.result().add_notes(
        "the threads write to one block; --memory-scope local gives each its own");
  }
}

}  // namespace flame::agent::probes
