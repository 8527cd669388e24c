// Checks the instruction analysis against the CFI of whole libraries.
#include <fmt/core.h>

#include <cstdlib>
#include <exception>
#include <string>

#include "bench/unwinding/agreement.h"

namespace flame::host::unwind {
namespace {

std::string describe(const Rule& rule) {
  if (rule.kind == Rule::Kind::kNone) return "nothing";
  std::string text = fmt::format("cfa=r{}{:+}", rule.cfa_register, rule.cfa_offset);
  for (const SavedRegister& saved : rule.saved) {
    if (saved.place == SavedRegister::Place::kStack)
      text += fmt::format(" r{}@{}", saved.reg, saved.operand);
  }
  return text;
}

void list(std::string_view label, const std::vector<Disagreement>& cases) {
  for (const Disagreement& one : cases) {
    fmt::print("  {} {:x}: CFI {}; analysis {}\n", label, one.address, describe(one.stated),
               describe(one.analyzed));
  }
}

void print(std::string_view label, const Tally& tally, bool with_cases) {
  if (tally.total() == 0) return fmt::print("{}: none has CFI\n", label);
  fmt::print(
      "{}: {} checked, {:.2f}% agree, {:.2f}% other form, {:.2f}% no answer, {:.3f}% wrong\n",
      label, tally.total(), tally.percent(tally.agree), tally.percent(tally.other_form),
      tally.percent(tally.no_answer.size()), tally.percent(tally.wrong.size()));
  if (!with_cases) return;
  list("wrong", tally.wrong);
  list("unanswered", tally.no_answer);
}

}  // namespace
}  // namespace flame::host::unwind

int main(int argc, char** argv) try {
  const bool with_cases = argc > 1 && std::string_view(argv[1]) == "--list";
  const int first = with_cases ? 2 : 1;
  const size_t stride = argc > first + 1 ? std::strtoul(argv[first], nullptr, 10) : 0;
  if (stride == 0) {
    fmt::print(stderr, "usage: unwind_agreement [--list] STRIDE LIBRARY...\n");
    return 2;
  }
  for (int i = first + 1; i < argc; ++i) {
    const flame::host::unwind::Agreement agreement =
        flame::host::unwind::measure_agreement(argv[i], stride);
    fmt::print("{}\n", argv[i]);
    flame::host::unwind::print(" instructions", agreement.program_counters, with_cases);
    flame::host::unwind::print(" return addresses", agreement.return_addresses, with_cases);
    fmt::print(" instructions without CFI: {} checked, {} with no answer\n", agreement.without_cfi,
               agreement.without_any_rule.size());
    if (with_cases) flame::host::unwind::list("unknown", agreement.without_any_rule);
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "unwind_agreement: {}\n", error.what());
  return 1;
}
