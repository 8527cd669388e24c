#include "agent/stress/worker_pool.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/bench/resources.h"

namespace flame::agent::stress {
namespace {

constexpr int kWorkerNiceness = 5;

}  // namespace

WorkerPool::~WorkerPool() {
  finish();
}

void WorkerPool::start(const std::string& name, const std::vector<uint32_t>& cpus,
                       const std::function<void()>& work) {
  threads_.emplace_back([this, name, cpus, work] {
    try {
      ::prctl(PR_SET_NAME, ("load-" + name).c_str());
      // An agent started with a real-time policy would otherwise never get its CPUs back.
      const sched_param ordinary{};
      ::sched_setscheduler(0, SCHED_OTHER, &ordinary);
      // On Linux this is the thread's alone.
      [[maybe_unused]] const int niceness = ::nice(kWorkerNiceness);
      bench::confine_this_thread(cpus);
      work();
    } catch (const WrongResult& error) {
      end(wire::StressEnd::REASON_WRONG_RESULT, error.what());
    } catch (const std::exception& error) {
      end(wire::StressEnd::REASON_FAILED, "the " + name + " load: " + error.what());
    }
  });
}

void WorkerPool::end(wire::StressEnd::Reason reason, const std::string& text) {
  constexpr auto kWrong = wire::StressEnd::REASON_WRONG_RESULT;
  const std::lock_guard lock(mutex_);
  if (is_ending_.exchange(true) && (reason != kWrong || end_.reason() == kWrong)) return;
  end_.set_reason(reason);
  end_.set_text(text);
}

wire::StressEnd WorkerPool::finish() {
  is_ending_ = true;
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  return end_;
}

void WorkerPool::note(const std::string& text) {
  const std::lock_guard lock(mutex_);
  notes_.push_back(text);
}

void WorkerPool::take_notes(google::protobuf::RepeatedPtrField<std::string>& notes) {
  const std::lock_guard lock(mutex_);
  for (const std::string& text : notes_) *notes.Add() = text;
  notes_.clear();
}

}  // namespace flame::agent::stress
