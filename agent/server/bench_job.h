#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "agent/probes/runner.h"
#include "proto/control.pb.h"
#include "proto/unique_fd.h"

namespace flame {

class Link;

// A connection's benchmark. It has a thread of its own, so that the agent stays answerable.
class BenchJob : private BenchSink {
 public:
  explicit BenchJob(Link& link) : link_(link) {}
  ~BenchJob() override;

  // Throws Error for an unknown probe or a busy board.
  void start(const wire::StartBench& request);
  void stop() { stop_ = true; }
  bool is_running() const { return thread_.joinable(); }

 private:
  void finish(const wire::Reply& last);

  // On the benchmark's thread.
  void run(const std::vector<Probe>& probes, const BenchContext& context);
  void on_record(const wire::BenchRecord& record) override;
  void on_progress(const wire::BenchProgress& progress) override;
  void post(const wire::Reply& reply);

  Link& link_;
  std::thread thread_;
  std::atomic<bool> stop_ = false;
  UniqueFd claim_;
  std::shared_ptr<void> alive_;
};

}  // namespace flame
