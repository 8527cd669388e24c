#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>

#include "common/pieces/piece_store.h"
#include "host/cli/analysis.h"
#include "host/cli/source_options.h"
#include "host/profiling/fetching/binary_fetcher.h"

namespace flame::host::cli {

// Saves the pieces of connect --keep or --max-size. Each goes to the disk as it arrives. A thread
// then adds its names and its page, so that the link never waits for an analysis.
class PieceSaver {
 public:
  // All of these outlive it.
  struct Setup {
    pieces::PieceStore& store;
    fetching::BinaryFetcher& fetcher;
    const Analysis& analysis;
    const PageSourceOptions& source;
    bool json = false;
  };

  explicit PieceSaver(const Setup& setup);
  PieceSaver(const PieceSaver&) = delete;
  PieceSaver& operator=(const PieceSaver&) = delete;
  ~PieceSaver() { finish(); }

  // On the link's thread. A piece that cannot be written is reported, and the next one is tried.
  void on_mark(const wire::PieceMark& mark);
  void on_packet(std::string_view packet);
  void on_notice(const wire::Notice& notice);
  // When that thread is done with the link. Keeps what came of a last piece, and waits for the
  // pages.
  void finish();

  size_t saved() const { return saved_; }
  size_t failed() const { return failed_; }

 private:
  void write(const std::function<void()>& step);
  bool is_new_warning(const std::string& code);
  void end_piece();
  void present_all();
  void present(const std::string& path);
  void store_names(const std::string& path, std::string_view packets);
  void print_result(const std::string& path, const model::Profile& profile,
                    const model::Measure& measure);

  Setup setup_;
  size_t saved_ = 0;
  size_t failed_ = 0;

  std::mutex mutex_;  // Guards the store and the next three.
  std::set<std::string> warned_codes_;
  std::deque<std::string> waiting_;
  bool has_ended_ = false;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace flame::host::cli
