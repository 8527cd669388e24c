#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "agent/output/record_writer.h"
#include "common/pieces/piece_store.h"

namespace flame::agent::cli {

// Writes the pieces of --keep and --max-size on a thread of its own, since the rings could overflow
// while flash is busy. A piece that cannot be written is reported, and the recording goes on.
class PieceSink : public output::RecordingSink {
 public:
  PieceSink(const pieces::PieceStore::Setup& setup, bool keeps);
  ~PieceSink() override { stop_writing(); }

  uint64_t max_bytes() const { return store_.max_bytes(); }

  void on_piece_begin(uint64_t bytes) override;
  void write_data_packet(std::string packets) override;
  void on_piece_end() override;
  size_t backlog_bytes() const override { return backlog_bytes_; }
  void on_notice(const output::Notice& notice) override;

  // Waits until all is written. Returns false if a piece could not be.
  bool finish();

 private:
  void announce() const;
  void enqueue(std::function<void()> job);
  void run_jobs();
  void stop_writing();

  uint64_t asked_bytes_;
  bool keeps_;
  bool is_announced_ = false;
  bool is_in_piece_ = false;
  std::atomic<size_t> backlog_bytes_ = 0;

  // These are the writing thread's, for as long as it runs.
  pieces::PieceStore store_;
  uint64_t written_pieces_ = 0;
  bool has_failed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  bool is_ending_ = false;
  std::thread writer_;
};

}  // namespace flame::agent::cli
