#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "host/cli/command_line.h"
#include "host/profiling/annotate/source_tree.h"
#include "host/profiling/model/profile.h"

namespace flame::host::diff {
struct Diff;
}

namespace flame::host::cli {

// The flags that say where source has moved to.
void declare_source_flags(Arguments& arguments, annotate::SourceFlags& flags);

// --source, for the commands that write a flame graph page.
class PageSourceOptions {
 public:
  void declare(Arguments& arguments);
  bool embeds() const { return embeds_; }
  // Throws for a wrong flag. Call it before a long recording.
  void check() const;
  // Embeds the source if it was requested, and then lists what the page discloses.
  void write_page(const std::string& path, const model::Profile& profile,
                  const model::Measure& measure, std::string_view title) const;
  // The same page, for a caller that must know its size first.
  std::string page_text(const model::Profile& profile, const model::Measure& measure) const;
  // Likewise for a diff. Each side's source is judged by its own binaries.
  void write_page(const std::string& path, const diff::Diff& diff, std::string_view title) const;
  // Gives the JSON of the source of each profile that a recording grows to. Empty without --source.
  std::function<std::string(const model::Profile&)> live_source() const;

 private:
  bool embeds_ = false;
  annotate::SourceFlags flags_;
};

}  // namespace flame::host::cli
