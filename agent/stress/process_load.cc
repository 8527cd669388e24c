// One child of the agent, the nursery, keeps many short-lived processes going. Being a copy of a
// program with threads, it and they take no lock and allocate nothing.

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/stress/loads.h"

namespace flame::agent::stress {
namespace {

constexpr uint32_t kProcessesPerCpu = 8;
// With their niceness, so many still leave the watcher a good share of each CPU.
constexpr uint32_t kMostProcessesPerCpu = 64;
constexpr int kExtraNiceness = 5;
constexpr uint64_t kBytesPerProcess = 512 << 10;
constexpr useconds_t kPollUs = 20'000;

// Shared by the agent and all these processes.
struct Tally {
  std::atomic<bool> ending;
  std::atomic<uint32_t> verified;
  std::atomic<uint32_t> lowered_to;
  std::atomic<int> wrong_cpu;
};

enum ExitStatus { kRight, kWrong, kCannotFork, kChildKilled };

void die_with(pid_t parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(kRight);
}

// Or the host would not see the link close when the agent dies.
void close_every_file() {
  if (::syscall(SYS_close_range, 0, ~0U, 0) == 0) return;
  for (int fd = std::min(::getdtablesize(), 1 << 16); fd >= 0; --fd) ::close(fd);
}

// Checks what it inherited, then overwrites it, which must leave the nursery's copy alone.
ExitStatus live_briefly(std::span<uint64_t> inherited, uint64_t seed, Tally& tally) {
  bool right = !check_pattern(inherited, 0);
  write_pattern(inherited, seed);
  ::sched_yield();
  right &= !check_pattern(inherited, seed);
  if (!right) tally.wrong_cpu = ::sched_getcpu();
  return right ? kRight : kWrong;
}

ExitStatus run_nursery(uint32_t processes, Tally& tally) {
  std::array<uint64_t, 2048> inherited;
  write_pattern(inherited, 0);
  const pid_t nursery = ::getpid();
  ExitStatus outcome = kRight;
  for (uint32_t alive = 0, born = 1;;) {
    if (alive < processes && outcome == kRight && !tally.ending) {
      const pid_t child = ::fork();
      if (child == 0) {
        die_with(nursery);
        [[maybe_unused]] const int niceness = ::nice(kExtraNiceness);
        ::_exit(live_briefly(inherited, born, tally));
      }
      if (child > 0) {
        ++alive;
        ++born;
      } else if (alive == 0) {
        outcome = kCannotFork;
      } else {
        // At a limit on processes: leave room under it for the board's own.
        tally.lowered_to = processes = (alive + 1) / 2;
      }
      continue;
    }
    int status = 0;
    if (::wait(&status) < 0) return outcome;
    --alive;
    if (status == 0) {
      ++tally.verified;
    } else if (outcome != kWrong) {
      outcome = WIFEXITED(status) ? kWrong : kChildKilled;
    }
  }
}

class ProcessLoad : public Load {
 public:
  explicit ProcessLoad(LoadPlan& plan) {
    const uint64_t most = std::min<uint64_t>(kMostProcessesPerCpu * plan.cpus.size(),
                                             plan.spare_memory_bytes / kBytesPerProcess);
    processes_ = plan.request.processes();
    if (processes_ == 0) {
      processes_ = std::clamp<uint64_t>(most, 1, kProcessesPerCpu * plan.cpus.size());
    }
    if (processes_ > most) {
      throw base::Error("these CPUs and the spare memory allow " + std::to_string(most) +
                        " processes; lower --processes");
    }
    void* shared =
        ::mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) throw base::errno_error("cannot map memory");
    tally_ = new (shared) Tally{};
    plan.spare_memory_bytes -= processes_ * kBytesPerProcess;
    describe(wire::StressLoad::UNIT_PROCESSES, processes_,
             "each forked, checking its copy of memory, and ending");
  }
  ~ProcessLoad() override { ::munmap(tally_, sizeof(Tally)); }

  void start(const LoadPlan& plan) override {
    plan.pool.start("processes", plan.cpus, [this, &pool = plan.pool] { work(pool); });
  }

 private:
  // The nursery dies with the thread that calls this.
  pid_t start_nursery() {
    // The agent's handlers must not run in it, and Ctrl-C on the board is for the agent.
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
    const pid_t agent = ::getpid();
    const pid_t nursery = ::fork();
    if (nursery < 0) throw base::errno_error("cannot start a process");
    if (nursery > 0) return nursery;
    die_with(agent);
    close_every_file();
    ::_exit(run_nursery(processes_, *tally_));
  }

  void work(WorkerPool& pool) {
    const pid_t nursery = start_nursery();
    int status = 0;
    for (bool ended = false; !ended;) {
      tally_->ending = pool.is_ending();
      ::usleep(kPollUs);
      ended = ::waitpid(nursery, &status, WNOHANG) != 0;
      work_done += tally_->verified.exchange(0);
      if (const uint32_t count = tally_->lowered_to.exchange(0)) {
        pool.note("the board refused more processes, so the load keeps to " +
                  std::to_string(count));
      }
    }
    if (status == 0) return;
    const int outcome = WIFEXITED(status) ? WEXITSTATUS(status) : kChildKilled;
    if (outcome == kWrong) {
      throw WrongResult("a new process on CPU " + std::to_string(tally_->wrong_cpu) +
                        " found wrong data in its memory");
    }
    throw base::Error(outcome == kCannotFork ? "the board refuses to start any more processes"
                                             : "one of its processes crashed or was killed");
  }

  uint32_t processes_ = 0;
  Tally* tally_ = nullptr;
};

}  // namespace

std::unique_ptr<Load> make_process_load(LoadPlan& plan) {
  return std::make_unique<ProcessLoad>(plan);
}

}  // namespace flame::agent::stress
