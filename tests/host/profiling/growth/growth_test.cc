#include "host/profiling/growth/growth.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "host/profiling/model/filter.h"
#include "host/profiling/views/report.h"
#include "tests/host/profiling/growth/simulated_heap.h"

namespace flame::host::growth {
namespace {

using test::SimulatedHeap;
using testing::HasSubstr;
using testing::Not;

const Site* find_site(const Growth& growth, std::string_view name) {
  const auto found = std::ranges::find(growth.sites, name, &Site::function);
  return found == growth.sites.end() ? nullptr : &*found;
}

auto after(double seconds) {
  return [seconds](double at_s) { return at_s + seconds; };
}

// A leak of 200-byte blocks beside a cache of 500 entries and a site that frees all.
SimulatedHeap leaky_service(double seconds, unsigned seed, double requests_per_second = 2000) {
  SimulatedHeap heap(seconds, seed, 256);
  heap.stream("remember_session", requests_per_second / 20, 200, 0, seconds);
  heap.stream("cache_put", requests_per_second, 272, 0, seconds, after(500 / requests_per_second));
  heap.stream("render_reply", requests_per_second, 6000, 0, seconds,
              after(0.1 / requests_per_second));
  return heap;
}

std::string report_of(const model::Profile& profile, bool json = false) {
  std::ostringstream out;
  (json ? views::write_report_json : views::write_report_table)(out, profile,
                                                                profile.measures.back(), {});
  return out.str();
}

TEST(Growth, TellsTheLeakFromTheCacheInSecondsAndInHours) {
  for (const auto& [seconds, rate] : {std::pair(5.0, 2000.0), {60.0, 500.0}, {4 * 3600.0, 2.0}}) {
    SCOPED_TRACE(seconds);
    const Growth growth = analyze_growth(leaky_service(seconds, 1, rate).profile());
    ASSERT_GE(growth.sites.size(), 2);
    EXPECT_EQ(label_of(growth.sites[0]), "remember_session (app.cc:1)");
    EXPECT_EQ(growth.sites[0].trend, Trend::kGrowing);
    const double truth = rate / 20 * 200 * 3600;
    EXPECT_NEAR(growth.sites[0].bytes_per_hour, truth, 0.15 * truth);
    EXPECT_NEAR(growth.sites[0].bytes_per_hour, truth, 4 * growth.sites[0].bytes_per_hour_error);
    EXPECT_EQ(growth.sites[1].function, "cache_put");
    EXPECT_EQ(growth.sites[1].trend, Trend::kLevelledOff);
    EXPECT_EQ(find_site(growth, "render_reply"), nullptr);
    EXPECT_THAT(growth.verdict.front(), HasSubstr("remember_session (app.cc:1) looks like a leak"));
    EXPECT_EQ(growth.sites[0].live.size(), growth.times_ns.size());
    EXPECT_EQ(growth.sites[0].live.back(), growth.sites[0].live_bytes);
  }
}

TEST(Growth, TheReportLeadsWithTheLeak) {
  const model::Profile profile = leaky_service(10, 2).profile();
  const std::string text = report_of(profile);
  EXPECT_THAT(text, testing::ContainsRegex("call site\n[^\n]*growing +remember_session"));
  EXPECT_THAT(text, testing::ContainsRegex("function\n[^\n]*remember_session"));
  EXPECT_THAT(text, Not(HasSubstr("render_reply")));

  const auto json = nlohmann::json::parse(report_of(profile, true));
  EXPECT_EQ(json["functions"][0]["name"], "remember_session");
  EXPECT_NEAR(json["functions"][0]["self"].get<double>(), 9 * 100 * 200, 18'000);
  EXPECT_NEAR(json["samples"].get<double>(), 9 * 100, 120);
  EXPECT_EQ(json["growth"]["sites"][0]["line"], 1);
  EXPECT_EQ(json["growth"]["sites"][1]["trend"], "levelled off");
}

TEST(Growth, ACacheThatIsReplacedSlowlyIsNotAmongTheLeaks) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const auto json = nlohmann::json::parse(report_of(leaky_service(5, seed, 300).profile(), true));
    EXPECT_EQ(json["functions"][0]["name"], "remember_session");
    EXPECT_EQ(json["functions"][0]["self"], json["total"]);
  }
}

TEST(Growth, ALeakWithinACacheIsAmongTheLeaks) {
  SimulatedHeap heap(10, 1, 1);
  heap.stream("site", 1000, 100, 0, 10, after(0.5));
  heap.stream("site", 10, 100, 0, 10);
  EXPECT_NEAR(model::total_weight(heap.profile().measures.back()), 9000, 100);
}

TEST(Growth, ABufferThatKeepsBeingResizedIsAmongTheLeaks) {
  SimulatedHeap heap(10, 1, 1);
  for (int step = 0; step < 100; ++step) {
    const double time_s = step * 0.1 + 0.05;
    for (const auto& [site, bytes] : {std::pair("grows", 1000 * (step + 1)), {"stays", 50'000}}) {
      heap.allocate(site, time_s, bytes, step < 99 ? time_s + 0.1 : 100);
    }
  }
  EXPECT_NEAR(model::total_weight(heap.profile().measures.back()), 90'000, 3000);
}

struct Shape {
  const char* name;
  std::function<void(SimulatedHeap&)> make;  // As "site", in a run of 100 s.
};

constexpr int kRuns = 100;

std::map<Trend, int> trends_of(const Shape& shape) {
  std::map<Trend, int> counts;
  for (int seed = 0; seed < kRuns; ++seed) {
    SimulatedHeap heap(100, seed);
    shape.make(heap);
    const Growth growth = analyze_growth(heap.profile());
    const Site* site = find_site(growth, "site");
    ++counts[site ? site->trend : Trend::kFreed];
  }
  return counts;
}

void add_saw(SimulatedHeap& heap, double period_s) {
  const double phase = heap.draw() * period_s;
  heap.stream("site", 4000 / period_s, 100, 0, 100, [=](double at_s) {
    return (std::floor((at_s + phase) / period_s) + 1) * period_s - phase;
  });
}

void add_cache(SimulatedHeap& heap, double entries, double life_s) {
  heap.stream("site", entries / life_s, 200, 0, 100, after(life_s));
}

void add_random_cache(SimulatedHeap& heap, double entries, double life_s) {
  heap.stream("site", entries / life_s, 200, 0, 100,
              [&](double at_s) { return at_s - life_s * std::log(heap.draw()); });
}

TEST(Growth, FindsNineLeaksInTenOfEachShape) {
  const Shape shapes[] = {
      {"steady", [](auto& heap) { heap.stream("site", 100, 200, 0, 100); }},
      {"of 25 samples", [](auto& heap) { heap.stream("site", 5, 200, 0, 100); }},
      {"from halfway", [](auto& heap) { heap.stream("site", 100, 200, 50, 100); }},
      {"in steps", [](auto& heap) { heap.stream("site", 0.07, 1e6, -10 * heap.draw(), 100); }},
      {"an array that doubles",
       [](auto& heap) {
         const double first_s = 0.2 * std::exp2(heap.draw());
         for (int step = 0; step < 10; ++step) {
           const double at_s = std::ldexp(first_s, step);
           heap.allocate("site", at_s, at_s * 1e6, 2 * at_s);
         }
       }},
      {"after a large start",
       [](auto& heap) {
         heap.stream("site", 5000, 200, 0, 20);
         heap.stream("site", 50, 200, 0, 100);
       }},
      {"slow, beside a large cache",
       [](auto& heap) {
         heap.stream("cache", 2000, 200, 0, 100, after(20));
         heap.stream("site", 10, 200, 0, 100);
       }},
      {"within a cache",
       [](auto& heap) {
         add_cache(heap, 1000, 2);
         heap.stream("site", 100, 200, 0, 100);
       }},
      {"under a saw", [](auto& heap) {
         add_saw(heap, 7);
         heap.stream("site", 60, 200, 0, 100);
       }}};
  for (const Shape& shape : shapes) {
    std::map<Trend, int> counts = trends_of(shape);
    EXPECT_GE(counts[Trend::kGrowing], kRuns * 9 / 10) << shape.name;
    EXPECT_LE(counts[Trend::kLevelledOff] + counts[Trend::kFreed], kRuns / 50) << shape.name;
  }
}

TEST(Growth, RaisesAtMostTwoFalseAlarmsInAHundredOfEachShape) {
  const std::pair<Shape, int> shapes_and_least_judged[] = {
      {{"start-up", [](auto& heap) { heap.stream("site", 5000, 200, 0, 2); }}, 100},
      {{"a sample of start-up", [](auto& heap) { heap.stream("site", 4, 200, 0, 8); }}, 100},
      {{"a small cache", [](auto& heap) { add_cache(heap, 500, 1); }}, 90},
      {{"a cache of few samples", [](auto& heap) { add_cache(heap, 100, 20); }}, 40},
      {{"a slow cache", [](auto& heap) { add_cache(heap, 5000, 40); }}, 80},
      {{"a cache that fills late", [](auto& heap) { add_cache(heap, 20'000, 70); }}, 0},
      {{"a table that fills late", [](auto& heap) { heap.stream("site", 200, 200, 0, 80); }}, 0},
      {{"random eviction", [](auto& heap) { add_random_cache(heap, 2000, 5); }}, 85},
      {{"a fine saw", [](auto& heap) { add_saw(heap, 3.3); }}, 90},
      {{"a coarse saw", [](auto& heap) { add_saw(heap, 30 + 25 * heap.draw()); }}, 60},
      {{"one late block", [](auto& heap) { heap.allocate("site", 95 * heap.draw(), 1e6); }}, 60}};
  for (const auto& [shape, least_judged] : shapes_and_least_judged) {
    std::map<Trend, int> counts = trends_of(shape);
    EXPECT_LE(counts[Trend::kGrowing], kRuns / 50) << shape.name;
    EXPECT_GE(counts[Trend::kLevelledOff] + counts[Trend::kFreed], least_judged) << shape.name;
  }
}

TEST(Growth, ALeakThatBeginsLateHasItsPresentRate) {
  for (const double from_s : {30, 60, 75, 85}) {
    SimulatedHeap heap(100, 1);
    heap.stream("site", 10'000, 200, from_s, 100);
    const Site site = analyze_growth(heap.profile()).sites.at(0);
    EXPECT_NEAR(site.bytes_per_hour / (10'000 * 200 * 3600.), 1, 0.1) << from_s;
  }
}

TEST(Growth, ALateBurstIsNotTakenForTheRateOfALeak) {
  SimulatedHeap heap(100, 1);
  heap.stream("site", 1000, 200, 0, 100);
  heap.stream("site", 8000, 200, 91, 97);
  EXPECT_LT(analyze_growth(heap.profile()).sites.at(0).bytes_per_hour / (1000 * 200 * 3600.), 2);
}

TEST(Growth, ALeakThatHasJustSpedUpHasALargeError) {
  SimulatedHeap heap(100, 1);
  heap.stream("site", 1000, 200, 0, 100);
  heap.stream("site", 4000, 200, 80, 100);
  const Site site = analyze_growth(heap.profile()).sites.at(0);
  EXPECT_NEAR(site.bytes_per_hour, 5000 * 200 * 3600., 2 * site.bytes_per_hour_error);
}

TEST(Growth, AnArrayThatDoublesFillsAtARateWithinTwoErrors) {
  for (int phase = 0; phase < 10; ++phase) {
    SimulatedHeap heap(100, 1);
    for (int step = 0; step < 10; ++step) {
      const double at_s = 0.2 * std::exp2(step + phase / 10.);
      heap.allocate("site", at_s, 2 * at_s * 1e6, 2 * at_s);
    }
    const Site site = analyze_growth(heap.profile()).sites.at(0);
    EXPECT_NEAR(site.bytes_per_hour, 1.5e6 * 3600, 2 * site.bytes_per_hour_error) << phase;
  }
}

// It is still growing at the end, though by a twentieth of its first rate.
TEST(Growth, SeldomBlamesACacheWithEverFewerMisses) {
  const Shape shape{"", [](auto& heap) { add_random_cache(heap, 20'000, 25); }};
  EXPECT_LE(trends_of(shape)[Trend::kGrowing], kRuns / 10);
}

TEST(Growth, DoesNotClearALeakOfAFewSamples) {
  std::map<Trend, int> counts =
      trends_of({"", [](auto& heap) { heap.stream("site", 0.8, 200, 0, 100); }});
  EXPECT_LE(counts[Trend::kLevelledOff], kRuns / 20);
  EXPECT_GE(counts[Trend::kUnclear], kRuns / 2);
}

TEST(Growth, AShortRunGetsNoVerdict) {
  const Growth growth = analyze_growth(leaky_service(1, 1).profile());
  ASSERT_FALSE(growth.sites.empty());
  for (const Site& site : growth.sites) EXPECT_EQ(site.trend, Trend::kUnclear);
  EXPECT_THAT(growth.verdict, testing::ElementsAre(HasSubstr("too short")));
}

TEST(Growth, WhatIsFreedOnlyAtExitStillGrew) {
  SimulatedHeap heap(100, 1);
  heap.exits = true;
  heap.stream("history", 100, 200, 0, 97, [&](double) { return 97 + 3 * heap.draw(); });
  heap.stream("table", 5000, 200, 0, 1, [](double) { return 100; });
  const model::Profile profile = heap.profile();
  EXPECT_EQ(model::total_weight(profile.measures[1]), 0);
  const Growth growth = analyze_growth(profile);
  EXPECT_EQ(find_site(growth, "history")->trend, Trend::kGrowing);
  EXPECT_EQ(find_site(growth, "table")->trend, Trend::kFreed);
  EXPECT_THAT(report_of(profile), HasSubstr("frees it only as the program exits"));
}

// Its pool grows downwards by `bytes_per_second`, beside a stack that does not.
void add_memory(SimulatedHeap& heap, double bytes_per_second) {
  heap.memory = [=](double at_s, wire::ProcessMemory& memory) {
    const auto pool_bytes = static_cast<uint64_t>(1e6 + bytes_per_second * at_s);
    memory.set_anonymous_bytes(pool_bytes + 8192);
    memory.set_rss_bytes(memory.anonymous_bytes() + 500'000);
    memory.set_lists_mappings(true);
    wire::AnonymousMapping& pool = *memory.add_mappings();
    pool.set_start(0x7000'0000 - pool_bytes);
    pool.set_length(pool_bytes);
    pool.set_used_bytes(pool_bytes);
    pool.set_name("/memfd:frames\x1b");
    wire::AnonymousMapping& stack = *memory.add_mappings();
    stack.set_start(0x7f00'0000);
    stack.set_length(8192);
    stack.set_used_bytes(8192);
  };
}

TEST(Growth, NamesTheMappingThatGrowsWhileTheHeapDoesNot) {
  SimulatedHeap heap(100, 1);
  add_cache(heap, 500, 1);
  heap.stream("small_leak", 5, 200, 0, 100);
  add_memory(heap, 50'000);
  const model::Profile profile = heap.profile();
  const Growth growth = analyze_growth(profile);
  const Process& process = growth.processes.at(0);
  EXPECT_NEAR(process.other_bytes_per_hour, 50'000 * 3600, 5000 * 3600);
  ASSERT_EQ(process.mappings.size(), 1);
  EXPECT_NEAR(process.mappings[0].grown_bytes, 80 * 50'000, 50'000);
  EXPECT_THAT(growth.verdict.front(), HasSubstr("its live heap does not explain"));
  EXPECT_THAT(report_of(profile), HasSubstr("-70000000 /memfd:frames\\x1b"));
}

TEST(Growth, SuspectsFragmentationOnlyIfTheAllocatorsAreaHasMostOfTheGrowth) {
  for (const auto& [share, suspect] :
       {std::pair(0.9, "fragmentation"), {0.05, "threads' stacks"}}) {
    SimulatedHeap heap(100, 1);
    add_cache(heap, 500, 1);
    heap.memory = [share = share](double at_s, wire::ProcessMemory& memory) {
      memory.set_anonymous_bytes(static_cast<uint64_t>(50'000 * at_s));
      memory.set_lists_mappings(true);
      wire::AnonymousMapping& area = *memory.add_mappings();
      area.set_name("[heap]");
      area.set_length(static_cast<uint64_t>(share * 50'000 * at_s));
      area.set_used_bytes(area.length());
    };
    EXPECT_THAT(analyze_growth(heap.profile()).verdict.front(), HasSubstr(suspect));
  }
}

TEST(Growth, ALeakExplainsItsOwnResidentMemory) {
  SimulatedHeap heap(100, 1);
  heap.stream("site", 1000, 24, 0, 100);
  add_memory(heap, 32'000);
  model::Profile profile = heap.profile();
  EXPECT_EQ(analyze_growth(profile).processes.at(0).other_bytes_per_hour, 0);
}

TEST(Growth, FollowsTheFilters) {
  SimulatedHeap heap(100, 1);
  heap.stream("early", 400, 200, 0, 40);
  heap.stream("late", 200, 200, 50, 100);
  add_memory(heap, 40'000);
  const model::Profile whole = heap.profile();
  const auto filtered = [&](const model::FilterFlags& flags) {
    model::Profile profile = whole;
    model::Filter(flags).apply(profile, "run.flame");
    model::check_valid(profile);
    return analyze_growth(profile);
  };
  EXPECT_EQ(find_site(analyze_growth(whole), "early")->trend, Trend::kLevelledOff);
  const Growth start = filtered({.time = "5,35"});
  EXPECT_EQ(find_site(start, "early")->trend, Trend::kGrowing);
  EXPECT_EQ(find_site(start, "late"), nullptr);
  EXPECT_EQ(start.times_ns.front(), 5'000'000'000);

  const Growth without = filtered({.ignore = "late"});
  EXPECT_EQ(without.sites.size(), 1);
  EXPECT_EQ(without.processes.at(0).other_bytes_per_hour, 0);
  EXPECT_THAT(filtered({.pids = {"11"}}).processes, testing::IsEmpty());
  EXPECT_EQ(filtered({.processes = {"gateway"}}).sites.size(), 2);
}

}  // namespace
}  // namespace flame::host::growth
