#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/base/error.h"
#include "proto/stress.pb.h"

namespace flame::agent::stress {

// The board computed or stored something wrongly.
class WrongResult : public base::Error {
 public:
  using base::Error::Error;
};

// The threads of all the loads, and what they have to tell the watcher.
class WorkerPool {
 public:
  ~WorkerPool();

  // Runs `work` on `cpus`, below the watcher's priority. If it throws, the whole run ends.
  void start(const std::string& name, const std::vector<uint32_t>& cpus,
             const std::function<void()>& work);
  bool is_ending() const { return is_ending_.load(std::memory_order_relaxed); }
  // The first reason stands, unless a wrong result comes to light after it.
  void end(wire::StressEnd::Reason reason, const std::string& text = "");
  // Waits for the threads.
  wire::StressEnd finish();

  void note(const std::string& text);
  void take_notes(google::protobuf::RepeatedPtrField<std::string>& notes);

 private:
  std::vector<std::thread> threads_;
  std::atomic<bool> is_ending_ = false;
  std::mutex mutex_;
  wire::StressEnd end_;
  std::vector<std::string> notes_;
};

}  // namespace flame::agent::stress
