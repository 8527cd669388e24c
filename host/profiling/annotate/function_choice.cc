#include "host/profiling/annotate/function_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "common/base/edit_distance.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/profiling/model/plain_name.h"
#include "host/profiling/model/shown_name.h"
#include "host/profiling/symbolize/demangle.h"
#include "host/render/labels.h"
#include "host/support/text.h"

namespace flame::host::annotate {
namespace {

constexpr size_t kMaxSuggestions = 5;
constexpr size_t kSuggestionColumns = 72;

struct Candidate {
  std::vector<model::FrameId> frames;  // Those with samples.
  uint64_t self = 0;
  bool unnamed = false;
};
using Candidates = std::map<std::string, Candidate>;  // By plain name.

Candidates candidates_of(const model::Profile& profile, const model::Measure& measure) {
  std::vector<uint64_t> below(profile.stacks.size());
  std::vector<uint64_t> self(profile.frames.size());
  std::vector<bool> sampled(profile.frames.size());
  for (size_t row = 0; row < measure.size(); ++row) {
    const model::StackId stack = measure.stack[row];
    below[stack] += measure.weight[row];
    if (stack != model::kEmptyStack) self[profile.stacks[stack].frame] += measure.weight[row];
  }
  for (model::StackId stack = below.size() - 1; stack != model::kEmptyStack; --stack) {
    below[profile.stacks[stack].parent] += below[stack];
    if (below[stack] > 0) sampled[profile.stacks[stack].frame] = true;
  }
  Candidates candidates;
  for (model::FrameId id = 0; id < profile.frames.size(); ++id) {
    const model::Frame& frame = profile.frames[id];
    if (frame.kind == model::FunctionKind::kTruncated) continue;
    Candidate& candidate = candidates[model::plain_name(profile.strings[frame.function]).name];
    if (sampled[id]) candidate.frames.push_back(id);
    candidate.self += self[id];
    candidate.unnamed = frame.kind == model::FunctionKind::kUnnamed;
  }
  return candidates;
}

// Also as folded text, a report or nm spells it.
std::string plain_query(const std::string& typed) {
  std::string name(base::trimmed(typed));
  if (name.ends_with("_[k]") || name.ends_with(" [k]")) name.resize(name.size() - 4);
  return model::plain_name(symbolize::demangle(name).value_or(name)).name +
         symbolize::demangled_parameters(name);
}

std::string without_parameters(const std::string& name) {
  const size_t close = name.rfind(')');
  if (close == support::kAbsent || name.find("::", close) != support::kAbsent) return name;
  for (size_t open = close + 1, depth = 0; open-- > 0;) {
    if (name[open] == ')') ++depth;
    if (name[open] != '(' || --depth > 0) continue;
    const std::string_view before = base::trimmed(std::string_view(name).substr(0, open));
    return before.ends_with("operator") ? name.substr(0, close + 1) : std::string(before);
  }
  return name;
}

std::string without_spaces(std::string name) {
  std::erase(name, ' ');
  return name;
}

// Without template arguments and ABI tags. An operator's own brackets stay.
std::string without_arguments(const std::string& name) {
  std::string bare;
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    if (depth == 0 && bare.ends_with("operator")) return bare + name.substr(at);
    if (name[at] == '<' || name[at] == '[') ++depth;
    if (depth == 0) bare += name[at];
    if (depth > 0 && (name[at] == '>' || name[at] == ']')) --depth;
  }
  return bare;
}

// "const char*" is the same as "char const*".
std::string respelled(const std::string& name) {
  model::ShownName shown = model::split_name(name);
  std::string& list = shown.parameters;
  constexpr std::string_view kConst = "const ";
  for (size_t at = 0; (at = list.find(kConst, at + 1)) != support::kAbsent;) {
    const size_t before = list.find_last_not_of(' ', at - 1);
    if (list[before] != '(' && list[before] != ',') continue;
    list.erase(at, kConst.size());
    size_t end = at;
    for (int depth = 0; end < list.size(); ++end) {
      depth += list[end] == '<' ? 1 : list[end] == '>' ? -1 : 0;
      if (depth == 0 && support::consists_of(list.substr(end, 1), "*&,)")) break;
    }
    list.insert(end, " const");
    at = end + 1;
  }
  return without_spaces(shown.text());
}

bool ends_in_scopes(const std::string& name, const std::string& end) {
  return name == end || name.ends_with("::" + end);
}

// "ns::Map<int>::Find" gives "find".
std::string last_word(const std::string& name) {
  const std::string bare = without_arguments(model::split_name(name).name);
  return support::ascii_lower(bare.substr(bare.rfind(':') + 1));
}

std::string suggestions(const Candidates& candidates, const std::string& query) {
  const std::string word = last_word(query);
  const size_t too_far = word.size() / 3 + 2;
  std::vector<std::tuple<size_t, int64_t, std::string>> ranked;
  for (const auto& [name, candidate] : candidates) {
    if (candidate.frames.empty() || candidate.unnamed) continue;
    const size_t limit = name.find(query) == support::kAbsent ? too_far : too_far - 1;
    ranked.emplace_back(std::min(base::edit_distance(word, last_word(name)), limit),
                        -static_cast<int64_t>(candidate.self), name);
  }
  if (ranked.empty()) return "no sampled function has a name";
  std::ranges::sort(ranked);
  const bool some_are_near = std::get<0>(ranked.front()) < too_far;
  std::vector<std::string> names;
  for (const auto& [distance, self, name] : ranked) {
    if (names.size() == kMaxSuggestions || (some_are_near && distance == too_far)) break;
    names.push_back(render::fit_label(name, kSuggestionColumns));
  }
  return (some_are_near ? "did you mean " + support::joined(names) + "?"
                        : "the hottest are " + support::joined(names));
}

Candidates matching(const Candidates& candidates, const std::string& query) {
  const std::string bare = without_spaces(without_parameters(query));
  const std::string whole = respelled(query);
  const std::function<bool(const std::string&)> tests[] = {
      [&](const std::string& name) { return name == query; },
      [&](const std::string& name) {
        return whole != bare && ends_in_scopes(respelled(name), whole);
      },
      [&](const std::string& name) { return without_spaces(name) == bare; },
      [&](const std::string& name) {
        return ends_in_scopes(without_spaces(name), bare) ||
               ends_in_scopes(without_spaces(without_arguments(name)), bare);
      }};
  Candidates found;
  for (const auto& passes : tests) {
    for (const auto& candidate : candidates) {
      if (std::ranges::any_of(model::names_within(candidate.first), passes))
        found.insert(candidate);
    }
    if (!found.empty()) break;
  }
  return found;
}

}  // namespace

std::vector<model::FrameId> frames_named(const model::Profile& profile,
                                         const model::Measure& measure, const std::string& name) {
  const Candidates candidates = candidates_of(profile, measure);
  const std::string query = plain_query(name);
  const Candidates found = matching(candidates, query);
  if (found.empty()) {
    throw base::Error(fmt::format("no sample is in a function named {}; {}", name,
                                  suggestions(candidates, without_parameters(query))));
  }
  std::vector<model::FrameId> frames;
  for (const auto& [plain, candidate] : found) {
    if (candidate.unnamed) {
      throw base::Error(name +
                        " is an address with no symbol; give the unstripped binary or its debug " +
                        "file with -s, and name the function");
    }
    frames.insert(frames.end(), candidate.frames.begin(), candidate.frames.end());
  }
  if (frames.empty()) {
    throw base::Error(fmt::format(
        "{} has no samples of {} here; try another --view, or fewer filters", name, measure.name));
  }
  return frames;
}

}  // namespace flame::host::annotate
