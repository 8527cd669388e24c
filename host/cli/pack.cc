#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "common/base/error.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/profiling/input/input_reader.h"
#include "host/profiling/pack/packer.h"
#include "host/support/input_file.h"
#include "host/support/output_file.h"
#include "host/support/units.h"

namespace flame::host::cli {
namespace {

bool has_warning(const model::Profile& profile, std::string_view code) {
  return std::ranges::count(profile.warnings, code, &model::Warning::code) > 0;
}

class PackCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("INPUT", inputs_,
                         "A recording, or several of one board to join; - is standard input");
    arguments.option("-o,--output", "OUT.flame", output_, "The packed recording");
    arguments.flag("--force", overwrite_, "Overwrite that file instead of keeping it as .old");
    analysis_.declare_warnings(arguments);
    analysis_.declare_symbols(arguments);
  }

  int run() override {
    check_output();
    pack::Packer packer;
    size_t samples = 0;
    for (const std::string& input : inputs_) {
      packer.begin(support::input_name(input));
      const model::Profile profile = analysis_.load(input, &packer);
      if (!packer.has_recording()) {
        throw base::Error(support::input_name(input) +
                          " is not a .flame recording; to hand it on with its names, use flamehost "
                          "export -f pprof");
      }
      if (inputs_.size() > 1 && !profile.warnings.empty()) print_note(input + ":");
      ShownMeasures every_measure;
      every_measure.reserve(profile.measures.size());
      for (const model::Measure& measure : profile.measures) every_measure.push_back(&measure);
      analysis_.print_warnings(profile, every_measure);
      if (has_warning(profile, "code-missing")) {
        print_warning("stacks that are truncated now stay so in the packed file, so keep " +
                      support::input_name(input));
      }
      samples += profile.measures.front().size();
    }
    const std::string packed = packer.finish();
    samples -= packer.repeated_samples();
    check_opens(packed, samples);
    if (packer.repeated_samples() > 0) {
      print_note(
          fmt::format("{} samples were in two pieces, and count once", packer.repeated_samples()));
    }
    write(packed);
    print_note(fmt::format("Packed {} samples, without registers or stack memory: {} ({})", samples,
                           output_, support::size_text(packed.size())));
    return 0;
  }

 private:
  void check_output() const {
    if (output_.empty()) throw base::UsageError("name the packed recording with -o OUT.flame");
    const std::string extension = support::lower_case_extension(output_);
    if (output_ == "-" || extension == ".html" || extension == ".svg") {
      throw base::UsageError("-o names a file for the packed recording, as in -o run.flame, not " +
                             output_);
    }
    if (is_among(output_, inputs_)) {
      throw base::UsageError(output_ +
                             " is also an input, whose stack copies would be lost; give " +
                             "-o another name");
    }
    wire::check_can_create(output_);
  }

  // Users delete the originals on the strength of this file.
  void check_opens(std::string_view packed, size_t samples) const {
    const auto reread = [&](const auto& on_piece) { on_piece(packed); };
    input::InputReader reader(output_, {.host_root = std::nullopt}, {}, {.reread = reread});
    reader.feed(packed);
    const model::Profile profile = reader.finish();
    if (profile.measures.front().size() != samples ||
        has_warning(profile, flame_file::kAnalysisDamagedCode)) {
      throw base::Error("the packed recording would not open whole, so it was not written; keep " +
                        std::string("the original, or pack fewer at once"));
    }
  }

  void write(std::string_view packed) const {
    if (wire::is_written_in_place(output_)) {
      return support::write_file(output_, [&](std::ostream& out) { out << packed; });
    }
    // An earlier file gives way only to a whole new one.
    const std::string draft = fmt::format("{}.{}.part", output_, getpid());
    support::write_file(draft, [&](std::ostream& out) { out << packed; });
    if (!overwrite_) keep_earlier(output_);
    std::filesystem::rename(draft, output_);
  }

  std::vector<std::string> inputs_;
  std::string output_;
  bool overwrite_ = false;
  Analysis analysis_;
};

}  // namespace

const CommandInfo kPackCommand = {
    make_command<PackCommand>, "pack", "Make a recording that opens anywhere, to hand on",
    "  flamehost pack run.flame -s build/ --sysroot rootfs/ -o shared.flame\n"
    "  flamehost pack monday.flame tuesday.flame -o both.flame\n"
    "  flamehost pack spike-*.flame -o night.flame"};

}  // namespace flame::host::cli
