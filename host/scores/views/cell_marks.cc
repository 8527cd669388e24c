#include "host/scores/views/cell_marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "common/base/strings.h"
#include "host/render/labels.h"
#include "host/scores/model/work.h"
#include "host/scores/views/wording.h"
#include "host/support/widths.h"

namespace flame::host::scores::views {
namespace {

constexpr size_t kMostFlagsNamed = 3;

using Flags = std::vector<std::string_view>;

// Code for two architectures cannot share its -m flags, so those are then no difference.
bool have_the_same_build(const Score& a, const BoardScores& a_board, const Score& b,
                         const BoardScores& b_board) {
  const bool across_archs = a_board.description && b_board.description &&
                            a_board.description->arch != b_board.description->arch;
  const auto flags_of = [&](const Score& score) {
    Flags flags = base::split(score.flags, " ");
    if (across_archs) std::erase_if(flags, [](auto flag) { return flag.starts_with("-m"); });
    return flags;
  };
  return a.compiler == b.compiler && flags_of(a) == flags_of(b);
}

std::string_view optimization_level(const Score& score) {
  std::string_view level;
  for (const std::string_view flag : base::split(score.flags, " ")) {
    if (flag.starts_with("-O")) level = flag;  // The last one counts.
  }
  return level;
}

class CellMarks {
 public:
  CellMarks(const StandingRow& row, size_t board, const std::vector<BoardScores>& boards)
      : cell_(row.cells[board]), score_(*cell_.score), board_(boards[board]) {
    for (size_t index = 0; index < boards.size(); ++index) {
      if (index == board || !row.cells[index].figures.value) continue;
      others_.push_back({row.cells[index].score, &boards[index]});
    }
  }

  std::vector<std::string> all() const {
    std::vector<std::string> marks{score_.own_probe ? our_method() : their_method(),
                                   build(),
                                   settings(),
                                   caveat(),
                                   choice(),
                                   best_build(),
                                   other_method()};
    std::erase(marks, "");
    return marks;
  }

 private:
  struct Other {
    const Score* score;
    const BoardScores* board;
  };

  template <typename Predicate>
  const Score* other_where(Predicate wanted) const {
    const auto found =
        std::ranges::find_if(others_, [&](const Other& other) { return wanted(*other.score); });
    return found == others_.end() ? nullptr : found->score;
  }

  std::string our_method() const {
    if (metric_of(score_).approximate) {
      return "Our indices are approximate: they come from nbench's kinds of work, in other code.";
    }
    if (!other_where([](const Score& other) { return !other.own_probe; })) return "";
    if (score_.probe == "coremark") {
      return "Our list/matrix/state probe does CoreMark's work, but its result is not a CoreMark "
             "score.";
    }
    if (other_where([&](const Score& other) { return differ_in_inlining(score_, other); })) {
      return std::string(kInliningNote);
    }
    return "Our independent implementation of the same work, not the reference program.";
  }

  std::string their_method() const {
    if (is_users_build(score_, board_)) return "Your own build, which flamehost ran and clocked.";
    const auto is_another = [&](const Score& other) {
      return !other.own_probe && !other.program.empty() && other.program != score_.program;
    };
    if (score_.program.empty() || !other_where(is_another)) return "";
    return "Measured by " + score_.program + ".";
  }

  // Beside a log, it is the log's note that names our flags.
  std::string build() const {
    const bool differs = std::ranges::any_of(others_, [&](const Other& other) {
      if (score_.own_probe && !other.score->own_probe) return false;
      return !have_the_same_build(score_, board_, *other.score, *other.board);
    });
    if (!differs) return "";
    const Score* ours = score_.own_probe
                            ? nullptr
                            : other_where([](const Score& other) { return other.own_probe; });
    const std::string_view level = ours ? optimization_level(*ours) : "";
    const std::string beside = level.empty() ? "" : fmt::format("; our probes use {}", level);
    if (score_.flags.empty())
      return "Built with flags that its output does not give" + beside + ".";
    return fmt::format("Built with {}{}.", short_build(), beside);
  }

  // The level, then the first flags that set it apart. The board's own section has them all.
  std::string short_build() const {
    Flags flags = base::split(score_.flags, " ");
    std::erase_if(flags, [](auto flag) { return flag.starts_with("-O"); });
    const auto shared =
        std::stable_partition(flags.begin(), flags.end(), [&](std::string_view flag) {
          return other_where([&](const Score& other) {
                   return !other.flags.empty() && other.flags.find(flag) == std::string::npos;
                 }) != nullptr;
        });
    const size_t named = flags.size() <= kMostFlagsNamed
                             ? flags.size()
                             : std::min<size_t>(kMostFlagsNamed, shared - flags.begin());
    std::vector<std::string> words{score_.compiler, std::string(optimization_level(score_))};
    for (size_t i = 0; i < named; ++i) words.emplace_back(flags[i]);
    std::string start = render::cut_text(support::joined(words, " "), support::kMaxPaddedColumns);
    const size_t more = flags.size() - named;
    if (more == 0) return start;
    return fmt::format("{}{}{} more flag{}", start, start.empty() ? "" : " and ", more,
                       more == 1 ? "" : "s");
  }

  std::string settings() const {
    const auto is_rolled = [](const Score& score) {
      return parameter_of(score, "loops") == "rolled";
    };
    if (is_rolled(score_) && other_where(std::not_fn(is_rolled))) {
      return "Linpack with rolled loops, beside unrolled ones.";
    }
    if (!other_where([&](const Score& other) { return !did_the_same_work(score_, other); })) {
      return "";
    }
    const std::string work = work_of(score_);
    return work.empty() ? "" : "Run with " + work + ".";
  }

  std::string caveat() const {
    if (cell_.caveat.empty() || metric_of(score_).approximate) return "";
    if (score_.probe == "whetstone" && !score_.own_probe) {
      return "Whetstone may have lost modules to the optimizer, which can more than double its "
             "score.";
    }
    const bool is_out = measures_something_else(score_) && !others_.empty();
    return "Caution: " + cell_.caveat + (is_out ? ", so it is not compared." : ".");
  }

  std::string choice() const {
    if (cell_.candidates < 2) return "";
    if (cell_.of_several_clusters && !score_.cores.empty()) {
      return "On " + score_.cores + ", where this board did best.";
    }
    return cell_.of_several_builds ? "" : fmt::format("The best of {} runs.", cell_.candidates);
  }

  std::string best_build() const {
    if (!cell_.of_several_builds) return "";
    return fmt::format("Of your builds, {} did best.", parameter_of(score_, "command"));
  }

  std::string other_method() const {
    const Score* other = cell_.other_method;
    if (!other) return "";
    return fmt::format("{} gave {} on {}.", other->own_probe ? "Our probe" : "Your own build",
                       amount_text(other->value, *other), board_.name);
  }

  const StandingCell& cell_;
  const Score& score_;
  const BoardScores& board_;
  std::vector<Other> others_;  // The rest of the row's valid scores.
};

}  // namespace

std::vector<std::string> marks_of(const StandingRow& row, size_t board,
                                  const std::vector<BoardScores>& boards) {
  if (!row.cells[board].figures.value) return {};
  return CellMarks(row, board, boards).all();
}

bool are_built_alike(const StandingRow& row, size_t board, size_t other,
                     const std::vector<BoardScores>& boards) {
  const Score& a = *row.cells[board].score;
  const Score& b = *row.cells[other].score;
  return a.own_probe == b.own_probe && a.program == b.program && !a.flags.empty() &&
         have_the_same_build(a, boards[board], b, boards[other]);
}

}  // namespace flame::host::scores::views
