#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/scores/model/changes.h"
#include "host/scores/model/counterparts.h"
#include "host/scores/model/published.h"
#include "host/scores/model/work.h"
#include "host/scores/views/lead_wording.h"
#include "host/scores/views/sections.h"
#include "host/scores/views/wording.h"
#include "host/support/units.h"

namespace flame::host::scores::views {
namespace {

// Nothing if there is nothing to say.
std::string sentence(std::string_view start, const std::string& rest) {
  return rest.empty() ? "" : fmt::format("{} {}.", start, rest);
}

// The first valid one, which is of one core of the fastest cluster where there is such a score.
const Score* find_score(const BoardScores& board, std::string_view probe, std::string_view metric) {
  const auto found = std::ranges::find_if(board.scores, [&](const Score& score) {
    return score.probe == probe && score.metric == metric && figures_of(score, board).value;
  });
  return found == board.scores.end() ? nullptr : &*found;
}

std::string bracketed_caveat(const Score& score) {
  const std::string caveat = caveat_of(score);
  return caveat.empty() ? "" : " (" + caveat + ")";
}

// `words` has {} for the figure, which its caveat follows.
std::string phrase(const Score* score, std::string_view words) {
  if (!score) return "";
  return fmt::format(fmt::runtime(words), amount_text(score->value, *score)) +
         bracketed_caveat(*score);
}

// Such scores say too little of the core to set it against others.
bool is_unfit_to_place(const BoardScores& board) {
  return is_emulated(board) || board.was_busy;
}

std::string identity(const BoardScores& board) {
  std::string parts;
  if (const auto& about = board.description) {
    parts = support::joined(
        {about->model, board::summarize_cores(*about),
         about->memory_bytes ? support::size_text(*about->memory_bytes) + " of memory" : ""});
  }
  const std::string clock =
      board.clock ? "The clock is " + clock_text(*board.clock) + "." : "The clock is unknown.";
  return parts.empty() ? clock : parts + ". " + clock;
}

std::string caution(const BoardScores& board) {
  std::vector<std::string> failed;
  for (const Score& score : board.scores) {
    if (!figures_of(score, board).value && !is_superseded(score, board)) {
      add_once(failed, score.probe);
    }
  }
  std::vector<std::string> doubts = board.doubts;
  if (!failed.empty()) doubts.push_back("there is no valid result for " + listed(failed));
  if (board.quick) doubts.emplace_back("it was a quick run, which is rough");
  if (board.description && !board.description->hypervisor.empty() && !is_emulated(board)) {
    doubts.emplace_back("it is a virtual machine, which may share its cores");
  }
  return support::joined(
      {is_emulated(board) ? "This is an emulator: no figure here is a real board's." : "",
       sentence("Read the figures with care:", support::joined(doubts, "; "))},
      " ");
}

bool is_built_at_o2(std::string_view build) {
  const size_t level = build.rfind("-O");  // The last one counts.
  return level != std::string_view::npos && build.substr(level).starts_with("-O2");
}

// Only figures built at -O2, as our probe is: tuned flags can add 70%, and so outrank better cores.
// Those for Dhrystone allow inlining, and ours does not.
std::string among_published(const BoardScores& board) {
  const Score* score = find_score(board, "coremark", "iterations_per_s");
  if (!score || score->threads != 1 || is_unfit_to_place(board)) return "";
  if (!is_built_at_o2(score->flags)) return "";
  const std::optional<double> per_mhz = figures_of(*score, board).per_mhz;
  if (!per_mhz) return "";
  const PublishedScore* below = nullptr;
  const PublishedScore* above = nullptr;
  for (const PublishedScore& known : published_scores()) {
    if (known.probe != "coremark" || !is_built_at_o2(known.build)) continue;
    const PublishedScore*& side = known.per_mhz() <= *per_mhz ? below : above;
    if (!side || std::abs(known.per_mhz() - *per_mhz) < std::abs(side->per_mhz() - *per_mhz)) {
      side = &known;
    }
  }
  const auto place = [](const char* word, const PublishedScore* known) {
    return known ? fmt::format("{} the {} ({:.1f})", word, known->core, known->per_mhz()) : "";
  };
  return fmt::format(
      "Clock for clock, one core's integer work ({:.1f} per MHz) is {}, by published figures{}.",
      *per_mhz, listed({place("above", below), place("below", above)}),
      score->own_probe ? "" : " whose compiler flags may not be this log's");
}

std::string scaling(const BoardScores& board) {
  if (is_unfit_to_place(board)) return "";
  for (const char* probe : {"coremark", "dhrystone", "primes"}) {
    for (const Score& score : board.scores) {
      if (score.probe != probe || !metric_of(score).headline) continue;
      if (const std::optional<double> times = figures_of(score, board).scaling) {
        return fmt::format("{} threads do {:.1f} times the work of one.", score.threads, *times);
      }
    }
  }
  return "";
}

std::string processor(const BoardScores& board) {
  std::vector<std::string> rates;
  for (const auto& [probe, metric] : {std::pair("dhrystone", "dmips"), {"whetstone", "mwips"}}) {
    const Score* score = find_score(board, probe, metric);
    if (!score || score->threads != 1) continue;
    const std::string per_mhz = normalized_text(*score, figures_of(*score, board));
    rates.push_back(fmt::format(
        "{} in {} work{}", per_mhz.empty() ? amount_text(score->value, *score) : per_mhz,
        score->probe == "dhrystone" ? "integer" : "floating-point", bracketed_caveat(*score)));
  }
  return support::joined(
      {among_published(board), sentence("One core gives", listed(rates)), scaling(board)}, " ");
}

std::string memory(const BoardScores& board) {
  const Score* best = find_score(board, "stream", "triad");
  for (const Score& score : board.scores) {
    if (best && score.probe == best->probe && score.metric == best->metric &&
        figures_of(score, board).value > best->value) {
      best = &score;
    }
  }
  return sentence("It", listed({phrase(best, "moves up to {}"),
                                phrase(find_score(board, "cache", "memory_ns"), "answers in {}")}));
}

std::string storage(const BoardScores& board) {
  const auto rate = [&](const char* metric, const char* words) {
    return phrase(find_score(board, "fileio", metric), words);
  };
  const std::string in_order = listed(
      {rate("seq_read_mib_per_s", "read at {}"), rate("seq_write_mib_per_s", "written at {}")});
  if (!in_order.empty()) return sentence("Whole files are", in_order);
  return sentence("Files are", listed({rate("read_mib_per_s", "read at {}"),
                                       rate("write_mib_per_s", "written at {}")}));
}

std::string network(const BoardScores& board) {
  std::string caveat;
  const auto rate = [&](const char* metric, std::string_view words) {
    const Score* score = find_score(board, "network", metric);
    if (!score) return std::string();
    caveat = caveat_of(*score);
    return fmt::format(fmt::runtime(words), amount_text(score->value, *score));
  };
  const std::string rates = listed({rate("to_host_mbit_per_s", "carries {} to the host"),
                                    rate("from_host_mbit_per_s", "brings {} from it"),
                                    rate("rtt_p50_ms", "takes {} for a round trip")});
  return sentence(caveat.empty() ? "The link" : "The link, which runs " + caveat + ",", rates);
}

std::string standing(const BoardScores& board, const std::vector<BoardScores>& boards,
                     const Standings& standings) {
  const BoardScores* baseline = baseline_of(board, boards);
  if (!baseline) return "";
  std::vector<Judgement> judged;
  const Counterparts counterparts(board, baseline);
  for (const Score& score : board.scores) {
    const auto change = counterparts.change_of(score);
    if (change && !metric_of(score).noisy) judged.push_back(change->judgement());
  }
  std::string speed =
      speed_against(standings, &board - boards.data(), baseline - boards.data(), boards);
  if (judged.empty() && speed.empty()) {
    return "It has no figure in common with " + board_label(*baseline) + ".";
  }
  const auto count = [&](Judgement judgement, const char* words) {
    const auto number = std::ranges::count(judged, judgement);
    return number == 0 ? "" : fmt::format("{} {}", number, words);
  };
  if (!speed.empty() &&
      std::ranges::count(judged, Judgement::kSpreadUnknown) == std::ssize(judged)) {
    return speed;
  }
  const std::string counts =
      sentence(fmt::format("Figures against {}:", board_label(*baseline)),
               listed({count(Judgement::kBetter, "better"), count(Judgement::kWorse, "worse"),
                       count(Judgement::kWithinSpread, "within the runs' spread"),
                       count(Judgement::kSpreadUnknown, "of unknown spread")}));
  return support::joined({speed, counts}, " ");
}

}  // namespace

ReportSection verdict_section(const BoardScores& board, const std::vector<BoardScores>& boards,
                              const Standings& standings) {
  ReportSection section{"Verdict on " + board_label(board),
                        {{"Board", identity(board)},
                         {"Caution", caution(board)},
                         {"Compared", standing(board, boards, standings)},
                         {"Processor", processor(board)},
                         {"Memory", memory(board)},
                         {"Storage", storage(board)},
                         {"Network", network(board)}}};
  std::erase_if(section.facts, [](const auto& fact) { return fact.second.empty(); });
  return section;
}

}  // namespace flame::host::scores::views
