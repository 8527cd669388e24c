#include "host/profiling/diff/matching.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "common/base/strings.h"
#include "host/profiling/diff/namesake_matching.h"
#include "host/profiling/diff/programs.h"
#include "host/profiling/model/plain_name.h"
#include "host/profiling/views/own_code.h"
#include "host/profiling/views/thread_groups.h"
#include "host/support/text.h"

namespace flame::host::diff {
namespace {

constexpr size_t kCommBytes = 15;
constexpr std::string_view kHexDigits = "0123456789abcdef";

// "libz.so" for "libz.so.1.3+0x4f0", since an upgrade changes both numbers.
std::optional<std::string_view> module_of_address(std::string_view name) {
  const size_t plus = name.rfind("+0x");
  if (plus == support::kAbsent || !support::consists_of(name.substr(plus + 3), kHexDigits))
    return std::nullopt;
  const size_t version = name.substr(0, plus).find(".so.");
  return name.substr(0, version == support::kAbsent ? plus : version + 3);
}

class Matcher {
 public:
  Matcher(const Both<DiffInput>& inputs, std::vector<std::string>& warnings)
      : inputs_(inputs), warnings_(warnings) {
    intern({.name = "all", .kind = model::FunctionKind::kAll});
  }

  Matching match() && {
    Both<std::vector<std::string>> names = common_function_names(inputs_);
    programs_ = match_programs(inputs_, names, warnings_);
    for (const auto& [before, after] : programs_.renamed)
      renamed_comms_[comm_of(before)] = comm_of(after);
    const std::set<std::string> in_several = names_in_several_programs(names);
    for (const size_t side : {kBefore, kAfter}) {
      const model::Profile& profile = *inputs_[side].profile;
      for (model::FrameId id = 0; id < profile.frames.size(); ++id) {
        const model::Frame& frame = profile.frames[id];
        // A name that has had its file added has lost its suffix.
        const model::StringId symbol = frame.definition == model::kNoDefinition
                                           ? frame.function
                                           : profile.definitions[frame.definition].name;
        model::PlainName plain{std::move(names[side][id]),
                               model::plain_name(profile.strings[symbol]).piece};
        const std::string_view program =
            in_several.contains(plain.name) ? program_of(side, frame) : "";
        const MatchedFrame matched = match_frame(std::move(plain), frame, program);
        result_.of_frame[side].push_back(matched);
        if (frame.module != model::kNoModule)
          modules_[matched.function][side].insert(
              support::file_name_of(profile.modules[frame.module].path));
      }
    }
    name_modules();
    for (const size_t side : {kBefore, kAfter}) mark_own_code(side);
    for (const size_t side : {kBefore, kAfter}) find_roots(side);
    match_roots();
    result_.has_several_programs |= has_several_processes();
    return std::move(result_);
  }

 private:
  using Key = std::tuple<std::string, model::FunctionKind, bool, std::string>;

  static std::string comm_of(std::string_view program) {
    return std::string(support::file_name_of(program).substr(0, kCommBytes));
  }

  std::string_view program_of(size_t side, const model::Frame& frame) const {
    if (frame.module == model::kNoModule) return "";
    return programs_.of_module[side][frame.module];
  }

  // Any other function is matched wherever it is, since it may have moved to a library.
  std::set<std::string> names_in_several_programs(const Both<std::vector<std::string>>& names) {
    std::map<std::string_view, std::string_view> first_owners;
    std::set<std::string> found;
    for (const size_t side : {kBefore, kAfter}) {
      for (model::FrameId id = 0; id < names[side].size(); ++id) {
        const std::string_view program = program_of(side, inputs_[side].profile->frames[id]);
        if (program.empty()) continue;
        result_.has_several_programs = true;
        if (first_owners.try_emplace(names[side][id], program).first->second != program)
          found.insert(names[side][id]);
      }
    }
    return found;
  }

  // Where the function is now. Libraries of different processes may each have one of its name.
  void name_modules() {
    for (const auto& [id, sides] : modules_) {
      const std::set<std::string_view>& names = sides[sides[kAfter].empty() ? kBefore : kAfter];
      result_.functions[id].module =
          names.size() > 2 ? fmt::format("{} modules", names.size())
                           : support::printable(fmt::to_string(fmt::join(names, ", ")));
    }
  }

  void mark_own_code(size_t side) {
    const model::Profile& profile = *inputs_[side].profile;
    const views::OwnCode own(profile);
    std::set<model::ModuleId> own_modules;
    for (model::FrameId id = 0; id < profile.frames.size(); ++id) {
      if (own.of_frame[id]) own_modules.insert(profile.frames[id].module);
    }
    for (model::FrameId id = 0; id < profile.frames.size(); ++id) {
      if (!own_modules.contains(profile.frames[id].module)) continue;
      std::optional<bool>& is_own = result_.functions[result_.of_frame[side][id].function].is_own;
      is_own = is_own == true || own.of_frame[id];
    }
  }

  // Folded text has ':' for ';', and no modules.
  static Key key_of(DiffFunction function) {
    std::ranges::replace(function.name, ';', ':');
    return {std::move(function.name), function.kind, function.kernel, std::move(function.program)};
  }

  views::FunctionId intern(const DiffFunction& function) {
    const auto [entry, added] = ids_.try_emplace(key_of(function), result_.functions.size());
    if (added) result_.functions.push_back(function);
    DiffFunction& known = result_.functions[entry->second];
    known.name = std::max(known.name, function.name);
    return entry->second;
  }

  MatchedFrame match_frame(model::PlainName plain, const model::Frame& frame,
                           std::string_view program) {
    DiffFunction function{
        .name = std::move(plain.name), .kernel = frame.kernel, .program = std::string(program)};
    if (const auto owner = module_of_address(function.name)) {
      function.name = std::string(*owner) + " (no symbols)";
      function.kind = model::FunctionKind::kUnnamed;
    } else if (function.name == model::kTruncatedName) {
      function.kind = model::FunctionKind::kTruncated;
    }
    return {intern(function), plain.piece};
  }

  bool is_bare(size_t side) const { return model::has_bare_stacks(*inputs_[side].profile); }

  std::string comm_text(size_t side, model::StringId text) const {
    std::string name = support::printable(base::trimmed(inputs_[side].profile->strings[text]));
    std::ranges::replace(name, ';', ':');
    const auto renamed = side == kBefore ? renamed_comms_.find(name) : renamed_comms_.end();
    return renamed == renamed_comms_.end() ? name : renamed->second;
  }

  // Only where that tells the thread from another program's, and both sides know the process.
  std::string process_of(size_t side, uint32_t thread) const {
    if (is_bare(side) || !has_several_processes()) return "";
    const model::Thread& entry = inputs_[side].profile->threads[thread];
    const std::string name = comm_text(side, entry.process_name);
    return processes_[1 - side].contains(name) && entry.name != entry.process_name ? name : "";
  }

  bool has_several_processes() const {
    return processes_[kBefore].size() > 1 || processes_[kAfter].size() > 1;
  }

  // Only those with samples: a filter leaves the others in the profile.
  void find_roots(size_t side) {
    const model::Profile& profile = *inputs_[side].profile;
    const model::Measure& measure = *inputs_[side].measure;
    std::set<uint32_t> ids;
    for (size_t i = 0; i < measure.size(); ++i) {
      model::StackId first = measure.stack[i];
      if (!is_bare(side)) {
        ids.insert(measure.thread[i]);
      } else if (first != model::kEmptyStack) {
        while (profile.stacks[first].parent != model::kEmptyStack)
          first = profile.stacks[first].parent;
        ids.insert(profile.stacks[first].frame);
      }
    }
    for (const uint32_t id : ids) {
      const model::StringId text =
          is_bare(side) ? profile.frames[id].function : profile.threads[id].name;
      const std::string name = comm_text(side, text);
      if (!is_bare(side) && profile.threads[id].process_name != model::kEmptyString)
        processes_[side].insert(comm_text(side, profile.threads[id].process_name));
      roots_[side][name.empty() ? "[unknown]" : name].push_back(id);
    }
  }

  // Folded text need not start with a comm. Only a recording on the other side can tell.
  bool is_thread(size_t side, const std::string& name) const {
    if (!is_bare(side)) return true;
    if (is_bare(1 - side)) return false;
    const views::FunctionId function =
        result_.of_frame[side][roots_[side].at(name).front()].function;
    return roots_[1 - side].contains(name) ||
           std::ranges::count(result_.of_frame[1 - side], function, &MatchedFrame::function) == 0;
  }

  // Numbers go only where that pairs roots which would otherwise be one added, one removed.
  Both<std::map<std::string, std::string>> common_names() const {
    Both<std::map<std::string, std::string>> names;
    std::map<std::string, Both<bool>> seen;
    std::set<std::string> unpaired;
    for (const size_t side : {kBefore, kAfter}) {
      for (const auto& [name, ids] : roots_[side]) {
        const std::string& family = names[side][name] =
            views::unnumbered(name, is_thread(side, name));
        seen[family][side] = true;
        if (!roots_[1 - side].contains(name)) unpaired.insert(family);
      }
    }
    for (auto& side : names) {
      for (auto& [name, family] : side) {
        if (!unpaired.contains(family) || seen[family] != Both<bool>{true, true}) family = name;
      }
    }
    return names;
  }

  views::FunctionId root_box(size_t side, const std::string& name, const std::string& common,
                             uint32_t id) {
    if (is_thread(side, name)) {
      return intern(
          {.name = common, .kind = model::FunctionKind::kThread, .program = process_of(side, id)});
    }
    if (common == name) return result_.of_frame[side][id].function;
    if (!std::exchange(warned_of_numbers_, true)) {
      warnings_.push_back("first frames that differ only in numbers are treated as threads and " +
                          ("merged, such as " + name + " into " + common));
    }
    return intern({.name = common});
  }

  void match_roots() {
    const auto names = common_names();
    std::map<views::FunctionId, Both<bool>> sides_of;
    for (const size_t side : {kBefore, kAfter}) {
      for (const auto& [name, ids] : roots_[side]) {
        for (const uint32_t id : ids) {
          const views::FunctionId box = root_box(side, name, names[side].at(name), id);
          result_.of_root[side][id] = box;
          sides_of[box][side] = true;
        }
      }
    }
    const auto on_both = [](const auto& entry) { return entry.second == Both<bool>{true, true}; };
    if (roots_[kBefore].empty() || roots_[kAfter].empty()) return;
    if (std::ranges::none_of(sides_of, on_both)) match_without_threads();
  }

  // A renamed program would otherwise have every stack removed and added again.
  void match_without_threads() {
    size_t dropped = 0;
    for (auto& boxes : result_.of_root) {
      dropped += std::erase_if(boxes, [&](const auto& entry) {
        return result_.functions[entry.second].kind == model::FunctionKind::kThread;
      });
    }
    warnings_.emplace_back(
        dropped > 0 ? "the profiles share no thread name, so stacks are matched without one"
                    : "the profiles share no first frame, so no stack matches; if it is the name "
                      "of a program that was renamed, make it the same in both files");
  }

  const Both<DiffInput>& inputs_;
  std::vector<std::string>& warnings_;
  bool warned_of_numbers_ = false;
  Matching result_;
  std::map<Key, views::FunctionId> ids_;
  Programs programs_;
  std::map<std::string, std::string> renamed_comms_;
  std::map<views::FunctionId, Both<std::set<std::string_view>>> modules_;
  Both<std::set<std::string>> processes_;                     // The names of those with samples.
  Both<std::map<std::string, std::vector<uint32_t>>> roots_;  // Keys of of_root, by name.
};

}  // namespace

Matching match_names(const Both<DiffInput>& inputs, std::vector<std::string>& warnings) {
  return Matcher(inputs, warnings).match();
}

}  // namespace flame::host::diff
