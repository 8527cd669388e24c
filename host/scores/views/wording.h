#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/scores/model/metrics.h"
#include "host/support/text.h"

namespace flame::host::scores::views {

// Stands wherever our Dhrystone is compared with the reference program's.
inline constexpr std::string_view kInliningNote =
    "Our Dhrystone forbids inlining, and runs 1.15 times the reference's instructions at -O2 on "
    "riscv64.";

// Four significant digits, or all the whole ones: "7,020", "5.85".
std::string figure_text(double number);

// As such figures are usually quoted: "5.85" for Dhrystone, "6.948" for CoreMark.
std::string per_mhz_text(double per_mhz, std::string_view probe);

// "0.073", "1.25", "13.7", "240"
std::string ratio_text(double ratio);

// Of scores of the same work. Ours and the reference program's may not share a name.
std::string shared_title(const std::vector<const Score*>& scores);

// A figure in the score's unit.
std::string amount_text(double amount, const Score& score);

// "5.85 DMIPS/MHz", "3.1 bytes/cycle" or "4 cycles"; empty where there is no such figure.
std::string normalized_text(const Score& score, const Figures& figures);

// "7,020 DMIPS / 1,200 MHz"; empty likewise.
std::string arithmetic_text(const Score& score, const Figures& figures);

// "1,200 MHz (measured)"
std::string clock_text(const CpuClock& clock);

// As JSON and CSV spell it.
std::string_view clock_source_key(ClockSource source);

// "quick run", "emulator"
std::vector<std::string> board_marks(const BoardScores& board);

// The name with its marks, to stand wherever the board's numbers do.
std::string board_label(const BoardScores& board);

// "Cortex-A53", "4 threads"
std::string place_text(const Score& score);

// Compiler and flags; empty if unknown.
std::string build_text(const Score& score);

// "order=100; threads=1"
std::string pairs_text(const NamedValues& pairs);

// "a, b and c"
std::string listed(std::vector<std::string> parts);

// An HTML element around untrusted text.
std::string element(std::string_view tag, std::string_view text);

// Appends `text` unless it is there already. Returns its index.
size_t add_once(std::vector<std::string>& texts, const std::string& text);

}  // namespace flame::host::scores::views
