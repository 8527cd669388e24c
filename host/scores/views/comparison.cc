#include <fmt/format.h>

#include <algorithm>

#include "host/scores/model/published.h"
#include "host/scores/model/work.h"
#include "host/scores/views/sections.h"
#include "host/scores/views/wording.h"

namespace flame::host::scores::views {
namespace {

// A valid score, with the board that it belongs to.
struct Entry {
  const BoardScores* board;
  const Score* score;
  Figures figures;
};

template <typename Predicate>
std::vector<Entry> entries_where(const std::vector<BoardScores>& boards, Predicate wanted) {
  std::vector<Entry> entries;
  for (const BoardScores& board : boards) {
    for (const Score& score : board.scores) {
      Entry entry{&board, &score, figures_of(score, board)};
      if (entry.figures.value && wanted(entry)) entries.push_back(std::move(entry));
    }
  }
  return entries;
}

ScoreBar bar_of(const Entry& entry, double value) {
  return {value, entry.score->own_probe ? ScoreOrigin::kOwnProbe : ScoreOrigin::kLog,
          is_emulated(*entry.board)};
}

std::string source_of(const Entry& entry) {
  const Score& score = *entry.score;
  if (!score.own_probe) return is_users_build(score, *entry.board) ? "your build" : "log";
  return score.probe == "dhrystone" ? "our probe, no inlining" : "our probe";
}

bool is_rankable(const Entry& entry) {
  return entry.figures.per_mhz && entry.score->threads == 1 && metric_of(*entry.score).headline;
}

// Names each distinct way that the figures were built by a letter, since flags can be very long.
class BuildLetters {
 public:
  std::string letter_for(const std::string& build) {
    if (build.empty()) {
      has_unknown_ = true;
      return "?";
    }
    return letter(add_once(builds_, build));
  }

  std::string note() const {
    std::vector<std::string> parts;
    for (size_t i = 0; i < builds_.size(); ++i) parts.push_back(letter(i) + ": " + builds_[i]);
    if (has_unknown_) parts.emplace_back("?: not stated");
    const char* lead = "Same build.";
    if (builds_.size() > 1) {
      lead = "Compilers or flags differ, which alone can move a score by more than half.";
    } else if (has_unknown_) {
      lead = "Compilers or flags may differ.";
    }
    return fmt::format("{} {}", lead, support::joined(parts, "; "));
  }

 private:
  static std::string letter(size_t index) {
    return index < 26 ? std::string(1, static_cast<char>('A' + index)) : std::to_string(index + 1);
  }

  std::vector<std::string> builds_;
  bool has_unknown_ = false;
};

void add_published(std::string_view probe, BuildLetters& builds, ReportTable& table,
                   std::vector<ReportNote>& sources) {
  std::vector best_first(published_scores().begin(), published_scores().end());
  std::ranges::stable_sort(best_first, std::greater{}, &PublishedScore::per_mhz);
  for (const PublishedScore& known : best_first) {
    if (known.probe != probe) continue;
    const std::string mark = fmt::format("[{}]", sources.size() + 1);
    const double per_mhz = known.per_mhz();
    table.rows.push_back({{"", std::string(known.core), per_mhz_text(per_mhz, probe),
                           fmt::format("{} {} / {} MHz", figure_text(known.value), known.unit,
                                       figure_text(known.mhz)),
                           "published " + mark, builds.letter_for(std::string(known.build))},
                          ScoreBar{per_mhz, ScoreOrigin::kPublished}});
    sources.push_back(
        {fmt::format("{} {}", mark, known.note), fmt::format("{}{}", known.site, known.path)});
  }
}

// Best first. An emulator's figures say nothing of a core, so they come last, without a place.
void rank(ReportTable& table) {
  std::ranges::stable_sort(table.rows, {}, [](const ReportRow& row) {
    return std::pair(row.bar->emulated, -row.bar->value);
  });
  for (size_t i = 0; i < table.rows.size(); ++i) {
    table.rows[i].cells[0] = table.rows[i].bar->emulated ? "-" : std::to_string(i + 1);
  }
}

ReportSection ranking_section(const std::vector<Entry>& entries) {
  const Score& first = *entries[0].score;
  ReportTable table{{{"#", true}, {"Core"}, {"Per MHz", true}, {"From"}, {"Source"}, {"Build"}}};
  BuildLetters builds;
  std::vector<std::string> titles;
  for (const Entry& entry : entries) {
    const Score& score = *entry.score;
    add_once(titles, metric_of(score).title);
    table.rows.push_back(
        {{"", support::joined({board_label(*entry.board), score.cores}, ": "),
          per_mhz_text(*entry.figures.per_mhz, score.probe), arithmetic_text(score, entry.figures),
          support::joined({source_of(entry), caveat_of(score)}),
          builds.letter_for(build_text(score))},
         bar_of(entry, *entry.figures.per_mhz)});
  }
  std::vector<ReportNote> sources;
  add_published(first.probe, builds, table, sources);
  if (table.rows.size() < 2) return {};
  rank(table);

  ReportSection section;
  const auto any = [&](auto test) { return std::ranges::any_of(entries, test); };
  if (any([](const Entry& entry) { return is_emulated(*entry.board); })) {
    section.notes.push_back(
        {"Emulators are not ranked: their figures measure the emulator and its host, not a core."});
  }
  if (first.probe == "coremark" && any([](const Entry& entry) { return entry.score->own_probe; })) {
    titles = {"List/matrix/state beside CoreMark"};
    section.notes.push_back(
        {"Our probe is an independent implementation of the same work, and its result is not a "
         "CoreMark score. Logs and published figures come from EEMBC's program."});
  }
  if (first.probe == "dhrystone" &&
      any([](const Entry& entry) { return entry.score->own_probe; })) {
    section.notes.push_back({std::string(kInliningNote)});
  }
  section.title = titles[0] + ", per MHz on one core";
  if (const std::string work = work_of(first);
      !work.empty() && work != "order " + std::string(parameter_of(first, "order"))) {
    section.title += " (" + work + ")";
  }
  if (any([](const Entry& entry) { return metric_of(*entry.score).approximate; })) {
    section.notes.push_back(
        {"Our probe's indices are approximate: its kernels do the same amount "
         "of work as nbench's, but not by the same instructions."});
  }
  section.is_detail =
      sources.empty() && !any([](const Entry& entry) { return !entry.score->own_probe; });
  section.notes.push_back({builds.note()});
  section.notes.insert(section.notes.end(), sources.begin(), sources.end());
  section.tables.push_back(std::move(table));
  return section;
}

}  // namespace

std::vector<ReportSection> ranking_sections(const std::vector<BoardScores>& boards) {
  std::vector<std::string> metrics;
  std::vector<std::vector<Entry>> groups;
  for (Entry& entry : entries_where(boards, is_rankable)) {
    const size_t index =
        add_once(metrics, fmt::format("{}/{}/{}", entry.score->probe, metric_key(*entry.score),
                                      work_of(*entry.score)));
    groups.resize(metrics.size());
    groups[index].push_back(std::move(entry));
  }
  std::vector<ReportSection> sections;
  for (const std::vector<Entry>& group : groups) {
    ReportSection section = ranking_section(group);
    if (!section.empty()) sections.push_back(std::move(section));
  }
  return sections;
}

ReportSection bandwidth_section(const std::vector<BoardScores>& boards) {
  ReportTable table{{{"Kernel"}, {"On"}, {"Bandwidth", true}, {"By the clock", true}}};
  const auto is_shown = [&](const Entry& entry) {
    return entry.score->probe == "stream" && entry.score->unit == "MB/s" &&
           (boards.size() == 1 || metric_of(*entry.score).headline);
  };
  for (const Entry& entry : entries_where(boards, is_shown)) {
    const Score& score = *entry.score;
    table.rows.push_back({{score.metric, board_label(*entry.board) + ": " + place_text(score),
                           amount_text(score.value, score), normalized_text(score, entry.figures)},
                          bar_of(entry, score.value)});
  }
  if (table.rows.empty()) return {};
  table.drop_empty_columns();
  return {"Memory bandwidth", {}, {table}};
}

}  // namespace flame::host::scores::views
