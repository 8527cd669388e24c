#include "host/profiling/diff/programs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "host/support/text.h"

namespace flame::host::diff {
namespace {

// A function that so many programs have says nothing about which is which.
constexpr size_t kMaxOwners = 64;

using FunctionsOfPrograms = std::map<std::string, std::set<std::string_view>>;

// A program goes by its file's name, since builds lie in different directories. Different files of
// one name go by their paths.
std::vector<std::string> program_names(const model::Profile& profile) {
  std::map<std::string_view, std::set<std::string_view>> builds;
  for (const model::Module& module : profile.modules) {
    builds[support::file_name_of(module.path)].insert(module.build_id.empty() ? module.path
                                                                              : module.build_id);
  }
  std::vector<std::string> names(profile.modules.size());
  for (const model::Frame& frame : profile.frames) {
    if (frame.kernel || frame.module == model::kNoModule || !names[frame.module].empty()) continue;
    const std::string_view path = profile.modules[frame.module].path;
    const std::string_view name = support::file_name_of(path);
    if (is_executable(name))
      names[frame.module] = support::printable(builds[name].size() > 1 ? path : name);
  }
  return names;
}

// Leaves the programs that only one side has, with the functions that no other program has.
void keep_unmatched(Both<FunctionsOfPrograms>& programs) {
  std::set<std::string_view> common;
  std::erase_if(programs[kBefore], [&](const auto& before) {
    const auto after = programs[kAfter].extract(before.first);
    if (after.empty()) return false;
    common.insert(before.second.begin(), before.second.end());
    common.insert(after.mapped().begin(), after.mapped().end());
    return true;
  });
  for (FunctionsOfPrograms& side : programs) {
    for (auto& [program, functions] : side)
      std::erase_if(functions, [&](std::string_view name) { return common.contains(name); });
  }
}

// Pairs those that have most of their functions in common, the most alike first.
std::map<std::string, std::string> find_renamed(Both<FunctionsOfPrograms> programs) {
  keep_unmatched(programs);
  std::map<std::string_view, std::vector<std::string_view>> owners;
  for (const auto& [program, functions] : programs[kAfter]) {
    for (const std::string_view name : functions) owners[name].push_back(program);
  }
  std::vector<std::tuple<size_t, std::string, std::string>> pairs;
  for (const auto& [program, functions] : programs[kBefore]) {
    std::map<std::string, size_t> shared;
    for (const std::string_view name : functions) {
      if (owners[name].size() > kMaxOwners) continue;
      for (const std::string_view other : owners[name]) ++shared[std::string(other)];
    }
    for (const auto& [other, count] : shared) {
      if (2 * count >= std::min(functions.size(), programs[kAfter].at(other).size()))
        pairs.emplace_back(count, program, other);
    }
  }
  std::ranges::stable_sort(pairs, std::greater{}, [](const auto& one) { return std::get<0>(one); });
  std::map<std::string, std::string> renamed;
  std::set<std::string> taken;
  for (const auto& [count, before, after] : pairs) {
    if (!renamed.contains(before) && taken.insert(after).second) renamed[before] = after;
  }
  return renamed;
}

}  // namespace

bool is_executable(std::string_view file_name) {
  return !file_name.empty() && !file_name.starts_with('[') && !file_name.ends_with(".so") &&
         file_name.find(".so.") == support::kAbsent && !file_name.ends_with(".map");
}

Programs match_programs(const Both<DiffInput>& inputs, const Both<std::vector<std::string>>& names,
                        std::vector<std::string>& warnings) {
  Programs result;
  Both<FunctionsOfPrograms> programs;
  for (const size_t side : {kBefore, kAfter}) {
    const model::Profile& profile = *inputs[side].profile;
    result.of_module[side] = program_names(profile);
    for (model::FrameId id = 0; id < profile.frames.size(); ++id) {
      const model::ModuleId module = profile.frames[id].module;
      if (module == model::kNoModule || result.of_module[side][module].empty()) continue;
      programs[side][result.of_module[side][module]].insert(names[side][id]);
    }
  }
  const size_t before = programs[kBefore].size();
  const size_t after = programs[kAfter].size();
  if (std::min(before, after) == 0 || std::max(before, after) == 1) {
    for (std::vector<std::string>& side : result.of_module) std::ranges::fill(side, "");
    return result;
  }
  result.renamed = find_renamed(std::move(programs));
  if (result.renamed.empty()) return result;
  for (std::string& name : result.of_module[kBefore]) {
    if (const auto pair = result.renamed.find(name); pair != result.renamed.end())
      name = pair->second;
  }
  const size_t more = result.renamed.size() - 1;
  warnings.push_back(
      fmt::format("the program {} is taken to have become {}, since they have the same functions{}",
                  result.renamed.begin()->first, result.renamed.begin()->second,
                  more > 0 ? fmt::format("; likewise {} more", more) : ""));
  return result;
}

}  // namespace flame::host::diff
