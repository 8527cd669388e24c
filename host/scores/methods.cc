#include "host/scores/metrics.h"

namespace flame {
namespace {

constexpr std::pair<std::string_view, std::string_view> kMethods[] = {
    {"dhrystone",
     "An independent implementation of Dhrystone 2.1, built without inlining as its ground rules "
     "ask: integer, string and call work that fits in the first cache. The score is the median of "
     "the repeats, and every final value is checked. One DMIPS is 1,757 runs a second. The "
     "compiler and the C library's string functions weigh heavily."},
    {"coremark",
     "List, matrix and state-machine work, checked by the CRCs of two sets of seeds. The score is "
     "the median of the repeats. It is an independent implementation of the work that CoreMark 1.0 "
     "does. It is not EEMBC's benchmark, and gives no CoreMark score."},
    {"stream",
     "An independent variant of the STREAM kernels, over three arrays of doubles whose contents "
     "are checked. Each is at least four times the last cache, unless a note says otherwise. The "
     "score is the best round after the first. A MB is a million bytes; traffic from write "
     "allocation is not counted. Memory does not speed up with the core, so bandwidth is not "
     "ranked per MHz."},
    {"cache",
     "Each load gives the address of the next. The order is random within eight pages at a time, "
     "which hinders prefetchers and keeps most TLB misses out. Each point is the best of many "
     "samples. Levels and sizes are inferred from the steps in the curve, so they are estimates of "
     "what one core could use; the line size and TLBs come from chains of their own. A latency is "
     "the whole time of a load, not the penalty over the level before."},
    {"whetstone",
     "An independent implementation of netlib's Whetstone 1.2, in double precision. Every module "
     "runs and has its values checked. An optimizer often removes modules from the reference "
     "program, so a published score can be far higher on the same board."},
    {"linpack",
     "An independent implementation of netlib's unrolled Linpack in double precision, at orders "
     "100 "
     "and 200; it is not HPL. The score is the lower of those at two leading dimensions, and the "
     "residual is checked. The two orders are different work."},
    {"nbench",
     "Ten kernels that do the kinds and amounts of work of nbench with other code, each checking "
     "its own result. An index is a geometric mean where an AMD K6/233 is 1. Indices are "
     "approximate: set them only roughly against published ones."},
    {"primes",
     "After sysbench's cpu test: an event counts the primes below a limit by trial division, and "
     "is "
     "checked against a sieve. It mostly measures the divider. As in the next four probes, each "
     "event is timed, and fairness is Jain's index of the threads' work, 1 when all did the same."},
    {"threads",
     "After sysbench's threads test: an event takes one of a few shared locks and yields the "
     "processor while holding it, many times over. It measures the kernel's scheduler."},
    {"mutex",
     "After sysbench's mutex test: an event takes many locks at random, with an idle loop before "
     "each. Counts kept under the locks are checked."},
    {"memory",
     "After sysbench's memory test: an event passes over a block a word at a time, and the "
     "contents "
     "are checked. The usual block of 1 KiB measures the first cache and the timer; stream gives "
     "the bandwidth of RAM."},
    {"fileio",
     "After sysbench's fileio test, in a folder of its own that it removes: files are written and "
     "read in order, then at random with regular syncs, and a sample of blocks is checked. It "
     "bypasses the page cache where it can; a figure from RAM or that cache is marked so."},
    {"network",
     "One plain TCP connection between board and host, apart from the encrypted one: round trips "
     "first, then each direction in turn, then the board's own loopback. Rates count what arrived. "
     "Boards that are surveyed together take turns, since they share the host's link."},
};

}  // namespace

std::string_view probe_method(std::string_view probe) {
  for (const auto& [name, method] : kMethods) {
    if (name == probe) return method;
  }
  return {};
}

}  // namespace flame
