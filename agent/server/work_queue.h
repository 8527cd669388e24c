#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <thread>

#include "proto/control.pb.h"

namespace flame::agent::server {

class Link;

// Runs requests that take seconds on a slow board. They run in order on a separate thread, since a
// host treats a server that stops responding as dead.
class WorkQueue {
 public:
  using Work = std::function<wire::Reply()>;

  explicit WorkQueue(Link& link) : link_(link) {}
  ~WorkQueue();

  // Throws Error if too many wait.
  void add(Work work);
  void forget_waiting() { waiting_.clear(); }
  bool is_running() const { return thread_.joinable(); }

 private:
  void start_next();
  void run(const Work& work);

  Link& link_;
  std::deque<Work> waiting_;
  std::thread thread_;
  std::shared_ptr<void> alive_;
};

}  // namespace flame::agent::server
