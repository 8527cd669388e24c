#include "host/profiling/import/flame/trigger_importer.h"

#include <algorithm>
#include <memory>

#include "common/options/trigger_text.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::flame_file {
namespace {

constexpr size_t kMostTriggers = 20'000;
constexpr size_t kMostTriggerTextBytes = 1024;

std::string bounded_text(const std::string& text) {
  return support::valid_utf8(text.substr(0, kMostTriggerTextBytes));
}

}  // namespace

void TriggerImporter::add(const wire::Trigger& trigger, uint64_t elapsed_ns) {
  if (triggers_.fired.size() == kMostTriggers) {
    ++left_out_;
    return;
  }
  model::Trigger& fired = triggers_.fired.emplace_back();
  fired.time_ns = elapsed_ns;
  fired.condition = bounded_text(options::condition_text(trigger.condition()));
  fired.text = bounded_text(options::trigger_text(trigger));
  fired.uptime_s = trigger.uptime_s();
  if (trigger.condition().limit() != 0) fired.value = trigger.value();
  if (options::is_set_clock(trigger.unix_s())) fired.unix_s = trigger.unix_s();
  if (trigger.has_exit_code()) fired.exit_code = trigger.exit_code();
  if (trigger.has_signal()) fired.signal = trigger.signal();
}

void TriggerImporter::complete(model::Profile& profile) const {
  if (triggers_.fired.empty()) return;
  auto triggers = std::make_shared<model::Triggers>(triggers_);
  std::ranges::stable_sort(triggers->fired, {}, &model::Trigger::time_ns);
  profile.triggers = std::move(triggers);
  if (left_out_ == 0) return;
  profile.warnings.push_back(
      {"triggers-left-out", "the last " + support::grouped(left_out_) +
                                " triggers are not listed; pack fewer pieces at once"});
}

}  // namespace flame::host::flame_file
