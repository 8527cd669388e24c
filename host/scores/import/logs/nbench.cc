#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"

namespace flame::host::scores::logs {
namespace {

struct Kernel {
  std::string_view label, metric;
};
constexpr std::array<Kernel, 10> kKernels = {{{"numeric sort:", "numeric_sort"},
                                              {"string sort:", "string_sort"},
                                              {"bitfield:", "bitfield"},
                                              {"fp emulation:", "fp_emulation"},
                                              {"fourier:", "fourier"},
                                              {"assignment:", "assignment"},
                                              {"idea:", "idea"},
                                              {"huffman:", "huffman"},
                                              {"neural net:", "neural_net"},
                                              {"lu decomposition:", "lu_decomposition"}}};

enum class Stage : uint8_t { kOther, kTitle, kHeading, kRows, kOriginal, kLinux, kMemoryIndex };

Stage stage_of(const Line& line) {
  if (line.after("native mode benchmark ver")) return Stage::kTitle;
  if (line.after("test : iterations/sec")) return Stage::kHeading;
  if (line.starts(kKernels[0].label)) return Stage::kRows;
  if (line.after("original bytemark results")) return Stage::kOriginal;
  if (line.after("linux data below")) return Stage::kLinux;
  return line.after("memory index:") ? Stage::kMemoryIndex : Stage::kOther;
}

// INTEGER INDEX and FLOATING-POINT INDEX are each printed twice, against two baselines.
struct Indices {
  std::optional<double> memory, integer, floating;
};

class NbenchRun {
 public:
  static bool recognizes(const Line& line) { return stage_of(line) != Stage::kOther; }
  bool ends_before(const Line& line) const { return stage_of(line) <= stage_; }

  void read(const Line& line) {
    stage_ = std::max(stage_, stage_of(line));
    if (linux_.floating) return;
    if (stage_ < Stage::kOriginal) read_kernel(line);
    if (const Text rest = line.starts("c compiler:")) score_.compiler = *rest;
    if (const Text rest = line.starts("libc:")) set_value(score_.parameters, "libc", *rest);
    Indices& indices = stage_ >= Stage::kLinux ? linux_ : original_;
    if (const Text rest = line.after("memory index:")) indices.memory = index(line, *rest);
    if (const Text rest = line.after("integer index:")) indices.integer = index(line, *rest);
    if (const Text rest = line.after("floating-point index:"))
      indices.floating = index(line, *rest);
  }

  void report(const Line& first, Findings& findings) {
    Score overall = score_;
    if (std::ranges::any_of(rates_, &Rate::uncertain)) {
      overall.notes.emplace_back("nbench found some kernels' results too variable to be certain.");
    }
    Score original = overall;
    set_value(overall.parameters, "baseline", "AMD K6/233");
    findings.add(first, overall, "memory_index", "index", linux_.memory);
    findings.add(first, overall, "integer_index", "index", linux_.integer);
    findings.add(first, overall, "float_index", "index", linux_.floating);
    set_value(original.parameters, "baseline", "Pentium 90");
    if (original_.integer) {
      findings.add(first, original, "original_integer_index", "index", original_.integer);
      findings.add(first, original, "original_float_index", "index", original_.floating);
    }
    for (size_t i = 0; i < kKernels.size(); ++i) {
      if (!rates_[i].per_s) continue;
      Score kernel = score_;
      if (rates_[i].uncertain)
        kernel.notes.emplace_back("nbench found this too variable to be certain.");
      findings.add(first, kernel, kKernels[i].metric, "iterations/s", rates_[i].per_s);
    }
  }

 private:
  struct Rate {
    std::optional<double> per_s;
    bool uncertain = false;
  };

  static std::optional<double> index(const Line& line, std::string_view text) {
    const double value = line.value(text);
    if (line.unterminated() && text.find('.') == std::string_view::npos) return {};
    return value;
  }

  // Warnings come between a kernel's name and its figures.
  void read_kernel(const Line& line) {
    Text figures = line.starts(":");
    for (size_t i = 0; i < kKernels.size(); ++i) {
      if (const Text rest = line.starts(kKernels[i].label)) {
        awaited_ = i;
        figures = rest;
      }
    }
    if (!awaited_) return;
    Rate& rate = rates_[*awaited_];
    if (line.after("error")) return invalidate(score_, "nbench reports: " + line.text());
    rate.uncertain |= line.after("warning:").has_value();
    if (const Words columns = base::split(figures.value_or(""), ":"); columns.size() == 3) {
      rate.per_s = line.value(columns[0], Notation::kScientific);
      awaited_.reset();
    }
  }

  Score score_{.probe = "nbench", .program = "nbench (BYTEmark 2)"};
  Stage stage_ = Stage::kOther;
  std::array<Rate, kKernels.size()> rates_;
  std::optional<size_t> awaited_;
  Indices original_, linux_;
};

}  // namespace

void read_nbench(const Lines& lines, Findings& findings) {
  read_runs<NbenchRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
