// The page of a diff is the page of one profile, with the data that host/viewer/model/diff.ts
// reads.

#include <bit>
#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "host/profiling/diff/joined_profile.h"
#include "host/profiling/diff/wording.h"
#include "host/profiling/diff/writers.h"
#include "host/profiling/page/flame_html.h"
#include "host/profiling/page/page_columns.h"
#include "host/profiling/page/page_data.h"
#include "host/support/text.h"

namespace flame::host::diff {
namespace {

using PageJson = nlohmann::json;

// The page numbers functions in its own way.
class PageIds {
 public:
  PageIds(const Diff& diff, const JoinedProfile& joined) : of_diff_(diff.functions.size()) {
    const views::FunctionTable table(joined.profile);
    in_diff_.resize(table.functions.size());
    const auto pair = [&](const auto& page_ids, const auto& diff_ids) {
      for (size_t i = 0; i < page_ids.size(); ++i) {
        in_diff_[page_ids[i]] = diff_ids[i];
        of_diff_[diff_ids[i]] = page_ids[i];
      }
    };
    pair(table.of_frame, joined.function_of_frame);
    pair(table.of_thread, joined.function_of_thread);
    // Like threads share a box, for which the limits of any one of them stand.
    for (size_t i = 0; i < table.process_and_threads.size(); ++i)
      in_diff_[table.process_and_threads[i].second] = joined.function_of_thread[i];
  }

  views::FunctionId of(views::FunctionId in_diff) const { return of_diff_[in_diff]; }
  // By the page's ids. A process has the whole's, 0.
  const std::vector<views::FunctionId>& in_diff() const { return in_diff_; }

 private:
  std::vector<views::FunctionId> of_diff_;
  std::vector<views::FunctionId> in_diff_;
};

std::vector<std::string> printable_lines(std::vector<std::string> lines) {
  for (std::string& line : lines) line = support::printable(line);
  return lines;
}

PageJson page_side_json(const Diff& diff, const JoinedProfile& joined, size_t side) {
  const Scale& scale = diff.shown.sides[side];
  return {{"name", side_name(side)},
          {"line", support::printable(side_line(diff, side))},
          {"unit", page::unit_json(diff.inputs[side].measure->unit)},
          {"firstRow", side == kBefore ? 0 : joined.rows_before},
          {"endRow", side == kBefore ? joined.rows_before : joined.profile.measures[0].size()},
          {"whole", scale.whole},
          {"valuePerWeight", scale.value_per_weight},
          {"sampleWeight", scale.sample_weight}};
}

PageJson page_noise_json(const Scales& scales, const PageIds& ids, Noise FunctionNoise::*cost) {
  const auto floats = [&](double Noise::*field) {
    return page::column(ids.in_diff(), [&](views::FunctionId id) {
      return std::bit_cast<uint32_t>(static_cast<float>(scales.noise[id].*cost.*field));
    });
  };
  return {{"grain", floats(&Noise::grain)},
          {"limit", floats(&Noise::limit)},
          {"partGrewLimit", floats(&Noise::part_grew_limit)},
          {"partShrankLimit", floats(&Noise::part_shrank_limit)}};
}

PageJson named_in_verdict(const Diff& diff, const PageIds& ids) {
  PageJson named = PageJson::array();
  for (const Finding& finding : diff.verdict.findings) {
    for (const views::FunctionId id : {finding.function, finding.caller, finding.leaf}) {
      if (id == 0) continue;
      named.push_back(
          {{"func", ids.of(id)}, {"text", support::printable(short_name(diff.functions[id]))}});
    }
  }
  return named;
}

// A line's number means the same on both sides only if its file went into the same builds.
std::vector<std::string> unchanged_files(const Diff& diff) {
  std::map<std::string_view, Both<std::set<std::string_view>>> builds;
  for (const size_t side : {kBefore, kAfter}) {
    const model::Profile& profile = *diff.inputs[side].profile;
    for (const model::Frame& frame : profile.frames) {
      if (frame.file == model::kEmptyString || frame.module == model::kNoModule) continue;
      builds[profile.strings[frame.file]][side].insert(profile.modules[frame.module].build_id);
    }
  }
  std::vector<std::string> files;
  for (const auto& [file, ids] : builds) {
    const bool is_known = diff.shown.is_per_span || !ids[kBefore].contains("");
    if (is_known && ids[kBefore] == ids[kAfter]) files.push_back(support::printable(file));
  }
  return files;
}

std::string diff_page_data(const Diff& diff, const JoinedProfile& joined,
                           std::string_view source_before) {
  const Scales& scales = diff.shown;
  const std::optional<TotalCost>& total = diff.verdict.total;
  const PageIds ids(diff, joined);
  // The page shows only the first until they are unfolded.
  views::BriefCaveats caveats = brief_diff_caveats(diff);
  caveats.shown.insert(caveats.shown.end(), caveats.others.begin(), caveats.others.end());
  PageJson data{
      {"sides", {page_side_json(diff, joined, kBefore), page_side_json(diff, joined, kAfter)}},
      {"figures",
       {{"unit", scales.absolute ? support::printable(scales.unit.name()) : ""},
        {"decimals", decimals_of(scales)}}},
      {"explanation", support::printable(figures_line(scales))},
      {"verdict", printable_lines(verdict_lines(diff))},
      {"named", named_in_verdict(diff, ids)},
      {"hasChanged", !diff.verdict.findings.empty() || (total && total->within_noise == false)},
      {"caveats", printable_lines(std::move(caveats.shown))},
      {"emptyText", is_empty(diff) ? kBothEmpty : ""},
      {"sourceBefore", source_before},
      {"unchangedFiles",
       source_before.empty() ? std::vector<std::string>{} : unchanged_files(diff)},
      {"order",
       page::column(rows_by_function(diff), [&](const DiffRow& row) { return ids.of(row.id); })}};
  if (!scales.noise.empty()) {
    data["noise"] = {{"total", page_noise_json(scales, ids, &FunctionNoise::total)},
                     {"self", page_noise_json(scales, ids, &FunctionNoise::self)}};
  }
  return boost::replace_all_copy(data.dump(), "<", "\\u003c");
}

}  // namespace

void write_diff_html(std::ostream& out, const Diff& diff, const DiffPage& options) {
  const JoinedProfile joined = join_sides(diff);
  const std::string data = diff_page_data(diff, joined, options.source_json[kBefore]);
  page::write_flame_html(
      out, joined.profile, joined.profile.measures[0],
      {.title = options.title, .source_json = options.source_json[kAfter], .diff_json = data});
}

}  // namespace flame::host::diff
