#include "host/profiling/model/filter_conditions.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <set>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/options/recording_options.h"
#include "host/profiling/model/known_fields.h"
#include "host/profiling/model/plain_name.h"
#include "host/profiling/model/shown_name.h"
#include "host/profiling/model/span_filter.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::model {
namespace {

using Condition = Filter::Condition;
using RowTest = Filter::RowTest;

// The labels of the samples, heaviest first.
std::string heaviest(const Profile& profile,
                     const std::function<std::string(const Measure&, size_t)>& label_of) {
  constexpr size_t kMaxLabels = 12;
  constexpr size_t kMaxLabelBytes = 80;
  std::map<std::string, uint64_t> weights;
  for (const Measure& measure : profile.measures) {
    for (size_t row = 0; row < measure.size(); ++row) {
      weights[label_of(measure, row).substr(0, kMaxLabelBytes)] += measure.weight[row];
    }
  }
  weights.erase("");
  std::vector<std::string> labels;
  labels.reserve(weights.size());
  for (const auto& [label, weight] : weights) labels.push_back(label);
  std::ranges::stable_sort(labels, std::greater{}, [&](const auto& text) { return weights[text]; });
  if (labels.size() > kMaxLabels) {
    labels.resize(kMaxLabels);
    labels.push_back(fmt::format("and {} more", weights.size() - kMaxLabels));
  }
  return labels.empty() ? "none" : fmt::to_string(fmt::join(labels, ", "));
}

const std::string& leaf_name(const Profile& profile, StackId stack) {
  if (stack == kEmptyStack) return profile.strings[kEmptyString];
  return profile.strings[profile.frames[profile.stacks[stack].frame].function];
}

const std::string& root_name(const Profile& profile, StackId stack) {
  while (profile.stacks[stack].parent != kEmptyStack) stack = profile.stacks[stack].parent;
  return leaf_name(profile, stack);
}

// Makes the condition refuse a profile from another tool that lacks the field.
Condition needing(Field field, Condition condition) {
  condition.test_for = [field, text = condition.text,
                        test_for = condition.test_for](const Profile& profile) {
    // Of bare stacks, the first frame stands in for the name.
    if (!has_field(profile, field) && (field != Field::kComm || !has_bare_stacks(profile))) {
      throw base::Error(fmt::format("{} cannot work: {}", text, lack_of_field(profile, field)));
    }
    return test_for(profile);
  };
  return condition;
}

// Processes or threads, chosen by id, by name or by either.
struct Tasks {
  std::string_view flag;
  bool processes = false;
  bool by_id = false;
  bool by_name = false;
  std::set<uint32_t> ids;
  std::set<std::string, std::less<>> names;

  void add(std::string_view list) {
    const std::vector<std::string_view> items = base::split(list, by_name ? "," : ", \n");
    if (items.empty()) throw base::UsageError(fmt::format("{} was given an empty list", flag));
    for (const std::string_view item : items) {
      uint32_t id = 0;
      const auto [end, error] = std::from_chars(item.begin(), item.end(), id);
      if (by_id && error == std::errc() && end == item.end()) {
        ids.insert(id);
      } else if (by_name) {
        add_name(item);
      } else {
        throw base::UsageError(
            fmt::format("{0} takes ids, as in {0} 412,415, not '{1}'; {2} takes names", flag, item,
                        processes ? "--process" : "--thread"));
      }
    }
    if (by_name) add_name(list);  // A name may hold a comma.
  }

  void add_name(std::string_view name) {
    constexpr size_t kKernelNameBytes = 15;
    names.emplace(name);
    names.emplace(name.substr(0, kKernelNameBytes));
  }

  std::pair<uint32_t, const std::string&> identify(const Profile& profile, const Measure& measure,
                                                   size_t row) const {
    if (has_bare_stacks(profile)) return {0, root_name(profile, measure.stack[row])};
    const Thread& thread = profile.threads[measure.thread[row]];
    if (processes) return {thread.pid, profile.strings[thread.process_name]};
    return {thread.tid, profile.strings[thread.name]};
  }
};

Condition task_condition(Tasks tasks, const std::vector<std::string>& lists) {
  for (const std::string& list : lists) tasks.add(list);
  const auto test_for = [tasks](const Profile& profile) -> RowTest {
    return [tasks, &profile](const Measure& measure, size_t row) {
      const auto [id, name] = tasks.identify(profile, measure, row);
      return tasks.ids.contains(id) || tasks.names.contains(name);
    };
  };
  const auto choices = [tasks](const Profile& profile) {
    const bool bare = has_bare_stacks(profile);
    const char* kind = tasks.processes ? "processes" : "threads";
    return fmt::format("its {} are {}", bare ? "first frames" : kind,
                       heaviest(profile, [&](const Measure& measure, size_t row) {
                         const auto [id, name] = tasks.identify(profile, measure, row);
                         return bare || !tasks.by_id ? name : fmt::format("{} ({})", name, id);
                       }));
  };
  const Field of_threads = tasks.ids.empty() ? Field::kComm : Field::kTid;
  return needing(tasks.processes ? Field::kPid : of_threads,
                 {.text = fmt::format("{} {}", tasks.flag, fmt::join(lists, ",")),
                  .needs_recording = tasks.processes || !tasks.ids.empty(),
                  .test_for = test_for,
                  .choices = choices,
                  .keeps_whole_threads = true});
}

Condition cpu_condition(const std::string& text) {
  auto test = [cpus = options::parse_cpu_list(text)](const Measure& measure, size_t row) {
    return std::ranges::binary_search(cpus, measure.cpu[row]);
  };
  const auto choices = [](const Profile& profile) {
    std::set<uint32_t> seen;
    for (const Measure& measure : profile.measures) {
      seen.insert(measure.cpu.begin(), measure.cpu.end());
    }
    seen.erase(kUnknownCpu);
    if (seen.empty()) return std::string("it has none");
    return "its samples are on " + base::describe_cpus(std::vector(seen.begin(), seen.end()));
  };
  return {"--cpu " + text, true, [test](const Profile&) { return test; }, choices};
}

void clip_gaps(uint64_t start_ns, uint64_t end_ns, std::vector<MissingSamples>& gaps) {
  std::erase_if(gaps,
                [&](const auto& gap) { return gap.to_ns < start_ns || gap.from_ns >= end_ns; });
  for (MissingSamples& gap : gaps) {
    // How many of its samples fell in the part that is left is not known.
    if (gap.from_ns < start_ns || gap.to_ns >= end_ns) gap.count = 0;
    gap.from_ns = std::max(gap.from_ns, start_ns);
    gap.to_ns = std::min(gap.to_ns, end_ns - 1);
  }
}

Condition time_condition(std::string_view text) {
  const size_t middle = text.find(text.find(',') == support::kAbsent ? '-' : ',');
  const auto bound = [](std::string_view time, uint64_t if_open) {
    return base::trimmed(time).empty() ? if_open : support::parse_time_ns(time);
  };
  const auto start_ns = bound(text.substr(0, middle), 0);
  const auto end_ns = bound(text.substr(middle + 1), UINT64_MAX);
  if (middle == support::kAbsent || !start_ns || !end_ns) {
    throw base::UsageError(fmt::format(
        "--time takes START,END from the start of the recording, as in 1.5,4 or 500ms,2s or 10s, "
        "(to the end), not '{}'",
        text));
  }
  if (*start_ns >= *end_ns) {
    throw base::UsageError(fmt::format(
        "--time {} does not end after it starts; a number without a unit is seconds", text));
  }
  const auto test = [start = *start_ns, end = *end_ns](const Measure& measure, size_t row) {
    return row_end_ns(measure, row) > start && measure.time_ns[row] < end;
  };
  const auto choices = [](const Profile& profile) {
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;
    for (const Measure& measure : profile.measures) {
      for (size_t row = 0; row < measure.size(); ++row) {
        first_ns = std::min(first_ns, measure.time_ns[row]);
        last_ns = std::max(last_ns, row_end_ns(measure, row) - 1);
      }
    }
    if (first_ns > last_ns) return std::string("it has none");
    return fmt::format("its samples run from {} to {}",
                       support::seconds_text(base::to_seconds(first_ns), 3),
                       support::seconds_text(base::to_seconds(last_ns), 3));
  };
  return {fmt::format("--time {}", text),
          true,
          [test](const Profile&) { return test; },
          choices,
          [start = *start_ns, end = *end_ns](Measure& measure) { clip_rows(measure, start, end); },
          std::bind_front(clip_gaps, *start_ns, *end_ns),
          /*keeps_whole_threads=*/false,
          /*is_of_time=*/true};
}

// By its plain name too, or a filter would treat the two sides of a diff differently.
bool function_matches(const std::string& symbol, const RE2& regex) {
  const auto matches = [&](const std::string& name) { return RE2::PartialMatch(name, regex); };
  return matches(symbol) || std::ranges::any_of(names_within(plain_name(symbol).name), matches);
}

std::vector<bool> stacks_matching(const Profile& profile, const RE2& regex) {
  std::vector<std::optional<bool>> name_matches(profile.strings.size());
  std::vector<bool> matches(profile.stacks.size());
  for (StackId id = 1; id < profile.stacks.size(); ++id) {
    const StringId name = profile.frames[profile.stacks[id].frame].function;
    if (!name_matches[name]) name_matches[name] = function_matches(profile.strings[name], regex);
    matches[id] = matches[profile.stacks[id].parent] || *name_matches[name];
  }
  return matches;
}

Condition frame_condition(std::string_view flag, const std::string& pattern, bool keep_matches) {
  const auto regex = std::make_shared<RE2>(pattern, RE2::Quiet);
  if (!regex->ok()) {
    throw base::UsageError(
        fmt::format("{} takes a regular expression, and '{}' is not one ({}); put \\ before a "
                    "literal ( [ + or *",
                    flag, pattern, regex->error()));
  }
  const auto test_for = [regex, keep_matches](const Profile& profile) -> RowTest {
    return [keep_matches, matches = stacks_matching(profile, *regex)](const Measure& measure,
                                                                      size_t row) {
      return matches[measure.stack[row]] == keep_matches;
    };
  };
  const auto choices = [](const Profile& profile) {
    return "its hottest functions are " +
           heaviest(profile, [&](const Measure& measure, size_t row) {
             return leaf_name(profile, measure.stack[row]);
           });
  };
  return {fmt::format("{} '{}'", flag, pattern), false, test_for, choices};
}

}  // namespace

std::vector<Condition> parse_conditions(const FilterFlags& flags) {
  std::vector<Condition> conditions;
  const auto add_tasks = [&](const Tasks& tasks, const std::vector<std::string>& lists) {
    if (!lists.empty()) conditions.push_back(task_condition(tasks, lists));
  };
  add_tasks({.flag = "--pid", .processes = true, .by_id = true}, flags.pids);
  add_tasks({.flag = "--process", .processes = true, .by_id = true, .by_name = true},
            flags.processes);
  add_tasks({.flag = "--tid", .by_id = true}, flags.tids);
  add_tasks({.flag = "--comm", .by_name = true}, flags.comms);
  add_tasks({.flag = "--thread", .by_id = true, .by_name = true}, flags.threads);
  if (!flags.cpus.empty()) conditions.push_back(needing(Field::kCpu, cpu_condition(flags.cpus)));
  if (!flags.time.empty()) conditions.push_back(needing(Field::kTime, time_condition(flags.time)));
  if (const auto spans = SpanChoice::parse(flags)) {
    conditions.push_back(span_condition(flags, *spans));
  }
  if (!flags.focus.empty()) conditions.push_back(frame_condition("--focus", flags.focus, true));
  if (!flags.ignore.empty()) conditions.push_back(frame_condition("--ignore", flags.ignore, false));
  return conditions;
}

}  // namespace flame::host::model
