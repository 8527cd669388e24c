#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::model {

// The code of the warning that says which filters applied and what share they kept.
inline constexpr std::string_view kFilteredCode = "filtered";
// Of the warning that one filter alone left nothing, which lists what there is.
inline constexpr std::string_view kUnmatchedCode = "filter-unmatched";

// The filters as typed. Empty means not given; each string of a vector is a comma-separated list.
struct FilterFlags {
  std::vector<std::string> pids;
  std::vector<std::string> tids;
  std::vector<std::string> comms;
  std::vector<std::string> processes;  // Names or pids.
  std::vector<std::string> threads;    // Names or tids.
  std::string cpus;
  std::string time;
  std::string focus;
  std::string ignore;
  std::string span;
  std::string slower_than;
  bool wants_other_spans = false;  // For diff: those that `slower_than` leaves out.
};

// Keeps the samples that pass every filter given.
class Filter {
 public:
  using RowTest = std::function<bool(const Measure&, size_t row)>;

  struct Condition {
    std::string text;  // "--pid 412"
    bool needs_recording = false;
    std::function<RowTest(const Profile&)> test_for;
    // What it could have matched: "the CPUs are 0-3".
    std::function<std::string(const Profile&)> choices;
    // Shortens the rows that pass only in part.
    std::function<void(Measure&)> clip = [](Measure&) {};
    std::function<void(std::vector<MissingSamples>&)> clip_gaps = [](auto&) {};
    bool keeps_whole_threads = false;
    bool is_of_time = false;  // Only such a test, or one of threads, can be put to a span.
    // Runs before any row is tested, for a condition that must split rows.
    std::function<void(Profile&)> narrow = [](Profile&) {};
  };

  // Throws UsageError.
  explicit Filter(const FilterFlags& flags);

  // Adds those warnings. Throws Error, naming `source`, if the profile lacks what a filter asks
  // about.
  void apply(Profile& profile, const std::string& source) const;

 private:
  std::vector<Condition> conditions_;
};

}  // namespace flame::host::model
