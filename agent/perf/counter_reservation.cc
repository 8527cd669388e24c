#include "agent/perf/counter_reservation.h"

#include <fcntl.h>
#include <unistd.h>

#include <bitset>
#include <map>

#include "agent/os/system.h"
#include "agent/perf/events/thead_driver.h"
#include "common/base/unique_fd.h"

namespace flame::agent::perf {
namespace {

// Longer than a measurement of the clock takes.
constexpr uint64_t kClaimTimeoutNs = base::kNsPerSecond;
constexpr useconds_t kClaimRetryUs = 2000;

// What tells apart two events that need one counter.
struct EventIdentity {
  static EventIdentity of(const perf_event_attr& attr) {
    return {attr.type, attr.config, attr.sample_period, attr.exclude_user != 0,
            attr.exclude_kernel != 0};
  }
  bool operator==(const EventIdentity&) const = default;

  uint32_t type;
  uint64_t config;
  uint64_t period;
  bool exclude_user;
  bool exclude_kernel;
};

// A claim is a read lock on a byte of a sysfs file, which needs no writable directory and no
// privilege, and dies with its holder. It belongs to the open file, so it holds between threads
// too. Each counter has a byte for each Reach. Read locks do not exclude each other, so a user
// takes its own and then looks for others: in a race both may back off, but both never win.
struct ThreadClaims {
  bool lock(short type, off_t start, off_t bytes) const {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = bytes};
    return ::fcntl(file.get(), F_OFD_SETLK, &range) == 0;
  }

  bool is_locked_by_another(off_t byte) const {
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return ::fcntl(file.get(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
  }

  // No new one starts meanwhile, since this user's byte is locked.
  bool wait_until_unlocked(off_t byte) const {
    const uint64_t deadline_ns = os::now_ns() + kClaimTimeoutNs;
    while (is_locked_by_another(byte)) {
      if (os::now_ns() > deadline_ns) return false;
      ::usleep(kClaimRetryUs);
    }
    return true;
  }

  bool claim(uint32_t counter) {
    if (held[counter]) return true;
    if (!file) file.reset(::open(events::thead_driver().lock_path.c_str(), O_RDONLY | O_CLOEXEC));
    const off_t any_target_byte = 2 * off_t{counter};
    const off_t own_thread_byte = any_target_byte + 1;
    const bool shares = reach == CounterReservation::kOwnThread;
    held[counter] = lock(F_RDLCK, shares ? own_thread_byte : any_target_byte, 1) &&
                    !is_locked_by_another(any_target_byte) &&
                    (shares || wait_until_unlocked(own_thread_byte));
    if (!held[counter]) lock(F_UNLCK, any_target_byte, 2);
    return held[counter];
  }

  int users = 0;
  CounterReservation::Reach reach = CounterReservation::kAnyTarget;
  base::UniqueFd file;
  std::bitset<events::TheadDriver::kCounters> held;
  std::map<std::pair<uint32_t, uint32_t>, EventIdentity> opened;  // By counter and CPU.
};

constinit thread_local ThreadClaims* thread_claims = nullptr;

}  // namespace

CounterReservation::CounterReservation(Reach reach) {
  if (thread_claims == nullptr) thread_claims = new ThreadClaims{.reach = reach};
  ++thread_claims->users;
}

CounterReservation::~CounterReservation() {
  if (--thread_claims->users != 0) return;
  // Closing is not enough while a forked child has a copy of the descriptor.
  if (thread_claims->file) thread_claims->lock(F_UNLCK, 0, 0);
  delete std::exchange(thread_claims, nullptr);
}

int CounterReservation::admit_trial(const perf_event_attr& attr) {
  if (events::thead_driver().mishandles(attr.type, attr.config)) return kUnsafeEvent;
  const std::optional<uint32_t> counter =
      events::thead_driver().fixed_counter(attr.type, attr.config);
  if (!counter) return 0;
  return thread_claims != nullptr && thread_claims->claim(*counter) ? 0 : kCounterInUse;
}

int CounterReservation::admit(const perf_event_attr& attr, uint32_t cpu) {
  const int code = admit_trial(attr);
  const std::optional<uint32_t> counter =
      events::thead_driver().fixed_counter(attr.type, attr.config);
  if (code != 0 || !counter) return code;
  const auto first = thread_claims->opened.find({*counter, cpu});
  if (first == thread_claims->opened.end()) return 0;
  return first->second == EventIdentity::of(attr) ? 0 : kCounterNamedTwice;
}

void CounterReservation::note_opened(const perf_event_attr& attr, uint32_t cpu) {
  if (const auto counter = events::thead_driver().fixed_counter(attr.type, attr.config)) {
    thread_claims->opened[{*counter, cpu}] = EventIdentity::of(attr);
  }
}

}  // namespace flame::agent::perf
