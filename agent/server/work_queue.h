#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <thread>

#include "proto/control.pb.h"

namespace flame {

class Link;

// Questions that take a slow board seconds to answer. They are answered in order on a thread of
// their own, since hosts take a server that stops for a dead one.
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

}  // namespace flame
