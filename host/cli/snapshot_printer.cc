#include "host/cli/snapshot_printer.h"

#include <cctype>
#include <condition_variable>
#include <iostream>

#include "host/cli/console.h"
#include "host/views/report.h"
#include "proto/error.h"

namespace flame {
namespace {

constexpr std::chrono::milliseconds kBusyRetry{100};

// False if it was stopped.
bool sleep_for(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

// The part that stays the same between snapshots, while figures and plurals change.
std::string gist(const Warning& warning) {
  std::string text = warning.text;
  std::erase_if(text, [](unsigned char byte) { return std::isalpha(byte) == 0 || byte == 's'; });
  return text;
}

}  // namespace

bool SnapshotPrinter::print_each(std::chrono::milliseconds interval, size_t count,
                                 RecentSamples& samples, const std::stop_token& stop) {
  for (auto wait = interval; sleep_for(wait, stop);) {
    const std::optional<Profile> profile = samples.latest();
    wait = profile ? interval : kBusyRetry;
    if (!profile) continue;
    print(*profile);
    if (printed_ == count) return true;
  }
  return false;
}

void SnapshotPrinter::print_last(const Profile& profile) {
  if (printed_ > 0 && analysis_.view(profile).size() == 0) return print_new_warnings(profile);
  print(profile);
}

void SnapshotPrinter::print(const Profile& profile) {
  const Measure& measure = analysis_.view(profile);
  if (json_) {
    write_report_json(std::cout, profile, measure, {.one_line = true});
  } else {
    if (printed_ > 0) std::cout << '\n';
    write_report_table(std::cout, profile, measure, {.max_rows = max_rows_});
  }
  check_standard_output();
  ++printed_;
  print_new_warnings(profile);
}

void SnapshotPrinter::print_new_warnings(const Profile& profile) {
  const std::lock_guard lock(console_mutex_);
  for (const Warning& warning : profile.warnings) {
    if (warned_.insert(gist(warning)).second) print_warning(warning.text);
  }
}

void SnapshotPrinter::echo(std::string_view command_output) {
  const std::lock_guard lock(console_mutex_);
  echo_.write(command_output);
}

}  // namespace flame
