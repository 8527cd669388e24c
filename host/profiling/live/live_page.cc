#include "host/profiling/live/live_page.h"

#include <sstream>

#include "host/profiling/views/flame_html.h"
#include "host/profiling/views/page_data.h"
#include "host/profiling/views/summary.h"

namespace flame::host::live {
namespace {

using namespace std::chrono_literals;

// A page asks once a second, plus the time that it takes to draw.
constexpr auto kPageIsOpenFor = 5s;
constexpr auto kLinger = 2s;

}  // namespace

LivePage::LivePage(LiveAnalysis& analysis, ChooseMeasure choose)
    : analysis_(analysis),
      choose_(std::move(choose)),
      server_([this] { return page(); }, [this] { return data(); }) {}

LiveAnalysis::Snapshot LivePage::take_snapshot() {
  last_asked_at_ = Clock::now();
  return analysis_.snapshot();
}

const model::Measure& LivePage::shown_first(const model::Profile& profile) const {
  static const model::Measure not_begun{.name = "waiting for the first samples"};
  return profile.measures.empty() ? not_begun : choose_(profile);
}

std::string LivePage::page() {
  const std::shared_ptr<const model::Profile> profile = take_snapshot().profile;
  std::ostringstream out;
  views::write_flame_html(out, *profile, shown_first(*profile), {.live = true});
  return std::move(out).str();
}

LiveServer::Data LivePage::data() {
  const LiveAnalysis::Snapshot snapshot = take_snapshot();
  const auto json = [this, snapshot] {
    if (json_.empty() || json_version_ != snapshot.version) {
      const model::Profile& profile = *snapshot.profile;
      json_ = views::page_data(profile, shown_first(profile), views::profile_title(profile.origin));
      json_version_ = snapshot.version;
    }
    return json_;
  };
  return {std::to_string(snapshot.version), snapshot.ended, json};
}

void LivePage::linger() const {
  if (last_asked_at_.load() > Clock::now() - kPageIsOpenFor) std::this_thread::sleep_for(kLinger);
}

}  // namespace flame::host::live
