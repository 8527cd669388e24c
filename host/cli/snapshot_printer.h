#pragma once

#include <chrono>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>

#include "host/cli/analysis.h"
#include "host/cli/console.h"
#include "host/top/recent_samples.h"

namespace flame {

// What top prints where it has no screen, and once the screen has closed.
class SnapshotPrinter {
 public:
  SnapshotPrinter(const Analysis& analysis, size_t max_rows, bool json)
      : analysis_(analysis), max_rows_(max_rows), json_(json) {}

  // Prints until `count` snapshots are done (0 for no limit) or `stop`. True if it reached `count`.
  bool print_each(std::chrono::milliseconds interval, size_t count, RecentSamples& samples,
                  const std::stop_token& stop);
  // The table is left out if it is empty and not the first.
  void print_last(const Profile& profile);

  // From any thread.
  void echo(std::string_view command_output);

 private:
  void print(const Profile& profile);
  void print_new_warnings(const Profile& profile);

  const Analysis& analysis_;
  size_t max_rows_;
  bool json_;
  size_t printed_ = 0;
  std::set<std::string> warned_;
  std::mutex console_mutex_;
  CommandEcho echo_;
};

}  // namespace flame
