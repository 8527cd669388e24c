#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/wording.h"
#include "host/profiling/import/text/folded_reader.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::host::diff {

using Names = std::vector<std::string>;
using Profiles = std::vector<model::Profile>;

inline model::Profile folded(std::string_view text) {
  text::FoldedReader reader("text");
  reader.feed(text);
  return reader.finish();
}

inline model::Profile recorded(
    const std::vector<std::tuple<std::string, Names, uint64_t>>& stacks) {
  views::Sketch sketch;
  for (const auto& [comm, names, weight] : stacks) sketch.add(comm, names, weight);
  return sketch.profile();
}

// A diff of the last measure, with its inputs.
class Judged {
 public:
  Judged(model::Profile before, model::Profile after, bool absolute = false)
      : Judged(alone(std::move(before)), alone(std::move(after)), absolute) {}

  Judged(Profiles before, Profiles after, bool absolute = false, model::FilterFlags filters = {})
      : filters_(std::move(filters)) {
    diff = compare_profiles({input(kBefore, std::move(before)), input(kAfter, std::move(after))},
                            absolute);
  }
  Judged(const Judged&) = delete;

  Names stacks() const {
    Names names;
    for (const DiffRow& row : rows_by_stack(diff)) names.push_back(stack_name(diff, row));
    return names;
  }

  Names findings() const {
    Names names;
    for (const Finding& finding : diff.verdict.findings)
      names.push_back(diff.functions[finding.function].shown_name());
    return names;
  }

  Names verdict() const { return verdict_lines(diff); }

  bool all_same() const {
    return std::ranges::all_of(diff.runs, [&](const DiffRun& run) {
      return change_of(diff.shown, run.total).status == Status::kSame;
    });
  }

  bool warns(std::string_view words) const {
    return std::ranges::any_of(diff.warnings, [&](const std::string& warning) {
      return warning.find(words) != std::string::npos;
    });
  }

  Diff diff;

 private:
  static Profiles alone(model::Profile profile) {
    Profiles profiles;
    profiles.push_back(std::move(profile));
    return profiles;
  }

  DiffInput input(size_t side, Profiles runs) {
    const std::string name = side == kBefore ? "old" : "new";
    if (runs.size() == 1) {
      profiles_[side] = std::move(runs[0]);
    } else {
      for (model::Profile& run : runs) repeats_[side].push_back({name, std::move(run)});
      profiles_[side] = sum_of_repeats(repeats_[side]);
    }
    return {name, &profiles_[side], &profiles_[side].measures.back(), 0, repeats_[side], &filters_};
  }

  model::FilterFlags filters_;
  Both<model::Profile> profiles_;
  Both<std::vector<Repeat>> repeats_;
};

// With its rows by name.
class Compared : public Judged {
 public:
  using Judged::Judged;

  std::map<std::string, Change> total;
  std::map<std::string, Change> self;
  Names order = read_rows();

 private:
  Names read_rows() {
    Names names;
    for (const DiffRow& row : rows_by_function(diff)) {
      names.push_back(row.function.shown_name() + (row.function.kernel ? "_[k]" : ""));
      total[names.back()] = total_change(diff.shown, row);
      self[names.back()] = self_change(diff.shown, row);
    }
    return names;
  }
};

}  // namespace flame::host::diff
