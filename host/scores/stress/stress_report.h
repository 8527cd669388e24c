#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "host/scores/stress/stress_run.h"

namespace flame::host::scores::stress {

// Of the latest reading, the most important first, since a terminal cuts it.
std::string stress_live_line(const StressRun& run);

// The first row has the titles. The first column is text, and the others are figures.
std::vector<std::vector<std::string>> stress_table(const StressRun& run);

// The verdict and the table.
void write_stress_text(std::ostream& out, const StressRun& run);
// One page, whose size does not grow with the length of the run.
void write_stress_html(std::ostream& out, const StressRun& run);
// These two have every reading.
void write_stress_json(std::ostream& out, const StressRun& run);
void write_stress_csv(std::ostream& out, const StressRun& run);

}  // namespace flame::host::scores::stress
