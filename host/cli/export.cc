#include <unistd.h>

#include <iostream>

#include "common/base/error.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/profiling/export/folded.h"
#include "host/profiling/export/perf_script_writer.h"
#include "host/profiling/export/pprof_writer.h"
#include "host/profiling/export/speedscope.h"
#include "host/support/output_file.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

struct Format {
  const char* name;
  void (*write)(std::ostream&, const model::Profile&, const model::Measure&);
  bool is_binary = false;
};

constexpr Format kFormats[] = {
    {"folded", exporter::write_folded},
    {"perf-script", exporter::write_perf_script},
    {"pprof", exporter::write_pprof, /*is_binary=*/true},
    {"speedscope", exporter::write_speedscope},
};

std::string format_names() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return support::joined(names);
}

const Format& format_named(const std::string& name) {
  for (const Format& format : kFormats) {
    if (name == format.name) return format;
  }
  throw base::UsageError("there is no export format '" + name + "'; give -f one of " +
                         format_names());
}

std::string format_for_file(const std::string& path) {
  const std::string name = support::ascii_lower(path);
  if (name.ends_with(".pb.gz") || name.ends_with(".pprof")) return "pprof";
  return name.ends_with(".speedscope.json") ? "speedscope" : "folded";
}

class ExportCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("INPUT", input_, kInputHelp);
    arguments.option("-f,--format", "FORMAT", format_,
                     format_names() + " (default: by the name of OUT, or folded)");
    arguments.option("-o,--output", "OUT", output_, "The file to write (default: standard output)");
    analysis_.declare_warnings(arguments);
    analysis_.declare(arguments);
  }

  int run() override {
    if (format_.empty()) format_ = format_for_file(output_);
    const Format& format = format_named(format_);
    if (format.is_binary && output_ == "-" && isatty(STDOUT_FILENO)) {
      throw base::UsageError(format_ + " is binary, and not for a terminal; name a file with -o");
    }
    if (const std::string extension = support::lower_case_extension(output_);
        extension == ".svg" || extension == ".html") {
      throw base::UsageError("export writes data; to draw " + output_ + ", use flamehost flame");
    }
    if (output_ != "-") check_is_not_data(output_, {input_});

    const model::Profile profile = analysis_.load(input_);
    if (profile.heap && format_ == "pprof") analysis_.prefer_view(model::MeasureKind::kHeap);
    const model::Measure& measure = analysis_.view(profile);
    analysis_.print_warnings(profile, {&measure});
    if (format_ == "perf-script" && exporter::needs_periods(measure)) {
      print_note(
          "The weights are written as periods, which speedscope and the Firefox Profiler ignore");
    }
    const auto write = [&](std::ostream& out) { format.write(out, profile, measure); };
    if (output_ == "-") {
      write(std::cout);
    } else {
      support::write_file(output_, write);
    }
    return 0;
  }

 private:
  std::string input_;
  std::string format_;
  std::string output_ = "-";
  Analysis analysis_;
};

}  // namespace

const CommandInfo kExportCommand = {
    make_command<ExportCommand>, "export", "Write a recording's stacks for other tools",
    "  flamehost export run.flame -s build/ -f folded -o run.folded\n"
    "  flamehost export run.flame -s build/ -f pprof -o run.pb.gz\n"
    "  flamehost export run.flame -s build/ -f speedscope -o run.speedscope.json"};

}  // namespace flame::host::cli
