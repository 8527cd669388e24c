#include "host/profiling/diff/namesake_matching.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>

#include "host/profiling/model/plain_name.h"
#include "host/profiling/model/shown_name.h"
#include "host/support/text.h"

namespace flame::host::diff {
namespace {

// Beyond this many unmatched functions of one name, they are merged without comparing each pair.
constexpr size_t kMaxCompared = 256;

struct Namesake {
  size_t side = kBefore;
  model::ShownName shown;
  // What its profile knows of it. Imported text knows only what it shows.
  std::set<std::string> parameters;
  std::set<std::string> files;
  std::set<std::string> modules;
  std::set<std::string> build_ids;
  bool is_local = false;
  std::vector<model::FrameId> frames;
  std::string common_name;
};
using Namesakes = std::vector<Namesake*>;

// A line moves with every edit above it.
std::string_view without_line(std::string_view place) {
  const size_t colon = place.rfind(':');
  const bool has_line =
      colon != support::kAbsent && support::consists_of(place.substr(colon + 1), "0123456789");
  return has_line ? place.substr(0, colon) : place;
}

bool ends_in_path(std::string_view path, std::string_view end) {
  return path.ends_with(end) && (path.size() == end.size() || path.rbegin()[end.size()] == '/');
}

// Whether what one shows fits what is known of the other.
bool fits(const model::ShownName& shown, const Namesake& other) {
  if (!shown.parameters.empty() && !other.parameters.empty() &&
      !other.parameters.contains(shown.parameters)) {
    return false;
  }
  const std::string_view place = without_line(shown.place);
  if (place.empty() || other.modules.contains(std::string(place))) return true;
  if (other.files.empty()) return other.modules.empty();
  return std::ranges::any_of(other.files, [&](const std::string& file) {
    return ends_in_path(file, place) || ends_in_path(place, file);
  });
}

// Between builds, a function may well get other parameters or move to another file. Within one
// build, these are two functions of which each side has sampled one.
void name_apart_in_one_build(Namesake& a, Namesake& b) {
  if (a.build_ids.size() != 1 || a.build_ids != b.build_ids || a.shown.text() != a.shown.name)
    return;
  const auto differ = [&](auto part) {
    return (a.*part).size() == 1 && (b.*part).size() == 1 && a.*part != b.*part;
  };
  if (differ(&Namesake::parameters)) {
    for (Namesake* one : {&a, &b}) one->common_name += *one->parameters.begin();
    return;
  }
  if (!differ(&Namesake::files) || (!a.is_local && !b.is_local)) return;
  const std::string_view first = support::file_name_of(*a.files.begin());
  const std::string_view second = support::file_name_of(*b.files.begin());
  if (first == second) return;
  a.common_name = model::ShownName{a.shown.name, "", std::string(first)}.text();
  b.common_name = model::ShownName{b.shown.name, "", std::string(second)}.text();
}

void give_one_name(const Namesakes& group) {
  model::ShownName name = group.front()->shown;
  if (group.size() == 2) {
    const model::ShownName& other = group.back()->shown;
    name.parameters = std::max(name.parameters, other.parameters);
    if (other.place.size() >= name.place.size()) name.place = other.place;
  }
  for (const Namesake* one : group.size() > 2 ? group : Namesakes()) {
    if (one->shown.parameters != name.parameters) name.parameters.clear();
    const std::string_view place = without_line(one->shown.place);
    name.place = place == without_line(name.place) ? place : "";
  }
  for (Namesake* one : group) one->common_name = name.text();
}

void match(const Namesakes& namesakes) {
  std::map<std::string, Namesakes> by_text;
  for (Namesake* one : namesakes) by_text[one->common_name].push_back(one);
  if (namesakes.size() == 2 && by_text.size() == 1) {
    name_apart_in_one_build(*namesakes[0], *namesakes[1]);
    return;
  }
  // A name with a line that both sides have may have moved on to a neighbour.
  const bool lines_have_moved = std::ranges::any_of(by_text, [](const auto& entry) {
    const std::string& place = entry.second.front()->shown.place;
    return entry.second.size() == 1 && without_line(place) != place;
  });
  Namesakes unmatched;
  for (const auto& [text, alike] : by_text) {
    const std::string& place = alike.front()->shown.place;
    if (alike.size() == 1 || (lines_have_moved && without_line(place) != place))
      unmatched.insert(unmatched.end(), alike.begin(), alike.end());
  }
  if (unmatched.size() > kMaxCompared) return give_one_name(unmatched);

  std::vector<size_t> group_of(unmatched.size());
  std::iota(group_of.begin(), group_of.end(), 0);
  for (size_t i = 0; i < unmatched.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Namesake& a = *unmatched[i];
      const Namesake& b = *unmatched[j];
      if (a.side != b.side && group_of[i] != group_of[j] && fits(a.shown, b) && fits(b.shown, a))
        std::ranges::replace(group_of, size_t{group_of[i]}, size_t{group_of[j]});
    }
  }
  std::map<size_t, Namesakes> groups;
  for (size_t i = 0; i < unmatched.size(); ++i) groups[group_of[i]].push_back(unmatched[i]);
  for (const auto& [id, group] : groups) give_one_name(group);
}

void learn(const model::Profile& profile, const model::Frame& frame, Namesake& namesake) {
  const model::Definition& definition = profile.definitions[frame.definition];
  if (definition.parameters != model::kEmptyString)
    namesake.parameters.insert(profile.strings[definition.parameters]);
  if (definition.file != model::kEmptyString) {
    namesake.files.insert(
        std::filesystem::path(profile.strings[definition.file]).lexically_normal());
  }
  namesake.is_local |= definition.is_local;
  if (frame.module == model::kNoModule) return;
  const model::Module& module = profile.modules[frame.module];
  namesake.modules.emplace(support::file_name_of(module.path));
  if (!module.build_id.empty()) namesake.build_ids.insert(module.build_id);
}

// By plain name, and by whether it is in the kernel.
using NamesakeMap = std::map<std::pair<std::string, bool>, Namesake>;

NamesakeMap functions_of(const model::Profile& profile, size_t side) {
  NamesakeMap functions;
  std::map<std::pair<model::StringId, bool>, Namesake*> by_id;
  std::set<std::pair<model::DefinitionId, model::ModuleId>> learned;
  for (model::FrameId id = 0; id < profile.frames.size(); ++id) {
    const model::Frame& frame = profile.frames[id];
    Namesake*& namesake = by_id[{frame.function, frame.kernel}];
    if (namesake == nullptr) {
      const std::string name = model::plain_name(profile.strings[frame.function]).name;
      namesake = &functions[{name, frame.kernel}];
      namesake->side = side;
      namesake->shown = model::split_name(name);
      namesake->common_name = name;
      if (!namesake->shown.parameters.empty())
        namesake->parameters.insert(namesake->shown.parameters);
      if (!namesake->shown.place.empty() && frame.definition == model::kNoDefinition)
        namesake->files.emplace(without_line(namesake->shown.place));
    }
    namesake->frames.push_back(id);
    if (frame.definition != model::kNoDefinition &&
        learned.emplace(frame.definition, frame.module).second) {
      learn(profile, frame, *namesake);
    }
  }
  return functions;
}

}  // namespace

Both<std::vector<std::string>> common_function_names(const Both<DiffInput>& inputs) {
  Both<NamesakeMap> functions;
  std::map<std::pair<std::string_view, bool>, Namesakes> by_name;
  for (const size_t side : {kBefore, kAfter}) {
    functions[side] = functions_of(*inputs[side].profile, side);
    for (auto& [key, namesake] : functions[side])
      by_name[{namesake.shown.name, key.second}].push_back(&namesake);
  }
  for (const auto& [name, namesakes] : by_name) {
    if (namesakes.front()->side != namesakes.back()->side) match(namesakes);
  }
  Both<std::vector<std::string>> names;
  for (const size_t side : {kBefore, kAfter}) {
    names[side].resize(inputs[side].profile->frames.size());
    for (const auto& [key, namesake] : functions[side]) {
      for (const model::FrameId id : namesake.frames) names[side][id] = namesake.common_name;
    }
  }
  return names;
}

}  // namespace flame::host::diff
