#include <iostream>

#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/kept_output.h"
#include "host/formats/folded.h"
#include "host/support/output_file.h"
#include "proto/error.h"

namespace flame {
namespace {

class ExportCommand : public Command {
 public:
  Help help() const override {
    return {"export", "Write a recording's stacks for other tools",
            "  flamehost export run.flame -s build/ -f folded -o run.folded"};
  }

  void declare(Arguments& arguments) override {
    arguments.positional("INPUT", input_, kInputHelp);
    arguments.option("-f,--format", "FORMAT", format_, "folded (the default)");
    arguments.option("-o,--output", "OUT", output_, "Default: standard output");
    analysis_.declare(arguments);
  }

  int run() override {
    if (format_ != "folded") {
      throw UsageError("there is no export format '" + format_ + "'; use -f folded");
    }
    if (const std::string extension = lower_case_extension(output_);
        extension == ".svg" || extension == ".html") {
      throw UsageError("export writes text; to draw " + output_ + ", use flamehost flame");
    }
    if (output_ != "-") check_is_not_data(output_, {input_});

    const Profile profile = analysis_.load(input_);
    const Measure& measure = analysis_.view(profile);
    print_warnings(profile);
    const auto write = [&](std::ostream& out) { write_folded(out, profile, measure); };
    if (output_ == "-") {
      write(std::cout);
    } else {
      write_file(output_, write);
    }
    return 0;
  }

 private:
  std::string input_;
  std::string format_ = "folded";
  std::string output_ = "-";
  Analysis analysis_;
};

}  // namespace

std::unique_ptr<Command> make_export_command() {
  return std::make_unique<ExportCommand>();
}

}  // namespace flame
