#include "host/cli/source_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "common/base/error.h"
#include "host/cli/console.h"
#include "host/profiling/annotate/page_source.h"
#include "host/profiling/diff/writers.h"
#include "host/profiling/page/flame_html.h"
#include "host/support/output_file.h"

namespace flame::host::cli {
namespace {

// A libc with debug data has dozens of files that are not here.
constexpr size_t kMaxWarnings = 3;

void describe(const annotate::PageSource& source) {
  for (size_t index = 0; index < std::min(source.warnings.size(), kMaxWarnings); ++index) {
    print_warning(source.warnings[index].text);
  }
  if (source.warnings.size() > kMaxWarnings) {
    print_warning(fmt::format("and {} more about source files; the page has each",
                              source.warnings.size() - kMaxWarnings));
  }
  if (!source.files.empty()) {
    print_note(fmt::format("The page holds {} lines of source, from:", source.line_count));
    for (const std::string& file : source.files) print_note("  " + file);
  } else if (source.warnings.empty()) {
    print_warning(
        "the page holds no source, since no sample has a line number; that needs a recording, and "
        "-s with a binary built with -g");
  }
}

// What a page with both holds, to be described.
annotate::PageSource together(annotate::PageSource first, const annotate::PageSource& second) {
  if (first.json != second.json) first.line_count += second.line_count;
  for (const std::string& file : second.files) {
    if (std::ranges::count(first.files, file) == 0) first.files.push_back(file);
  }
  for (const model::Warning& warning : second.warnings) {
    if (std::ranges::count(first.warnings, warning.text, &model::Warning::text) == 0)
      first.warnings.push_back(warning);
  }
  return first;
}

}  // namespace

void declare_source_flags(Arguments& arguments, annotate::SourceFlags& flags) {
  arguments.option("--source-map", "OLD=NEW", flags.maps,
                   "Look in NEW for source that was built in OLD; repeatable");
  arguments.option("--prefix", "DIR", flags.prefix,
                   "Look for source files under DIR, as perf does");
  arguments.option("--prefix-strip", "N", flags.prefix_strip,
                   "With --prefix, drop the first N directories of each path");
}

void PageSourceOptions::declare(Arguments& arguments) {
  arguments.heading("Source");
  arguments.flag("--source", embeds_,
                 "Embed the sampled source lines; anyone with the page can read them");
  declare_source_flags(arguments, flags_);
}

void PageSourceOptions::check() const {
  const annotate::SourceTree checked(flags_, annotate::SourceTree::Readers::kAnyone);
  if (!embeds_ && (!flags_.maps.empty() || !flags_.prefix.empty())) {
    throw base::UsageError(
        "a page holds source only with --source; add that, or leave out its paths");
  }
}

void PageSourceOptions::write_page(const std::string& path, const model::Profile& profile,
                                   const model::Measure& measure, std::string_view title) const {
  const annotate::PageSource source =
      embeds_ ? annotate::page_source(profile, flags_) : annotate::PageSource{};
  support::write_file(path, [&](std::ostream& out) {
    page::write_flame_html(out, profile, measure, {title, source.json});
  });
  if (embeds_) describe(source);
}

void PageSourceOptions::write_page(const std::string& path, const diff::Diff& diff,
                                   std::string_view title) const {
  annotate::PageSource before;
  annotate::PageSource after;
  if (embeds_) {
    before = annotate::page_source(*diff.inputs[diff::kBefore].profile, flags_);
    after = annotate::page_source(*diff.inputs[diff::kAfter].profile, flags_);
  }
  support::write_file(path, [&](std::ostream& out) {
    diff::write_diff_html(out, diff, {title, {before.json, after.json}});
  });
  if (embeds_) describe(together(std::move(after), before));
}

std::string PageSourceOptions::page_text(const model::Profile& profile,
                                         const model::Measure& measure) const {
  const annotate::PageSource source =
      embeds_ ? annotate::page_source(profile, flags_) : annotate::PageSource{};
  std::ostringstream out;
  page::write_flame_html(out, profile, measure, {"", source.json});
  if (embeds_) describe(source);
  return std::move(out).str();
}

std::function<std::string(const model::Profile&)> PageSourceOptions::live_source() const {
  if (!embeds_) return {};
  return [this, named = annotate::NamedSourceFiles()](const model::Profile& profile) mutable {
    return annotate::page_source(profile, flags_, named).json;
  };
}

}  // namespace flame::host::cli
