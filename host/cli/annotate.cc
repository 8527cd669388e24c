#include <iostream>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/source_options.h"
#include "host/profiling/annotate/annotation.h"
#include "host/profiling/model/known_fields.h"
#include "host/support/input_file.h"

namespace flame::host::cli {
namespace {

class AnnotateCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("INPUT", input_, "A recording or perf.data; - is standard input");
    arguments.positional("FUNCTION", request_.function,
                         "The function's name; scopes and template arguments are optional");
    arguments.option("-d,--dsos", "NAME,...", binaries_, "Look only in these binaries");
    arguments.option("--file", "NAME", request_.file, "Look only in this source file");
    arguments.flag("--by-address", by_address_, "List instructions by address, not by source line");
    arguments.flag("--json", json_, "Print JSON");
    analysis_.declare_warnings(arguments);
    arguments.heading("Source and instructions");
    declare_source_flags(arguments, source_flags_);
    arguments.option("--objdump", "PATH", request_.objdump.program,
                     "The disassembler (default: the one on PATH for the binary's architecture)");
    arguments.option("-M,--disassembler-style", "STYLE", request_.objdump.style,
                     "Pass this to objdump's -M, as in intel or no-aliases");
    analysis_.declare(arguments);
  }

  int run() override {
    const annotate::SourceTree sources(source_flags_, annotate::SourceTree::Readers::kUser);
    for (const std::string_view name : base::split(binaries_, ","))
      request_.binaries.emplace_back(name);
    const model::Profile profile = analysis_.load(input_);
    const model::SourceFormat format = profile.origin.format;
    if (format == model::SourceFormat::kPerfScript || format == model::SourceFormat::kBpftrace) {
      throw base::Error(support::input_name(input_) + " is " + std::string(model::name_of(format)) +
                        " text, which does not identify its " +
                        "binaries; annotate needs a recording, as from flamehost connect");
    }
    if (format == model::SourceFormat::kPprof) {
      throw base::Error(support::input_name(input_) +
                        " is a pprof profile, which cannot be annotated; give the " +
                        "recording or perf.data that it was made from");
    }
    if (model::is_folded_text(profile)) {
      throw base::Error(support::input_name(input_) +
                        " is folded text, which has no addresses or lines; " +
                        "annotate needs a recording, as from flamehost connect");
    }
    const model::Measure& measure = analysis_.view(profile);
    if (measure.stacks_estimated) {
      throw base::Error(support::input_name(input_) +
                        " is read by function, with no addresses or lines; " +
                        "annotate needs a recording, as from flamehost connect");
    }
    // First, since they say why a function may have no name.
    analysis_.print_warnings(profile, {&measure});
    const annotate::Annotation annotation = annotate::annotate(profile, measure, request_, sources);
    for (const model::Warning& warning : annotation.warnings) print_warning(warning.text);
    if (json_) {
      annotate::write_annotation_json(std::cout, profile, measure, annotation);
    } else {
      annotate::write_annotation_text(
          std::cout, profile, measure, annotation,
          by_address_ ? annotate::ListingOrder::kByAddress : annotate::ListingOrder::kBySource);
    }
    return 0;
  }

 private:
  std::string input_;
  annotate::AnnotationRequest request_;
  std::string binaries_;
  annotate::SourceFlags source_flags_;
  bool by_address_ = false;
  bool json_ = false;
  Analysis analysis_;
};

}  // namespace

const CommandInfo kAnnotateCommand = {
    make_command<AnnotateCommand>, "annotate",
    "Show a function's samples by source line and instruction",
    "  flamehost annotate run.flame parse_frame -s build/\n"
    "  flamehost annotate run.flame Decoder::process -s build/ --source-map /ci/src=.\n"
    "  flamehost annotate run.flame fir -s build/ --objdump sdk/bin/riscv64-linux-objdump"};

}  // namespace flame::host::cli
