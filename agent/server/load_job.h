#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "agent/bench/board_claim.h"
#include "agent/bench/runner.h"
#include "agent/bench/uploads.h"
#include "agent/probes/network/host_peer.h"
#include "proto/control.pb.h"

namespace flame::agent::server {

class Link;

// A connection's benchmark or stress run; a board runs only one at a time. It has its own thread,
// so that the agent stays responsive.
class LoadJob : private bench::BenchSink {
 public:
  LoadJob(Link& link, const probes::HostRoute& route);
  ~LoadJob() override;

  // For the next start_bench. Throws Error, and then forgets the earlier files.
  void upload(const wire::Upload& piece);
  // Both throw Error for a busy board, and the first for an unknown probe.
  void start_bench(const wire::StartBench& request);
  void start_stress(const wire::StartStress& request);
  void stop() { stop_ = true; }
  bool is_running() const { return thread_.joinable(); }
  probes::HostPeer& host() { return host_; }

 private:
  // Fills in the last reply.
  using Work = std::function<void(wire::Reply& last)>;

  // `failure_prefix` is put before the text of whatever `work` throws.
  void start(const char* kind, const char* failure_prefix, const Work& work);
  void finish(const wire::Reply& last);

  // On the job's thread.
  void run(const char* failure_prefix, const Work& work);
  void on_record(const wire::BenchRecord& record) override;
  void on_progress(const wire::BenchProgress& progress) override;
  void post(const wire::Reply& reply);

  Link& link_;
  std::string host_name_;
  probes::HostPeer host_;
  bench::Uploads uploads_;
  std::thread thread_;
  std::atomic<bool> stop_ = false;
  std::optional<bench::BoardClaim> claim_;
  std::shared_ptr<void> alive_;
};

}  // namespace flame::agent::server
