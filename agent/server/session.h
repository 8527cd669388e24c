#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "agent/record/recorder.h"
#include "agent/server/load_job.h"
#include "agent/server/server.h"
#include "agent/server/work_queue.h"
#include "common/wire/packet.h"
#include "proto/control.pb.h"

namespace flame::agent::server {

// What a Session needs of its connection. Any thread may call post and the const methods.
class Link {
 public:
  virtual ~Link() = default;
  virtual void send(std::string_view bytes) = 0;
  virtual size_t unsent_bytes() const = 0;
  // The same, without those that an outage is allowed to pile up.
  virtual size_t backlog_bytes() const = 0;
  // How many bytes may pile up for a host that is out of reach. 0 while it is in reach.
  virtual size_t outage_allowance() const = 0;
  // Throws Error if it asks to resume, and cannot.
  virtual void on_hello(const wire::HostHello& hello) = 0;
  virtual void acknowledge(uint64_t received_bytes) = 0;
  // Runs `task` on the server's thread.
  virtual void post(std::function<void()> task) = 0;
  // Keeps the link, its session and the server alive for as long as the result exists.
  virtual std::shared_ptr<void> keep_alive() = 0;
};

std::string failure_packet(const std::string& text);

// The conversation with one trusted host, on the server's thread. A recording or a count gets a
// thread of its own, so that it and the link never wait for each other.
class Session : private output::RecordingSink {
 public:
  Session(Link& link, const probes::HostRoute& route, Commands commands);
  ~Session() override;

  // Throws Error if the host does not speak the protocol, or is of another version.
  void receive(std::string_view bytes);
  // Forgets a request that was cut short. Returns how many whole ones there were, for Resumable.
  uint64_t restart_input();
  // The link has sent all that it was given.
  void on_drained();
  // Ends the recording and the load, which still get their last records, and takes no more
  // requests.
  void wind_down();
  bool is_working() const {
    return is_recording() || load_.is_running() || work_queue_.is_running();
  }
  // How long the host may be silent.
  std::chrono::milliseconds timeout() const { return timeout_; }
  probes::HostPeer& host() { return load_.host(); }

 private:
  // Returns the last reply, or an empty one.
  using Work = std::function<wire::Reply()>;

  bool is_recording() const { return recorder_.joinable(); }
  void handle(const wire::Request& request);
  void on_hello(const wire::HostHello& hello);
  void set_timeout(uint32_t timeout_ms);
  void start_recording(const wire::StartRecording& request);
  void list_binaries(const wire::StartRecording& target);
  void start_counting(const wire::StartCounting& request);
  void start_recorder(const Work& work);
  void start_load(const wire::Request& request);
  void on_recorder_returned(const wire::Reply& last);
  void send_next_chunk();
  void send_piece(const wire::FetchBinary& request);
  void reply(const wire::Reply& reply);
  void fail(const std::string& text);

  // On the recording's thread.
  void run_recorder(const Work& work);
  void write_data_packet(std::string packet) override;
  size_t backlog_bytes() const override { return posted_bytes_ + link_.backlog_bytes(); }
  bool is_cut_off() const override { return link_.outage_allowance() != 0; }
  size_t backlog_before_output() const override {
    return is_cut_off() ? posted_bytes_.load() : backlog_bytes();
  }
  void on_progress(uint64_t samples, uint64_t lost) override;
  void on_command_output(const std::string& data) override;
  void on_ending() override;
  void on_piece_begin(uint64_t bytes) override;
  void on_piece_end() override;
  void report_dropped_output();
  void post_output(const std::string& data);
  void post_packet(std::string packet);

  Link& link_;
  Commands commands_;
  wire::PacketSplitter splitter_{"the host"};
  size_t partial_packet_bytes_ = 0;
  uint64_t requests_ = 0;
  std::chrono::milliseconds timeout_{15'000};  // Until the host says.
  LoadJob load_;
  WorkQueue work_queue_;
  symbols::BinaryCatalog catalog_;
  std::deque<wire::FetchBinary> fetches_;
  std::thread recorder_;
  std::optional<os::StopSignal> stop_;
  std::optional<os::Doorbell> host_signal_;  // While stop_ exists.
  std::shared_ptr<void> alive_;
  // Asked for after the last recording's End, while its events were still being closed.
  std::optional<wire::StartRecording> next_recording_;
  std::atomic<size_t> posted_bytes_ = 0;
  std::atomic<bool> ending_ = false;
  uint64_t outage_output_bytes_ = 0;
  uint64_t dropped_output_bytes_ = 0;
  bool is_greeted_ = false;
  bool outlasts_link_ = false;
  bool next_is_stopped_ = false;
  bool winding_down_ = false;
};

}  // namespace flame::agent::server
