#include "common/options/trigger_text.h"

#include <array>
#include <chrono>
#include <cstdio>
#include <span>

namespace flame::options {
namespace {

// A board with no clock of its own starts in 1970, or in 2000 if its battery is flat.
constexpr int64_t kStartOf2020 = 1'577'836'800;
constexpr int64_t kStartOf2100 = 4'102'444'800;

struct Multiple {
  double factor;
  const char* name;
};
constexpr Multiple kSizeUnits[] = {{0x1p30, "GiB"}, {0x1p20, "MiB"}, {0x1p10, "KiB"}};
constexpr Multiple kTimeUnits[] = {{1e9, "s"}, {1e6, "ms"}, {1e3, "us"}, {1, "ns"}};

// Linux numbers these alike on every architecture that has an agent.
constexpr std::pair<uint32_t, const char*> kSignalNames[] = {
    {1, "SIGHUP"},   {2, "SIGINT"},   {3, "SIGQUIT"},  {4, "SIGILL"},
    {5, "SIGTRAP"},  {6, "SIGABRT"},  {7, "SIGBUS"},   {8, "SIGFPE"},
    {9, "SIGKILL"},  {10, "SIGUSR1"}, {11, "SIGSEGV"}, {12, "SIGUSR2"},
    {13, "SIGPIPE"}, {14, "SIGALRM"}, {15, "SIGTERM"}, {31, "SIGSYS"}};

std::string number_text(double number, int most_decimals) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.*f", most_decimals, number);
  std::string text = digits.data();
  if (text.find('.') == std::string::npos) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string scaled_text(double amount, std::span<const Multiple> units, int most_decimals,
                        const char* space) {
  while (units.size() > 1 && amount < units.front().factor) units = units.subspan(1);
  return number_text(amount / units.front().factor, most_decimals) + space + units.front().name;
}

// By hand, since the C library's code for dates would add 100 kB to the agent.
std::string date_text(int64_t unix_s) {
  using namespace std::chrono;
  const sys_seconds moment{seconds(unix_s)};
  const year_month_day date(floor<days>(moment));
  const hh_mm_ss time(moment - floor<days>(moment));
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), "%d-%02u-%02u %02d:%02d:%02d UTC",
                static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                static_cast<unsigned>(date.day()), static_cast<int>(time.hours().count()),
                static_cast<int>(time.minutes().count()), static_cast<int>(time.seconds().count()));
  return text.data();
}

std::string when_text(const wire::Trigger& trigger) {
  if (is_set_clock(trigger.unix_s())) return "at " + date_text(trigger.unix_s());
  const bool has_date = trigger.unix_s() >= 0 && trigger.unix_s() < kStartOf2020;
  return std::to_string(trigger.uptime_s()) + " s after boot (the board's clock was not set" +
         (has_date ? ": it said " + date_text(trigger.unix_s()) : "") + ")";
}

std::string exit_text(const wire::Trigger& trigger) {
  const std::string when = " " + when_text(trigger);
  if (trigger.has_exit_code()) {
    return trigger.subject() + " exited with status " + std::to_string(trigger.exit_code()) + when;
  }
  if (!trigger.has_signal()) {
    return trigger.subject() + " ended" + when + "; its status could not be read";
  }
  std::string signal = std::to_string(trigger.signal());
  for (const auto& [number, name] : kSignalNames) {
    if (number == trigger.signal()) signal.append(" (").append(name).append(")");
  }
  return trigger.subject() + " was ended by signal " + signal + when;
}

}  // namespace

std::string condition_text(const wire::TriggerCondition& condition) {
  switch (condition.kind()) {
    case wire::TriggerCondition::KIND_CPU:
      return "cpu>" + number_text(condition.limit(), 2) + "%";
    case wire::TriggerCondition::KIND_RSS:
      return "rss>" + scaled_text(condition.limit(), kSizeUnits, 2, "");
    case wire::TriggerCondition::KIND_TEMPERATURE:
      return "temp>" + number_text(condition.limit(), 2) + "C";
    case wire::TriggerCondition::KIND_SPAN:
      return "span:" + condition.span_name() + ">" +
             scaled_text(condition.limit(), kTimeUnits, 2, "");
    case wire::TriggerCondition::KIND_SIGNAL:
      return "SIGUSR2";
    case wire::TriggerCondition::KIND_EXIT:
      return "exit";
    default:
      return "an unknown trigger";
  }
}

bool is_set_clock(int64_t unix_s) {
  return unix_s >= kStartOf2020 && unix_s < kStartOf2100;
}

std::string trigger_text(const wire::Trigger& trigger) {
  std::string fired = condition_text(trigger.condition()) + " fired " + when_text(trigger);
  switch (trigger.condition().kind()) {
    case wire::TriggerCondition::KIND_CPU:
      return fired + ", with " + number_text(trigger.value(), 1) + "% of a core in use";
    case wire::TriggerCondition::KIND_RSS:
      return fired + ", with " + scaled_text(trigger.value(), kSizeUnits, 1, " ") + " resident";
    case wire::TriggerCondition::KIND_TEMPERATURE:
      return fired + ", with " + trigger.subject() + " at " + number_text(trigger.value(), 1) +
             " C";
    case wire::TriggerCondition::KIND_SPAN:
      return fired + ", on a span of " + scaled_text(trigger.value(), kTimeUnits, 1, " ");
    case wire::TriggerCondition::KIND_EXIT:
      return exit_text(trigger);
    default:
      return fired;
  }
}

}  // namespace flame::options
