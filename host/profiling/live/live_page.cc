#include "host/profiling/live/live_page.h"

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "host/link/board_task.h"
#include "host/profiling/page/flame_html.h"
#include "host/profiling/page/page_data.h"
#include "host/profiling/views/summary.h"
#include "host/support/text.h"

namespace flame::host::live {
namespace {

using namespace std::chrono_literals;

// A page asks once a second, plus the time that it takes to draw.
constexpr auto kPageIsOpenFor = 5s;
constexpr auto kLinger = 2s;

int64_t unix_ms() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

// The browser does not know flamehost's working directory.
std::string full_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path full = std::filesystem::absolute(path, error);
  return error ? path : full.string();
}

std::string finish_reason(const wire::End& end) {
  if (end.reason() == wire::End::REASON_DURATION) return "the time given with -d is up";
  if (end.reason() != wire::End::REASON_TARGET_EXITED) return "the board ended it";
  if (end.has_signal()) return fmt::format("the command was ended by signal {}", end.signal());
  if (end.has_exit_code()) return fmt::format("the command exited with status {}", end.exit_code());
  return "what was being recorded has exited";
}

}  // namespace

LivePage::LivePage(LiveAnalysis& analysis, ChooseMeasure choose, std::string board,
                   const std::string& recording_path)
    : analysis_(analysis),
      choose_(std::move(choose)),
      status_{.board = std::move(board), .recording = full_path(recording_path)},
      server_({.page = [this] { return page(); },
               .data = [this] { return data(); },
               .status = [this] { return status(); }}) {}

LiveAnalysis::Snapshot LivePage::take_snapshot() {
  last_asked_at_ = Clock::now();
  return analysis_.snapshot();
}

const model::Measure& LivePage::shown_first(const model::Profile& profile) const {
  static const model::Measure not_begun{.name = "not started"};
  return profile.measures.empty() ? not_begun : choose_(profile);
}

std::string LivePage::page() {
  const LiveAnalysis::Snapshot snapshot = take_snapshot();
  const model::Profile& profile = *snapshot.profile;
  std::ostringstream out;
  page::write_flame_html(out, profile, shown_first(profile),
                         {.source_json = snapshot.source_json, .live = true});
  return std::move(out).str();
}

LiveServer::Data LivePage::data() {
  const LiveAnalysis::Snapshot snapshot = take_snapshot();
  if (snapshot.failure) std::rethrow_exception(snapshot.failure);
  const auto json = [this, snapshot] {
    if (json_.empty() || json_version_ != snapshot.version) {
      const model::Profile& profile = *snapshot.profile;
      json_ = page::page_data(profile, shown_first(profile), views::profile_title(profile.origin));
      if (!snapshot.source_json.empty()) json_ += '\n' + snapshot.source_json;
      json_version_ = snapshot.version;
    }
    return json_;
  };
  return {std::to_string(snapshot.version), json};
}

std::string LivePage::status() {
  const std::lock_guard lock(status_mutex_);
  return nlohmann::json{{"state", status_.state.name},
                        {"reason", support::printable(status_.state.reason)},
                        {"board", support::printable(status_.board)},
                        {"downAt", status_.down_at_ms},
                        {"backAt", status_.back_at_ms},
                        {"recording", support::printable(status_.recording)},
                        {"page", support::printable(status_.page)}}
      .dump();
}

void LivePage::on_link_state(link::LinkState state) {
  const bool is_up = state == link::LinkState::kUp;
  const std::lock_guard lock(status_mutex_);
  status_.state = {is_up ? "live" : "down"};
  (is_up ? status_.back_at_ms : status_.down_at_ms) = unix_ms();
}

LivePage::State LivePage::outcome_of(const link::RecordingEnding& ending) {
  using Kind = link::RecordingEnding::Kind;
  if (ending.kind == Kind::kClean) {
    const bool by_user =
        ending.end.reason() == wire::End::REASON_STOPPED && link::BoardTask::any_interrupted();
    return by_user ? State{"stopped"} : State{"finished", finish_reason(ending.end)};
  }
  const std::string cause = ending.failure.value_or("");
  if (ending.kind == Kind::kInterrupted) return {"stopped", cause};
  return {ending.kind == Kind::kLinkLost ? "lost" : "failed", cause};
}

void LivePage::on_ending(const link::RecordingEnding& ending) {
  outcome_ = outcome_of(ending);
  const std::lock_guard lock(status_mutex_);
  status_.state = {"finishing"};
}

void LivePage::on_saved(const std::string& page_path) {
  const std::lock_guard lock(status_mutex_);
  status_.page = full_path(page_path);
}

void LivePage::end() {
  if (outcome_) {
    const std::lock_guard lock(status_mutex_);
    status_.state = *outcome_;
  }
  const bool is_watched = last_asked_at_.load() > Clock::now() - kPageIsOpenFor;
  server_.end();
  // For a page that is still loading, or that has no request waiting for the end.
  if (is_watched) std::this_thread::sleep_for(kLinger);
}

void LivePage::fail(const std::string& cause) {
  if (!outcome_) {  // It never began, so there is no file.
    const std::lock_guard lock(status_mutex_);
    status_.recording.clear();
  }
  outcome_ = {"failed", cause};
  end();
}

}  // namespace flame::host::live
