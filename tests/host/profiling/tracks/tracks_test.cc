// From the records of made-up sensors to what the user is told.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "common/wire/packet.h"
#include "common/wire/track_values.h"
#include "host/profiling/diff/diff.h"
#include "host/profiling/import/flame/recording_analyzer.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/pack/packer.h"
#include "host/profiling/page/page_data.h"
#include "host/profiling/tracks/findings.h"
#include "host/profiling/views/report.h"
#include "proto/recording.pb.h"

namespace flame::host::tracks {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using wire::Track;

constexpr uint64_t kSecond = base::kNsPerSecond;

// Of the second.
using Level = std::function<std::optional<int64_t>(int)>;

Level steady(int64_t value) {
  return [=](int) { return value; };
}

// `during` from 10 s to 19 s.
Level episode(int64_t usual, int64_t during) {
  return [=](int second) { return second >= 10 && second < 20 ? during : usual; };
}

// Its target is sampled on CPU 0 in every second.
class TrackRecording {
 public:
  TrackRecording& with(Track::Kind kind, Level level, int64_t limit = 0,
                       const std::string& name = "", const std::vector<uint32_t>& cpus = {}) {
    Track& track = *tracks_.add_tracks();
    track.set_kind(kind);
    track.set_limit(limit);
    track.set_name(name);
    track.mutable_cpus()->Assign(cpus.begin(), cpus.end());
    levels_.push_back(std::move(level));
    return *this;
  }

  TrackRecording& with_cpu(const Level& mhz, const Level& load = steady(100), uint32_t cpu = 0) {
    return with(Track::KIND_CLOCK, mhz, 1500, "", {cpu})
        .with(Track::KIND_CPU_LOAD, load, 0, "", {cpu});
  }

  // A record holds the readings of `held` seconds, of which the first has some from before the
  // start.
  std::string bytes(int seconds = 30, int start_s = 100, int held = 3) const {
    wire::Batch batch;
    batch.set_base_time_ns(start_s * kSecond);
    wire::Header& header = *batch.add_records()->mutable_header();
    header.mutable_board()->set_arch(wire::ARCH_RISCV64);
    header.set_start_ns(batch.base_time_ns());
    header.set_start_unix_s(start_s);
    header.add_events()->set_name("cpu-clock");
    *batch.add_records()->mutable_tracks() = tracks_;
    for (int second = 0; second <= seconds; ++second) {
      wire::Record& sample = *batch.add_records();
      sample.set_time_delta_ns(second > 0 ? kSecond : 0);
      sample.mutable_sample()->set_pid(7);
      if (second % held != 0) continue;
      wire::TrackReadings& readings = *batch.add_records()->mutable_track_readings();
      for (int back = held; back-- > 0;) readings.add_until_next_ms(back > 0 ? 1000 : 0);
      for (const Level& level : levels_) {
        wire::TrackValueCoder coder;
        for (int back = held; back-- > 0;) readings.add_values(coder.encode(level(second - back)));
      }
    }
    batch.add_records()->mutable_end();
    return wire::preamble() + wire::DataPacketEncoder().encode(batch.SerializeAsString());
  }

 private:
  wire::Tracks tracks_;
  std::vector<Level> levels_;
};

model::Profile analyze(const std::string& bytes, flame_file::AnalysisKeeper* keeper = nullptr) {
  flame_file::RecordingAnalyzer analyzer("run.flame", {.host_root = std::nullopt});
  if (keeper) analyzer.keep_with(*keeper);
  flame_file::AnalysisScanner scanner("run.flame");
  scanner.feed(bytes);
  analyzer.use_stored(scanner.finish());
  analyzer.feed(bytes);
  return analyzer.finish();
}

std::vector<std::string> sentences(const model::Profile& profile) {
  std::vector<std::string> texts;
  for (const Finding& finding : findings_of(profile)) texts.push_back(finding.text);
  return texts;
}

std::vector<std::string> sentences(const TrackRecording& recording) {
  return sentences(analyze(recording.bytes()));
}

TrackRecording slowed() {
  return TrackRecording().with_cpu(episode(1500, 600));
}

TrackRecording hot(const std::string& sensor = "cpu-thermal") {
  return slowed().with(Track::KIND_TEMPERATURE, episode(500, 755), 750, sensor);
}

TEST(TrackFindings, SayWhenTheClockFellHowFarAndWhy) {
  EXPECT_THAT(sentences(hot()),
              ElementsAre("The clock of CPU 0 fell from 1,500 MHz to as low as 600 MHz while the "
                          "target was busy, from 10 s to 19 s; the likely cause is heat, as "
                          "cpu-thermal reached 75.5 °C."));
  EXPECT_THAT(sentences(slowed().with(Track::KIND_UNDER_VOLTAGE, episode(0, 1))),
              ElementsAre(HasSubstr("; the likely cause is under-voltage")));
  EXPECT_THAT(sentences(slowed().with(Track::KIND_COOLING, episode(0, 2), 4, "cpufreq-cpu0")),
              ElementsAre(HasSubstr("; the likely cause is heat")));
  EXPECT_THAT(sentences(slowed().with(Track::KIND_CLOCK_LIMIT, episode(1500, 600), 1500, "", {0})),
              ElementsAre(HasSubstr("; something lowered scaling_max_freq to 600 MHz.")));
  EXPECT_THAT(sentences(slowed().with(Track::KIND_COOLING, episode(0, 2), 4, "pwm-fan")),
              ElementsAre(HasSubstr("; the tracks show no cause.")));
}

TEST(TrackFindings, LeaveOutWhatAGovernorDoes) {
  EXPECT_THAT(sentences(TrackRecording().with_cpu(episode(1500, 600), episode(100, 60))),
              IsEmpty());
  // The clock drops as soon as the work ends, but the load is that of the second before.
  const auto until = [](int last, int64_t before, int64_t after) {
    return [=](int second) { return second % 10 <= last ? before : after; };
  };
  EXPECT_THAT(sentences(TrackRecording().with_cpu(until(4, 1500, 600), until(5, 97, 3))),
              IsEmpty());
  // Another program's cluster.
  EXPECT_THAT(
      sentences(
          TrackRecording().with_cpu(steady(1500)).with_cpu(episode(1500, 600), steady(100), 1)),
      IsEmpty());
}

TEST(TrackFindings, TellOfAClockThatWasAlwaysLowOnlyWithACause) {
  TrackRecording low = TrackRecording().with_cpu(steady(600));
  EXPECT_THAT(sentences(low), IsEmpty());
  EXPECT_THAT(sentences(low.with(Track::KIND_COOLING, steady(3), 4, "thermal-cpufreq-0")),
              ElementsAre(HasSubstr("held down from its top of 1,500 MHz to as low as 600 MHz")));
}

TEST(TrackFindings, TellOfUnderVoltageThatTheClockDoesNotShow) {
  EXPECT_THAT(sentences(TrackRecording().with(Track::KIND_UNDER_VOLTAGE, episode(0, 1))),
              ElementsAre(HasSubstr("The supply voltage was too low from 10 s to 19 s")));
}

TEST(TrackFindings, SayWhenMemoryRanShortAndWhoTookIt) {
  const auto with_memory = [](const Level& available, const Level& rss) {
    return TrackRecording()
        .with(Track::KIND_AVAILABLE_MEMORY, available, 64 << 10)
        .with(Track::KIND_TARGET_RSS, rss);
  };
  EXPECT_THAT(sentences(with_memory(episode(40 << 10, 2 << 10), episode(4 << 10, 42 << 10))),
              ElementsAre("Memory ran short from 10 s to 19 s, with as little as 2 MiB of 64 MiB "
                          "available; the likely cause is the target, whose RSS grew from 4 MiB to "
                          "42 MiB."));
  EXPECT_THAT(sentences(with_memory(episode(40 << 10, 2 << 10), steady(4 << 10))),
              ElementsAre(HasSubstr("the target's RSS does not account for it")));
  EXPECT_THAT(sentences(with_memory(episode(40 << 10, 20 << 10), steady(1))), IsEmpty());
  EXPECT_THAT(sentences(with_memory([](int) { return std::nullopt; }, steady(1))), IsEmpty());
  EXPECT_THAT(sentences(with_memory(steady(20 << 10), steady(1))
                            .with(Track::KIND_MEMORY_PRESSURE, episode(0, 45))),
              ElementsAre(HasSubstr("waiting for it up to 45% of the time")));
}

TEST(TrackReport, HasTheSentenceAsTextAndAsJson) {
  const model::Profile profile = analyze(hot("cpu\x1b[31m\xff").bytes());
  std::ostringstream text;
  views::write_report_table(text, profile, profile.measures[0], {});
  EXPECT_THAT(text.str(), HasSubstr("\n\nThe clock of CPU 0 fell"));
  EXPECT_THAT(text.str(), Not(HasSubstr("\x1b")));
  std::ostringstream json;
  views::write_report_json(json, profile, profile.measures[0]);
  const nlohmann::json board = nlohmann::json::parse(json.str()).at("board_tracks");
  EXPECT_EQ(board["readings"], 31);
  EXPECT_EQ(board["findings"][0]["cause"], "heat");
  EXPECT_EQ(board["findings"][0]["from_s"], 10);
  EXPECT_EQ(board["tracks"][2]["max"], 75.5);
}

TEST(TrackDiff, WarnsOnlyOfDifferentClocksUnderLoad) {
  const auto warnings = [](const TrackRecording& before, const TrackRecording& after) {
    const model::Profile a = analyze(before.bytes());
    const model::Profile b = analyze(after.bytes());
    return diff::compare_profiles({{{"a", &a, a.measures.data()}, {"b", &b, b.measures.data()}}},
                                  false)
        .warnings;
  };
  const TrackRecording fast = TrackRecording().with_cpu(steady(1500));
  EXPECT_THAT(warnings(fast, TrackRecording().with_cpu(steady(600))),
              Contains(HasSubstr("different clocks: 1,500 MHz before and 600 MHz after")));
  EXPECT_THAT(warnings(TrackRecording().with_cpu(steady(600), steady(30)), fast),
              Contains(HasSubstr("600 MHz before and 1,500 MHz after")));
  for (const TrackRecording& alike :
       {TrackRecording(), TrackRecording().with_cpu(steady(1480)),
        TrackRecording().with_cpu(episode(1500, 600), episode(100, 5))}) {
    EXPECT_THAT(warnings(fast, alike), Not(Contains(HasSubstr("clocks"))));
  }
}

TEST(TrackRecording, IsKeptThroughTheStoredAnalysisAndPacking) {
  flame_file::AnalysisAppendix appendix;
  const std::vector<std::string> original = sentences(analyze(hot().bytes(), &appendix));
  EXPECT_EQ(sentences(analyze(hot().bytes() + appendix.packets())), original);

  pack::Packer packer;
  for (const std::string& part :
       {TrackRecording().with_cpu(steady(1500)).bytes(), hot().bytes(30, 200)}) {
    packer.begin("run.flame");
    analyze(part, &packer);
  }
  const model::Profile joined = analyze(packer.finish());
  const model::BoardTracks& board = *joined.tracks;
  ASSERT_EQ(board.time_ns.size(), 62U);
  EXPECT_EQ(board.since_ns(31), 100 * kSecond);
  ASSERT_EQ(board.tracks.size(), 3U);
  EXPECT_EQ(board.tracks[0].values.size(), 62U);
  EXPECT_EQ(board.tracks[2].at(30), std::nullopt);
  EXPECT_EQ(board.tracks[2].at(41), 755);
  EXPECT_THAT(sentences(joined), ElementsAre(HasSubstr("from 1 min 50 s to 1 min 59 s")));
}

TEST(TrackRecording, IsNarrowedByTimeAndGrowsWhileLive) {
  const auto within = [](const std::string& time) {
    model::Profile profile = analyze(hot().bytes());
    model::Filter({.time = time}).apply(profile, "run.flame");
    return profile;
  };
  EXPECT_THAT(sentences(within("21,30")), IsEmpty());
  EXPECT_THAT(sentences(within("5,15.5")), ElementsAre(HasSubstr("from 10 s to 14 s")));
  EXPECT_EQ(within("40,50").tracks, nullptr);

  flame_file::RecordingAnalyzer live("run.flame", {.host_root = std::nullopt});
  live.feed(hot().bytes());
  EXPECT_EQ(live.snapshot().tracks->time_ns.size(), 31U);
  live.forget_through(25 * kSecond);
  EXPECT_EQ(live.snapshot().tracks->tracks[0].values.size(), 6U);
}

TEST(TrackRecording, OfAnyNumbersDoesNoHarm) {
  std::mt19937_64 random(1);
  const auto any = [&] {
    constexpr int64_t kNumbers[] = {0,   1,         -1,        95,        100,
                                    900, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    return kNumbers[random() % std::size(kNumbers)];
  };
  for (int trial = 0; trial < 40; ++trial) {
    TrackRecording recording;
    for (int kind = 0; kind < 18; ++kind) {
      recording.with(static_cast<Track::Kind>(kind), [&](int) { return any(); }, any(),
                     std::string(1000, '<'), {0});
    }
    const model::Profile profile = analyze(recording.bytes(60));
    ASSERT_EQ(profile.tracks->tracks.size(), model::kTrackKinds.size());
    for (const std::string& text : sentences(profile)) EXPECT_LT(text.size(), 400U);
    EXPECT_THAT(page::page_data(profile, profile.measures[0], ""), Not(HasSubstr("<")));
  }
}

}  // namespace
}  // namespace flame::host::tracks
