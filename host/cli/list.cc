#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "common/base/strings.h"
#include "common/options/meaning_name.h"
#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/link/board_task.h"
#include "host/stat/meanings.h"
#include "host/support/json.h"
#include "host/support/text.h"
#include "host/support/widths.h"

namespace flame::host::cli {
namespace {

using Listed = wire::ListedEvent;

constexpr size_t kLineColumns = 100;
// A large server has some thousands.
constexpr int kMaxListed = 100'000;

struct Wording {
  const char* key;
  const char* text;
};

// In the order of their enums.
constexpr Wording kKinds[] = {{"hardware", "Hardware events"}, {"cache", "Cache events"},
                              {"core", "Core events"},         {"software", "Software events"},
                              {"pmu", "PMU events"},           {"tracepoint", "Tracepoints"},
                              {"other", "Other events"}};
constexpr Wording kSupports[] = {{"untested", "not tested"},
                                 {"unsupported", "unsupported"},
                                 {"counts", "counts only"},
                                 {"samples", "counts and samples"},
                                 {"opens", "counts; opens for sampling"},
                                 {"unsafe", "unsafe"}};

const Wording& kind_of(const Listed& event) {
  return kKinds[std::min<size_t>(event.kind(), std::size(kKinds) - 1)];
}

const Wording& support_of(const Listed& event) {
  return kSupports[Listed::Support_IsValid(event.support()) ? event.support() : 0];
}

std::vector<uint32_t> cpus_of(const Listed& event) {
  return {event.cpus().begin(), event.cpus().end()};
}

void write_json(std::ostream& out, const wire::EventList& list) {
  support::Json json = {{"events", support::Json::array()},
                        {"tracepoint_categories", support::Json::array()}};
  for (const Listed& event : list.events()) {
    const wire::Meaning meaning = stat::checked_meaning(event.meaning());
    json["events"].push_back(
        {{"name", event.name()},
         {"alias", support::or_null(event.alias())},
         {"kind", kind_of(event).key},
         {"support", support_of(event).key},
         {"cpus", event.cpus().empty() ? support::Json() : support::Json(cpus_of(event))},
         {"note", support::or_null(event.note())},
         {"meaning", meaning == wire::MEANING_AS_NAMED
                         ? support::Json()
                         : support::Json(options::meaning_name(meaning))},
         {"description", support::or_null(stat::describe_meaning(meaning))}});
  }
  for (const wire::TracepointCategory& category : list.categories()) {
    json["tracepoint_categories"].push_back(
        {{"name", category.name()}, {"tracepoints", category.tracepoints()}});
  }
  json["notes"] = std::vector<std::string>(list.notes().begin(), list.notes().end());
  out << support::json_text(json) << '\n';
}

std::string label_of(const Listed& event) {
  return support::printable(support::joined({event.name(), event.alias()}, " or "));
}

std::string verdict_of(const Listed& event) {
  std::string text = support_of(event).text;
  if (!event.cpus().empty()) text += " on " + base::describe_cpus(cpus_of(event));
  if (!event.note().empty()) text += " (" + support::printable(event.note()) + ")";
  return text;
}

void write_events(std::ostream& out, const std::vector<const Listed*>& events) {
  size_t width = 0;
  for (const Listed* event : events) width = std::max(width, label_of(*event).size());
  width = std::min(width, support::kMaxPaddedColumns);
  const Wording* kind = nullptr;
  for (const Listed* event : events) {
    if (kind != &kind_of(*event)) out << (kind ? "\n" : "") << kind_of(*event).text << '\n';
    kind = &kind_of(*event);
    out << (event->kind() == Listed::KIND_TRACEPOINT
                ? fmt::format("  {}\n", label_of(*event))
                : fmt::format("  {:{}}  {}\n", label_of(*event), width, verdict_of(*event)));
    const std::string description = stat::describe_meaning(stat::checked_meaning(event->meaning()));
    if (!description.empty()) out << "      It counts " << description << ".\n";
  }
}

void write_categories(std::ostream& out, const wire::EventList& list) {
  uint64_t total = 0;
  std::vector<std::string> cells;
  size_t width = 1;
  for (const wire::TracepointCategory& category : list.categories()) {
    total += category.tracepoints();
    cells.push_back(
        fmt::format("{:6} {}", category.tracepoints(), support::printable(category.name())));
    width = std::max(width, cells.back().size());
  }
  out << fmt::format("\nTracepoints: {}; give a category as PATTERN to list them\n", total);
  const size_t columns = std::max<size_t>(kLineColumns / width, 1);
  for (size_t i = 0; i < cells.size(); ++i) {
    const bool ends_line = (i + 1) % columns == 0 || i + 1 == cells.size();
    out << (ends_line ? cells[i] + "\n" : fmt::format("{:{}}", cells[i], width));
  }
}

// With no pattern, what the board simply lacks is only counted.
void write_text(std::ostream& out, const wire::EventList& list, bool has_pattern) {
  std::vector<const Listed*> shown;
  for (const Listed& event : list.events()) {
    if (has_pattern || event.support() != Listed::SUPPORT_NONE) shown.push_back(&event);
  }
  std::ranges::stable_sort(shown, {}, &Listed::kind);
  write_events(out, shown);
  if (const size_t absent = list.events_size() - shown.size()) {
    out << fmt::format("\nUnsupported here: {} events; the pattern '*' shows them\n", absent);
  }
  if (!has_pattern && !list.categories().empty()) write_categories(out, list);
}

class ListCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("BOARD", board_, kBoardHelp);
    arguments.optional_positional(
        "PATTERN", pattern_,
        "Part of a name, a glob, or hardware, cache, core, software, pmu or tracepoint");
    arguments.flag("--json", json_, "Print JSON");
    board_options_.declare(arguments);
  }

  int run() override {
    const wire::EventList list = ask_agent();
    json_ ? write_json(std::cout, list) : write_text(std::cout, list, !pattern_.empty());
    flush_standard_output();
    for (const std::string& note : list.notes()) print_warning(note);
    if (list.events().empty()) print_note("No event matches '" + pattern_ + "'");
    return 0;
  }

 private:
  wire::EventList ask_agent() const {
    link::AgentLink link = board_options_.open(board_);
    wire::Request request;
    request.mutable_list_events()->set_pattern(pattern_);
    link::BoardTask task(link, request);
    while (true) {
      const wire::Reply reply = task.next_reply();
      if (!reply.has_event_list()) continue;
      const wire::EventList& list = reply.event_list();
      if (list.events_size() + list.categories_size() + list.notes_size() <= kMaxListed)
        return list;
      throw base::Error(
          fmt::format("{} lists more than the limit of {} events", link.board(), kMaxListed));
    }
  }

  std::string board_;
  std::string pattern_;
  bool json_ = false;
  BoardOptions board_options_;
};

}  // namespace

const CommandInfo kListCommand = {make_command<ListCommand>, "list",
                                  "List a board's events, and whether each counts or samples",
                                  "  flamehost list board:7000\n"
                                  "  flamehost list board cache\n"
                                  "  flamehost list board 'sched:*' --json"};

}  // namespace flame::host::cli
