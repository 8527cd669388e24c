#include "host/cli/piece_saver.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "common/options/trigger_text.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/profiling/import/flame/analysis_keeper.h"
#include "host/profiling/model/triggers.h"
#include "host/profiling/views/flat_profile.h"
#include "host/profiling/views/report.h"
#include "host/profiling/views/spike.h"
#include "host/profiling/views/summary.h"
#include "host/support/output_file.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

constexpr size_t kTriggersInLine = 3;
constexpr size_t kMostWarnedCodes = 256;

std::string piece_line(const model::Profile& profile, const model::Measure& measure) {
  std::vector<std::string> parts;
  if (profile.triggers) {
    const std::vector<model::Trigger>& fired = profile.triggers->fired;
    for (size_t i = 0; i < std::min(fired.size(), kTriggersInLine); ++i) {
      parts.push_back(fired[i].text);
      const std::optional<views::Spike> spike = views::find_spike(profile, fired[i]);
      if (spike) parts.push_back(views::spike_text(*spike));
    }
    if (fired.size() > kTriggersInLine) {
      parts.push_back(fmt::format("{} more fired", fired.size() - kTriggersInLine));
    }
  }
  const std::vector<views::FunctionCost> costs = views::hottest_first(profile, measure);
  parts.push_back(costs.empty()
                      ? "it has no samples"
                      : fmt::format("the hottest function is {} ({:.1f}%)", costs[0].function.name,
                                    views::percent(costs[0].self, model::total_weight(measure))));
  return support::joined(parts, "; ");
}

}  // namespace

PieceSaver::PieceSaver(const Setup& setup) : setup_(setup), thread_([this] { present_all(); }) {}

void PieceSaver::write(const std::function<void()>& step) {
  const std::lock_guard lock(mutex_);
  try {
    step();
  } catch (const base::Error& error) {
    ++failed_;
    print_warning(std::string("a piece was not saved: ") + error.what());
  }
}

void PieceSaver::on_mark(const wire::PieceMark& mark) {
  end_piece();
  if (mark.is_end()) return;
  write([&] {
    const std::string first = setup_.fetcher.cache_mark();
    setup_.store.begin(mark.bytes() == 0 ? 0 : mark.bytes() + first.size());
    setup_.store.append(first);
  });
}

void PieceSaver::on_packet(std::string_view packet) {
  write([&] {
    if (setup_.store.is_writing()) setup_.store.append(packet);
  });
}

void PieceSaver::on_notice(const wire::Notice& notice) {
  if (notice.code() == options::kTriggerNotice) return print_note("Trigger: " + notice.text());
  is_new_warning(notice.code());  // The pieces will have it too.
  print_warning(notice.text());
}

bool PieceSaver::is_new_warning(const std::string& code) {
  const std::lock_guard lock(mutex_);
  return warned_codes_.size() < kMostWarnedCodes && warned_codes_.insert(code).second;
}

void PieceSaver::end_piece() {
  write([this] {
    if (!setup_.store.is_writing()) return;
    waiting_.push_back(setup_.store.finish());
    ++saved_;
    changed_.notify_all();
  });
}

void PieceSaver::finish() {
  if (!thread_.joinable()) return;
  end_piece();
  setup_.fetcher.end_recording();
  write([this] { has_ended_ = true; });
  changed_.notify_all();
  thread_.join();
}

void PieceSaver::present_all() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return has_ended_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const std::string path = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      present(path);
    } catch (const std::exception& error) {
      // Newer pieces may have taken its room meanwhile.
      if (std::error_code ignored; !std::filesystem::exists(path, ignored)) continue;
      print_warning(fmt::format("{} is saved, but has no page: {}", path, error.what()));
    }
    malloc_trim(0);
  }
}

// Readers ignore a part of it, so the samples are never at risk.
void PieceSaver::store_names(const std::string& path, std::string_view packets) {
  const std::lock_guard lock(mutex_);
  const bool fits = setup_.store.admit_companion(path, path, packets.size());
  const base::UniqueFd file(fits ? open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC) : -1);
  if (file && ::write(file.get(), packets.data(), packets.size()) == std::ssize(packets)) return;
  print_warning(
      fmt::format("there is no room in {} for its names; flamehost pack can store them", path));
}

void PieceSaver::present(const std::string& path) {
  flame_file::AnalysisAppendix appendix;
  flame_file::RecordingAnalyzer analyzer(
      path, setup_.fetcher.search_paths(),
      std::bind_front(&fetching::BinaryFetcher::fetch, &setup_.fetcher));
  analyzer.keep_with(appendix);
  const model::Profile profile = analyze_recording(path, analyzer);
  store_names(path, appendix.packets());
  const model::Measure& measure = setup_.analysis.view(profile);
  const std::string page = setup_.source.page_text(profile, measure);
  const std::string page_path = std::filesystem::path(path).replace_extension(".html");
  try {
    const std::lock_guard lock(mutex_);
    if (!setup_.store.admit_companion(path, page_path, page.size())) {
      throw base::Error("--max-size leaves no room for it; flamehost flame can draw it");
    }
    keep_earlier(page_path);
    support::write_file(page_path, [&](std::ostream& out) { out << page; });
    print_note("Flame graph: " + page_path);
  } catch (const base::Error& error) {
    print_warning(fmt::format("{} has no page: {}", path, error.what()));
  }
  print_result(path, profile, measure);
}

void PieceSaver::print_result(const std::string& path, const model::Profile& profile,
                              const model::Measure& measure) {
  if (setup_.json) {
    print_note(path + ": " + piece_line(profile, measure));
    views::write_report_json(std::cout, profile, measure, {.one_line = true});
  } else {
    std::cout << support::printable(path + ": " + piece_line(profile, measure)) + "\n";
  }
  flush_standard_output();
  // Each page has its own, and most are the same all night.
  for (const model::Warning& warning :
       setup_.analysis.choose_warnings(profile, with_waits(profile, {&measure})).shown) {
    if (is_new_warning(warning.code)) print_warning(warning.text);
  }
}

}  // namespace flame::host::cli
