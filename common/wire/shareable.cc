#include "common/wire/shareable.h"

#include <algorithm>

#include "common/base/strings.h"
#include "proto/recording.pb.h"

namespace flame::wire {
namespace {

constexpr std::string_view kWholeSystem = "the whole system";
constexpr std::string_view kWholeSystemDuring = "the whole system during ";

// "process 412 (gateway)" or "processes 1 (init), 2 (sh)", unlike a program that is named so.
bool names_processes(std::string_view target) {
  if (!target.starts_with("process ") && !target.starts_with("processes ")) return false;
  target.remove_prefix(target.find(' ') + 1);
  const size_t digits = target.find_first_not_of("0123456789");
  if (digits == std::string_view::npos) return true;
  return digits > 0 && target.substr(digits).starts_with(" (") && target.ends_with(')');
}

std::string program_of(std::string_view command) {
  const bool is_quoted = command.starts_with('"') && command.find('"', 1) == command.size() - 1;
  return is_quoted ? std::string(command) : program_name(command.substr(0, command.find(' ')));
}

// Vendors' kernels add such lines under names of their own: "Serial", "Chip ID", "eth0 MAC".
bool is_identifier(std::string_view key) {
  std::string lower(key);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  std::string letters;
  for (const std::string_view word : base::split(lower, " \t_-")) {
    if (word == "mac" || word == "sn" || word == "uid") return true;
    letters += word;
  }
  constexpr std::string_view kParts[] = {"serial", "chipid", "uniqueid", "uuid", "macaddr"};
  return std::ranges::any_of(
      kParts, [&](std::string_view part) { return letters.find(part) != std::string::npos; });
}

}  // namespace

void make_shareable(Header& header) {
  // A packed recording's target has no arguments, and may be a list.
  if (!header.packed()) header.set_target(without_arguments(header.target()));
  if (!header.board().has_facts()) return;
  BoardFacts& facts = *header.mutable_board()->mutable_facts();
  facts.set_cpuinfo(cpuinfo_without_identifiers(facts.cpuinfo()));
}

void make_shareable(Notice& notice) {
  notice.set_text(notice_without_arguments(notice.code(), notice.text()));
}

// The quotes tell a blank in the name from the one before an argument.
std::string program_name(std::string_view path) {
  const std::string name(path.substr(path.rfind('/') + 1));
  return name.find(' ') == std::string::npos ? name : '"' + name + '"';
}

std::string without_arguments(std::string_view target) {
  if (target == kWholeSystem || names_processes(target)) return std::string(target);
  if (!target.starts_with(kWholeSystemDuring)) return program_of(target);
  return std::string(kWholeSystemDuring) + program_of(target.substr(kWholeSystemDuring.size()));
}

// Only this one notice has ever quoted the target.
std::string notice_without_arguments(std::string_view code, std::string_view text) {
  constexpr std::string_view kBefore = " samples arrived: ";
  const size_t before = code == "no-samples" ? text.find(kBefore) : std::string_view::npos;
  if (before == std::string_view::npos) return std::string(text);
  const std::string_view rest = text.substr(before + kBefore.size());
  const size_t end = std::min(rest.rfind(" hardly ran or "), rest.size());
  return std::string(text.substr(0, before + kBefore.size()))
      .append(without_arguments(rest.substr(0, end)))
      .append(rest.substr(end));
}

std::string cpuinfo_without_identifiers(std::string_view cpuinfo) {
  std::string kept;
  while (!cpuinfo.empty()) {
    const std::string_view line =
        cpuinfo.substr(0, std::min(cpuinfo.find('\n'), cpuinfo.size() - 1) + 1);
    if (!is_identifier(line.substr(0, line.find(':')))) kept += line;
    cpuinfo.remove_prefix(line.size());
  }
  return kept;
}

}  // namespace flame::wire
