#include <filesystem>
#include <future>

#include "common/base/error.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/cli/source_options.h"
#include "host/profiling/views/flame_svg.h"
#include "host/support/output_file.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

// Giving back the memory of a large program's DWARF takes as long as drawing its graph.
std::future<void> close_files_meanwhile(model::Profile& profile) {
  std::vector<decltype(model::Module::files)> files;
  files.reserve(profile.modules.size());
  for (model::Module& module : profile.modules) files.push_back(std::move(module.files));
  return std::async([files = std::move(files)]() mutable { files.clear(); });
}

class FlameCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("INPUT", input_, kInputHelp);
    arguments.option("-o,--output", "OUT", output_,
                     "An .html or .svg file (default: INPUT's name, as .html)");
    arguments.option("--title", "TEXT", title_, "The graph's heading");
    analysis_.declare_warnings(arguments);
    source_.declare(arguments);
    analysis_.declare(arguments);
  }

  int run() override {
    if (output_.empty()) {
      if (input_ == "-") throw base::UsageError("name the graph with -o OUT.html or -o OUT.svg");
      output_ = std::filesystem::path(input_).replace_extension(".html");
    }
    const std::string extension = support::lower_case_extension(output_);
    if (extension != ".svg" && extension != ".html" && extension != ".htm") {
      throw base::UsageError("cannot tell what to draw for " + output_ +
                             "; end it in .html or .svg");
    }
    if (extension == ".svg" && source_.embeds()) {
      throw base::UsageError("an SVG cannot hold source code; end " + output_ +
                             " in .html instead");
    }
    source_.check();
    check_is_not_data(output_, {input_});

    model::Profile profile = analysis_.load(input_);
    // A page holds every view, and whoever recorded the heap came for its leaks.
    if (profile.heap && extension != ".svg") analysis_.prefer_view(model::MeasureKind::kLeaks);
    const model::Measure& measure = analysis_.view(profile);
    // Folded text does not say what was profiled.
    const bool is_nameless =
        model::has_bare_stacks(profile) || profile.origin.format != model::SourceFormat::kOwn;
    if (title_.empty() && profile.origin.target.empty() && is_nameless && input_ != "-") {
      title_ = std::filesystem::path(input_).filename();
    }
    const std::string title = support::valid_utf8(title_);
    if (extension == ".svg") {
      const std::future<void> closed = close_files_meanwhile(profile);
      support::write_file(output_, [&](std::ostream& out) {
        views::write_flame_svg(out, profile, measure, title);
      });
    } else {
      source_.write_page(output_, profile, measure, title);
    }
    analysis_.print_warnings(profile, {&measure});
    print_note("Flame graph: " + output_);
    return 0;
  }

 private:
  std::string input_;
  std::string output_;
  std::string title_;
  PageSourceOptions source_;
  Analysis analysis_;
};

}  // namespace

const CommandInfo kFlameCommand = {
    make_command<FlameCommand>, "flame", "Draw a flame graph of a recording",
    "  flamehost flame run.flame -s build/ -o run.svg\n"
    "  flamehost flame perf.folded --focus '^parse' -o parse.html\n"
    "  flamehost flame run.flame -s build/ --sysroot rootfs/ -o run.html"};

}  // namespace flame::host::cli
