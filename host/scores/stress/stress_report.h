#pragma once

#include <fstream>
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

// Keeps that CSV on the disk as the readings come, so that a host that is killed loses none.
class ReadingsFile {
 public:
  explicit ReadingsFile(std::string path) : path_(std::move(path)) {}

  // Appends the new rows, or replaces the file if there is a new column. Throws Error.
  void update(const StressRun& run);

 private:
  std::string path_;
  std::ofstream out_;
  std::string heading_;
  size_t rows_ = 0;
};

}  // namespace flame::host::scores::stress
