#include "host/scores/views/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/render/labels.h"
#include "host/support/units.h"

namespace flame::host::scores::views {

std::string figure_text(double number) {
  if (std::abs(number) >= 999.95 && std::abs(number) < 1e15) {
    return fmt::format("{}{}", number < 0 ? "-" : "",
                       fmt::group_digits(static_cast<uint64_t>(std::llround(std::abs(number)))));
  }
  return fmt::format("{:.4g}", number);
}

std::string per_mhz_text(double per_mhz, std::string_view probe) {
  const bool two_decimals = (probe == "dhrystone" || probe == "whetstone") && per_mhz >= 1;
  return figure_text(two_decimals ? std::round(per_mhz * 100) / 100 : per_mhz);
}

std::string ratio_text(double ratio) {
  if (ratio < 0.0995) return fmt::format("{:#.2g}", ratio);
  if (ratio < 9.995) return fmt::format("{:.2f}", ratio);
  return ratio < 99.95 ? fmt::format("{:.1f}", ratio) : figure_text(std::round(ratio));
}

std::string shared_title(const std::vector<const Score*>& scores) {
  const Score& first = *scores.front();
  const bool is_mixed = std::ranges::any_of(
      scores, [&](const Score* score) { return score->own_probe != first.own_probe; });
  if (is_mixed && first.probe == "coremark" && first.metric == "iterations_per_s") {
    return "CoreMark or list/matrix/state";
  }
  return metric_of(first).title;
}

std::string amount_text(double amount, const Score& score) {
  if (score.metric.ends_with("_bytes")) return support::size_text(amount);
  if (score.unit == "ms" && amount > 0 && amount < 1) {
    return amount < 1e-3 ? figure_text(amount * 1e6) + " ns" : figure_text(amount * 1e3) + " µs";
  }
  return support::joined({figure_text(amount), score.unit}, " ");
}

std::string normalized_text(const Score& score, const Figures& figures) {
  if (figures.bytes_per_cycle) return figure_text(*figures.bytes_per_cycle) + " bytes/cycle";
  if (figures.cycles) return figure_text(*figures.cycles) + " cycles";
  if (!figures.per_mhz) return "";
  const std::string per_mhz = per_mhz_text(*figures.per_mhz, score.probe);
  if (score.probe == "coremark" && !score.own_probe) {
    return per_mhz + " CoreMark/MHz";
  }
  const bool compound = score.unit.empty() || score.unit.find('/') != std::string::npos;
  return support::joined({per_mhz, score.unit}, " ") + (compound ? " per MHz" : "/MHz");
}

std::string arithmetic_text(const Score& score, const Figures& figures) {
  if (normalized_text(score, figures).empty()) return "";
  return fmt::format("{} {} {} MHz", amount_text(score.value, score), figures.cycles ? "x" : "/",
                     figure_text(figures.clock->mhz));
}

std::string_view clock_source_key(ClockSource source) {
  switch (source) {
    case ClockSource::kMeasured:
      return "measured";
    case ClockSource::kCpufreq:
      return "cpufreq";
    case ClockSource::kCpuinfo:
      return "cpuinfo";
    case ClockSource::kUser:
      return "user";
  }
  return "";
}

std::string clock_text(const CpuClock& clock) {
  std::string source(clock_source_key(clock.source));
  if (clock.source == ClockSource::kUser) {
    source = "given by --mhz";
  } else if (clock.source != ClockSource::kMeasured) {
    source = "claimed by " + source;
  }
  return fmt::format("{} MHz ({})", figure_text(clock.mhz), source);
}

std::vector<std::string> board_marks(const BoardScores& board) {
  std::vector<std::string> marks;
  if (is_emulated(board)) marks.emplace_back("emulator");
  if (board.quick) marks.emplace_back("quick run");
  return marks;
}

std::string board_label(const BoardScores& board) {
  const std::string marks = support::joined(board_marks(board), ", ");
  return marks.empty() ? board.name : board.name + " (" + marks + ")";
}

std::string place_text(const Score& score) {
  if (!score.cores.empty()) return score.cores;
  return score.threads == 1 ? "1 thread" : fmt::format("{} threads", score.threads);
}

std::string build_text(const Score& score) {
  return support::joined({score.compiler, score.flags}, " ");
}

std::string pairs_text(const NamedValues& pairs) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : pairs) parts.push_back(name + "=" + value);
  return support::joined(parts, "; ");
}

std::string listed(std::vector<std::string> parts) {
  std::erase(parts, "");
  if (parts.size() < 2) return support::joined(parts);
  const std::string last = std::move(parts.back());
  parts.pop_back();
  return support::joined(parts) + " and " + last;
}

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, render::markup_text(text));
}

size_t add_once(std::vector<std::string>& texts, const std::string& text) {
  const size_t index = std::ranges::find(texts, text) - texts.begin();
  if (index == texts.size()) texts.push_back(text);
  return index;
}

}  // namespace flame::host::scores::views
