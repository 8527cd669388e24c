#include <gmock/gmock.h>

#include "common/base/error.h"
#include "common/options/recording_options.h"
#include "common/options/trigger_condition.h"
#include "common/options/trigger_text.h"

namespace flame::options {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(TriggerCondition, TakesTheSpellingsThatPeopleType) {
  const std::pair<const char*, const char*> spellings[] = {
      {"cpu>80", "cpu>80%"},
      {" CPU > 80 % ", "cpu>80%"},
      {"cpu>=12.5", "cpu>12.5%"},
      {"rss>200M", "rss>200MiB"},
      {"RSS > 200 MiB", "rss>200MiB"},
      {"rss>1.5gb", "rss>1.5GiB"},
      {"temp>85", "temp>85C"},
      {"Temperature > 85.5 °C", "temp>85.5C"},
      {"temp>85c", "temp>85C"},
      {"span:frame>20ms", "span:frame>20ms"},
      {"SPAN : Draw all > 500 US", "span:Draw all>500us"},
      {"span:Queue<int>::operator>>1.5s", "span:Queue<int>::operator>>1.5s"}};
  for (const auto& [typed, meant] : spellings) {
    EXPECT_EQ(condition_text(parse_trigger_condition(typed)), meant) << typed;
  }
}

TEST(TriggerCondition, RefusesTheRestWithARemedy) {
  const std::pair<const char*, const char*> mistakes[] = {{"cup>80", "did you mean cpu"},
                                                          {"memory>200M", "did you mean rss"},
                                                          {"tmp>85", "did you mean temp"},
                                                          {"voltage>3", "'span:NAME>TIME'"},
                                                          {"", "'cpu>PERCENT'"},
                                                          {"cpu", "with the quotes"},
                                                          {"cpu<80", "above a limit"},
                                                          {"cpu>", "percentage"},
                                                          {"cpu>-5", "percentage"},
                                                          {"cpu>80>90", "like 'cpu>80'"},
                                                          {"cpu>8.0.1", "percentage"},
                                                          {"rss>200", "'rss>200M'"},
                                                          {"rss>lots", "a size"},
                                                          {"temp>85000", "Celsius"},
                                                          {"temp>185F", "Celsius"},
                                                          {"span>20ms", "names no span"},
                                                          {"span:frame>20", "with its unit"},
                                                          {"SIGUSR2", "always trigger"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { parse_trigger_condition(mistake.first); },
                ThrowsMessage<base::UsageError>(HasSubstr(mistake.second)))
        << mistake.first;
  }
}

TEST(TriggerCondition, NeedsKeep) {
  RecordingFlags flags;
  flags.triggers = {"cpu>80", "temp>85", "cpu > 80%"};
  EXPECT_THAT([&] { parse_recording_flags(flags); },
              ThrowsMessage<base::UsageError>(HasSubstr("--keep 30s")));
  flags.keep = "30s";
  EXPECT_EQ(parse_recording_flags(flags).triggers_size(), 2);
}

TEST(TriggerText, SaysWhatAndWhenOrThatTheClockWasNotSet) {
  wire::Trigger trigger;
  *trigger.mutable_condition() = parse_trigger_condition("rss>200M");
  trigger.set_value(213.5 * (1 << 20));
  trigger.set_unix_s(1'798'859'647);
  trigger.set_uptime_s(125);
  EXPECT_EQ(trigger_text(trigger),
            "rss>200MiB fired at 2027-01-02 03:14:07 UTC, with 213.5 MiB resident");
  trigger.set_unix_s(125);
  EXPECT_THAT(trigger_text(trigger), HasSubstr("125 s after boot (the board's clock was not set"));
  trigger.mutable_condition()->set_kind(wire::TriggerCondition::KIND_EXIT);
  EXPECT_THAT(trigger_text(trigger), HasSubstr("its status could not be read"));
  trigger.set_exit_code(0);
  EXPECT_THAT(trigger_text(trigger), HasSubstr("exited with status 0"));
}

}  // namespace
}  // namespace flame::options
