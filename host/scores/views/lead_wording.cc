#include "host/scores/views/lead_wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "host/scores/model/leads.h"
#include "host/scores/model/work.h"
#include "host/scores/views/cell_marks.h"
#include "host/scores/views/wording.h"

namespace flame::host::scores::views {
namespace {

constexpr Area kLedAreas[] = {Area::kInteger, Area::kFloatingPoint, Area::kMemory};

// What tuned flags and another compiler made of one core's CoreMark score.
constexpr double kMostFromFlags = 1.7;

// Linpack's two orders are one name.
std::string benchmarks_in(const std::vector<const StandingRow*>& rows, size_t board, size_t rival) {
  std::vector<std::string> names;
  for (const StandingRow* row : rows) {
    const std::string title = shared_title({row->cells[board].score, row->cells[rival].score});
    add_once(names, title.substr(0, title.find(',')));
  }
  return listed(names);
}

bool compares_inlining(const Margin& margin, size_t board) {
  return std::ranges::any_of(margin.rows, [&](const StandingRow* row) {
    return differ_in_inlining(*row->cells[board].score, *row->cells[margin.rival].score);
  });
}

// Moves out the area's rows that link `board` with others, directly or through a third board.
Standings take_group_of(size_t board, Area area, Standings& standings) {
  std::vector<bool> is_member(standings.rows.front().cells.size());
  is_member[board] = true;
  const auto has_a_member = [&](const StandingRow& row) {
    for (size_t index = 0; index < is_member.size(); ++index) {
      if (is_member[index] && row.cells[index].raw.speed) return row.area == area;
    }
    return false;
  };
  for (std::ptrdiff_t before = 0; before != std::ranges::count(is_member, true);) {
    before = std::ranges::count(is_member, true);
    for (const StandingRow& row : standings.rows) {
      if (!has_a_member(row)) continue;
      for (size_t index = 0; index < is_member.size(); ++index) {
        if (row.cells[index].raw.speed) is_member[index] = true;
      }
    }
  }
  Standings group;
  std::ranges::copy_if(standings.rows, std::back_inserter(group.rows), has_a_member);
  std::erase_if(standings.rows, has_a_member);
  return group;
}

class LeadWriter {
 public:
  // The first group's text names the boards outside it, and a later one's follows that.
  LeadWriter(const Standings& group, const std::vector<BoardScores>& boards, Area area,
             bool is_first)
      : standings_(group), boards_(boards), area_(area), is_first_(is_first) {}

  AreaLead write() const {
    const std::optional<Lead> single = lead_in(standings_, {area_});
    const std::optional<Lead> threaded = lead_in(standings_, {area_, true});
    if (!single && !threaded) return {area_};
    const Lead& lead = single ? *single : *threaded;
    const bool is_threaded = !single;

    std::string start = is_threaded ? "On several threads, " : "";
    if (single && threaded) start = "On one core, ";
    if (!is_first_) start = "Among those, " + support::ascii_lower(start);
    std::vector<std::string> sentences{
        fmt::format("{}{}, by {}.", start, outcome(lead),
                    benchmarks_in(lead.margins[0].rows, lead.board, lead.margins[0].rival)),
        per_mhz(lead, is_threaded), exceptions(lead), doubts(lead)};
    if (single && threaded) sentences.push_back("On several threads, " + outcome(*threaded) + ".");
    if (is_first_) sentences.push_back(not_compared(lead));
    AreaLead result{area_, {}, {}, support::joined(sentences, " ")};
    if (lead.is_clear()) {
      result.leader = lead.board;
      result.ratio = lead.margins[0].ratio;
    }
    return result;
  }

 private:
  std::string name(size_t board) const {
    return boards_[board].name + (is_emulated(boards_[board]) ? " (emulator)" : "");
  }

  std::string outcome(const Lead& lead) const {
    if (lead.is_clear()) {
      const Margin& next = lead.margins[0];
      return fmt::format("{} leads, {} times as fast as {}{}", name(lead.board),
                         ratio_text(next.ratio), lead.margins.size() > 1 ? "the next, " : "",
                         name(next.rival));
    }
    const bool is_beaten = lead.is_beaten();
    std::vector<std::string> level{name(lead.board)};
    for (const Margin& margin : lead.margins) {
      if (is_beaten || !margin.is_beyond_spread) level.push_back(name(margin.rival));
    }
    return listed(level) +
           (is_beaten ? " are each behind another board" : " are level within the runs' spread");
  }

  std::string exceptions(const Lead& lead) const {
    const Margin& next = lead.margins[0];
    if (next.lost.empty()) return "";
    std::vector<std::string> titles;
    titles.reserve(next.lost.size());
    for (const StandingRow* row : next.lost) titles.push_back(row_title(*row));
    return fmt::format("{} is faster than {} in {}.", name(next.rival), name(lead.board),
                       listed(titles));
  }

  // Memory does not speed up with the core.
  std::string per_mhz(const Lead& raw, bool threaded) const {
    if (area_ == Area::kMemory) return "";
    const std::optional<Lead> lead = lead_in(standings_, {area_, threaded, true});
    if (!lead) return "";
    const Margin& next = lead->margins[0];
    if (lead->margins.size() < raw.margins.size()) {
      return "Per MHz, where the clock is known, " + outcome(*lead) + ".";
    }
    if (raw.is_clear() && lead->is_clear() && lead->board == raw.board &&
        next.rival == raw.margins[0].rival) {
      return fmt::format("Per MHz, it is {} times as fast.", ratio_text(next.ratio));
    }
    return "Per MHz, " + outcome(*lead) + ".";
  }

  std::string doubts(const Lead& lead) const {
    const Margin& next = lead.margins[0];
    const bool built_alike = std::ranges::all_of(next.rows, [&](const StandingRow* row) {
      return are_built_alike(*row, lead.board, next.rival, boards_);
    });
    std::string doubt;
    if (next.is_rough) {
      doubt = "This is rough, since their methods differ.";
    } else if (lead.is_clear() && !built_alike && next.ratio < kMostFromFlags) {
      doubt = "Their builds may differ, which could explain this much.";
    }
    return support::joined(
        {doubt, compares_inlining(next, lead.board) ? "Our Dhrystone forbids inlining." : ""}, " ");
  }

  std::string not_compared(const Lead& lead) const {
    std::vector<std::string> names;
    for (size_t board = 0; board < boards_.size(); ++board) {
      if (board != lead.board && std::ranges::count(lead.margins, board, &Margin::rival) == 0) {
        names.push_back(name(board));
      }
    }
    if (names.empty()) return "";
    return fmt::format("{} could not be compared with {}.", listed(names), name(lead.board));
  }

  const Standings& standings_;
  const std::vector<BoardScores>& boards_;
  Area area_;
  bool is_first_;
};

// Boards fall into groups that share no benchmark, as sbc-bench's logs and our probes do. Each
// group has a leader of its own.
AreaLead area_lead(Standings rest, const std::vector<BoardScores>& boards, Area area) {
  AreaLead result{area, {}, {}, "No two boards have a benchmark in common."};
  for (bool is_first = true;; is_first = false) {
    std::optional<Lead> lead = lead_in(rest, {area});
    if (!lead) lead = lead_in(rest, {area, true});
    if (!lead) return result;
    const Standings group = take_group_of(lead->board, area, rest);
    AreaLead written = LeadWriter(group, boards, area, is_first).write();
    if (is_first) {
      result = std::move(written);
    } else {
      result.text += " " + written.text;
    }
  }
}

}  // namespace

std::string row_title(const StandingRow& row) {
  std::vector<const Score*> scores;
  for (const StandingCell& cell : row.cells) {
    if (cell.score) scores.push_back(cell.score);
  }
  std::string title = shared_title(scores);
  if (!row.work.empty() && !title.ends_with(row.work)) title += " (" + row.work + ")";
  return row.threaded ? title + ", threaded" : title;
}

std::vector<AreaLead> area_leads(const Standings& standings,
                                 const std::vector<BoardScores>& boards) {
  std::vector<AreaLead> leads;
  if (boards.size() < 2) return leads;
  for (const Area area : kLedAreas) leads.push_back(area_lead(standings, boards, area));
  return leads;
}

std::string speed_against(const Standings& standings, size_t board, size_t baseline,
                          const std::vector<BoardScores>& boards) {
  constexpr const char* kWork[] = {"integer work", "floating point", "memory"};
  std::vector<std::string> parts;
  bool has_inlining = false;
  for (const Area area : kLedAreas) {
    const std::optional<Margin> raw = margin_over(standings, {area}, board, baseline);
    if (!raw) continue;
    has_inlining |= compares_inlining(*raw, board);
    std::string part = fmt::format("{}{} times as fast in {}", raw->is_rough ? "roughly " : "",
                                   ratio_text(raw->ratio), kWork[static_cast<size_t>(area)]);
    const auto per_mhz = margin_over(standings, {area, false, true}, board, baseline);
    if (per_mhz && area != Area::kMemory) part += " (" + ratio_text(per_mhz->ratio) + " per MHz)";
    parts.push_back(std::move(part));
  }
  if (parts.empty()) return "";
  return fmt::format("Against {}, one core is {}.{}{}", board_label(boards[baseline]),
                     listed(parts), has_inlining ? " " : "", has_inlining ? kInliningNote : "");
}

}  // namespace flame::host::scores::views
