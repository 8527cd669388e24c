#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"

namespace flame::host::scores::logs {
namespace {

// Of the column Usage, in percent of a CPU.
constexpr double kMostOfOneCpu = 105;
constexpr double kLeastOfAnIdleCpu = 90;

enum class Stage : uint8_t { kOther, kTitle, kThreads, kAverages, kTotal };

Text row_of(std::string_view label, const Line& line) {
  const Text rest = line.starts(label);
  return rest && starts_with_digit(*rest) ? rest : Text();
}

Stage stage_of(const Line& line) {
  if (line.starts("7-zip") && line.after("igor pavlov")) return Stage::kTitle;
  if (line.after("# benchmark threads:")) return Stage::kThreads;
  if (row_of("avr:", line)) return Stage::kAverages;
  return row_of("tot:", line) ? Stage::kTotal : Stage::kOther;
}

// `7z b`, from version 9 on.
class SevenZipRun {
 public:
  // "Tot:" alone could be any program's.
  static bool recognizes(const Line& line) {
    const Stage stage = stage_of(line);
    if (stage != Stage::kAverages) return stage == Stage::kTitle || stage == Stage::kThreads;
    return base::split(line.text(), " |").size() > 6;
  }
  bool ends_before(const Line& line) const { return stage_of(line) <= stage_; }

  void read(const Line& line) {
    if (stage_ == Stage::kTotal) return;
    const Stage stage = stage_of(line);
    stage_ = std::max(stage_, stage);
    if (stage == Stage::kTitle) read_title(line);
    if (stage == Stage::kThreads) {
      threads_ = line.threads(line.after("# benchmark threads:").value_or(""));
    }
    is_other_test_ |= line.starts("method speed").has_value();
    if (line.after("rating e/u effec")) columns_after_rating_ = 2;
    if (is_other_test_) return;
    if (stage == Stage::kAverages) read_averages(line);
    if (stage == Stage::kTotal) read_total(line);
  }

  void report(const Line& first, Findings& findings) {
    if (stage_ == Stage::kTitle) return findings.warn(first, "7-Zip starts, but runs no benchmark");
    if (is_other_test_) {
      return findings.warn(first, "left out a 7-Zip run with -mm=*, whose total is of other work");
    }
    const bool had_one_cpu = mips_ && usage_ <= kMostOfOneCpu;
    if (!threads_ && !had_one_cpu) {
      return findings.warn(first, "left out a 7-Zip run without its line \"# Benchmark threads\"");
    }
    // It starts a thread for each of the board's CPUs, even where it is pinned to one.
    score_.threads = had_one_cpu ? 1 : *threads_;
    if (had_one_cpu && threads_ > 1U) {
      score_.notes.push_back(fmt::format("Its {} threads had one CPU between them.", *threads_));
    }
    if (mips_ && usage_ < kLeastOfAnIdleCpu) {
      findings.warn(first, fmt::format("7-Zip got only {}% of a CPU, so its rating is low; run it "
                                       "again on an idle board",
                                       usage_));
    }
    findings.add(first, score_, "mips", "MIPS", mips_);
    if (!mips_ || !compress_mips_) return;
    findings.add(first, score_, "compress_mips", "MIPS", compress_mips_);
    findings.add(first, score_, "decompress_mips", "MIPS", decompress_mips_);
  }

 private:
  // "7-Zip (a) [64] 16.02 : Copyright"
  void read_title(const Line& line) {
    const Words words = base::split(line.starts("7-zip").value_or(""), " :");
    const auto version = std::ranges::find_if(words, starts_with_digit);
    if (version != words.end()) score_.program = fmt::format("7-Zip {}", *version);
  }

  // Each half has Usage, R/U and Rating, and from version 21 on Speed before them.
  void read_averages(const Line& line) {
    std::string numbers(row_of("avr:", line).value_or(""));
    std::ranges::replace(numbers, '|', ' ');
    const size_t least = 3 + columns_after_rating_;
    const size_t half = base::split(numbers, " ").size() > 2 * least ? least + 1 : least;
    const Words row = line.columns(numbers, 2 * half);
    if (row.empty()) return;
    compress_mips_ = line.value(row[half - 1 - columns_after_rating_], Notation::kWhole);
    decompress_mips_ = line.value(row[2 * half - 1 - columns_after_rating_], Notation::kWhole);
  }

  void read_total(const Line& line) {
    const Words row = line.columns(row_of("tot:", line).value_or(""), 3 + columns_after_rating_);
    if (row.empty()) return;
    usage_ = line.value(row[0], Notation::kWhole);
    const double rating = line.value(row[2], Notation::kWhole);
    // R/U is the rating of one CPU, so it shows whether the text's last number has lost a digit.
    const double expected = line.value(row[1], Notation::kWhole) * usage_ / 100;
    if (!line.unterminated() || rating > expected / 3) mips_ = rating;
  }

  Score score_{.probe = "7zip", .program = "7-Zip"};
  Stage stage_ = Stage::kOther;
  std::optional<uint32_t> threads_;
  std::optional<double> mips_, compress_mips_, decompress_mips_;
  double usage_ = 0;
  size_t columns_after_rating_ = 0;
  bool is_other_test_ = false;
};

}  // namespace

void read_seven_zip(const Lines& lines, Findings& findings) {
  read_runs<SevenZipRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
