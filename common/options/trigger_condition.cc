#include "common/options/trigger_condition.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>

#include "common/base/edit_distance.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/options/recording_options.h"

namespace flame::options {
namespace {

using Condition = wire::TriggerCondition;

// No process is this small, so the unit was forgotten.
constexpr uint64_t kLeastRssBytes = 64 << 10;
constexpr double kLeastLimit = 0.01;
constexpr double kMostCpuPercent = 100 * 8192;
constexpr double kMostCelsius = 200;
constexpr double kMostSpanNs = 1e15;

struct Quantity {
  std::string_view name;
  Condition::Kind kind;
  std::string_view example;
  std::string_view other_names;  // What people may try instead.
};

constexpr Quantity kQuantities[] = {
    {"cpu", Condition::KIND_CPU, "cpu>80", "load usage util busy"},
    {"rss", Condition::KIND_RSS, "rss>200M", "mem memory ram heap"},
    {"temp", Condition::KIND_TEMPERATURE, "temp>85", "temperature thermal heat"},
    {"span", Condition::KIND_SPAN, "span:frame>20ms", "latency slow"},
};

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

// A number and one of the units, which are in lower case, as that number times the unit's factor.
std::optional<double> amount_in(std::string_view text,
                                std::initializer_list<std::pair<std::string_view, double>> units) {
  const std::string number(text.substr(0, text.find_first_not_of("0123456789.")));
  const std::string unit = lower_case(base::trimmed(text.substr(number.size())));
  char* end = nullptr;
  const double count = std::strtod(number.c_str(), &end);
  for (const auto& [name, factor] : units) {
    if (name == unit && *end == '\0' && count * factor >= kLeastLimit) return count * factor;
  }
  return std::nullopt;
}

class ConditionParser {
 public:
  explicit ConditionParser(std::string_view text) : text_(text) {}

  Condition parse() const {
    const std::string_view text = base::trimmed(text_);
    const std::string_view word = text.substr(0, text.find_first_of(" \t:<>=0123456789"));
    const Quantity& quantity = find_quantity(lower_case(word));
    const std::string example = "'" + std::string(quantity.example) + "'";
    const std::string_view rest = base::trimmed(text.substr(word.size()));
    // The last, since a function's name may have one.
    const size_t sign = rest.rfind('>');
    if (sign == std::string_view::npos) {
      refuse(rest.find_first_of("<=") != std::string_view::npos
                 ? "a trigger fires above a limit; write it like " + example
                 : "it has no limit; write it like " + example +
                       ", with the quotes, since a shell takes > for a redirection");
    }
    const std::string_view between = base::trimmed(rest.substr(0, sign));
    std::string_view limit = rest.substr(sign + 1);
    if (limit.starts_with('=')) limit.remove_prefix(1);

    Condition condition;
    condition.set_kind(quantity.kind);
    if (quantity.kind == Condition::KIND_SPAN) {
      if (between.starts_with(':'))
        condition.set_span_name(std::string(base::trimmed(between.substr(1))));
      if (condition.span_name().empty()) refuse("it names no span; write it like " + example);
    } else if (!between.empty()) {
      refuse("write it like " + example);
    }
    condition.set_limit(parse_limit(quantity.kind, base::trimmed(limit), example));
    return condition;
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    throw base::UsageError("--trigger '" + std::string(text_) + "' is not a condition: " + why);
  }

  const Quantity& find_quantity(const std::string& word) const {
    const Quantity* nearest = nullptr;
    size_t least_distance = std::min<size_t>(word.size(), 3);
    for (const Quantity& quantity : kQuantities) {
      if (word == quantity.name) return quantity;
      if (word == "temperature" && quantity.kind == Condition::KIND_TEMPERATURE) return quantity;
      const bool is_synonym = std::ranges::count(base::split(quantity.other_names, " "), word) > 0;
      const size_t distance = is_synonym ? 0 : base::edit_distance(word, quantity.name);
      if (distance >= least_distance) continue;
      least_distance = distance;
      nearest = &quantity;
    }
    if (word == "exit" || word == "crash" || word == "signal" || word.ends_with("usr")) {
      refuse("SIGUSR2 and the target's exit always trigger, so leave it out");
    }
    if (nearest != nullptr) {
      refuse("did you mean " + std::string(nearest->name) + ", as in '" +
             std::string(nearest->example) + "'?");
    }
    refuse("use 'cpu>PERCENT', 'rss>SIZE', 'temp>CELSIUS' or 'span:NAME>TIME'");
  }

  double parse_limit(Condition::Kind kind, std::string_view text,
                     const std::string& example) const {
    const auto checked = [&](std::optional<double> limit, double most, const std::string& what) {
      if (!limit || *limit > most) refuse("its limit must be " + what + ", as in " + example);
      return *limit;
    };
    switch (kind) {
      case Condition::KIND_CPU:
        return checked(amount_in(text, {{"", 1}, {"%", 1}}), kMostCpuPercent,
                       "a percentage of one core above 0");
      case Condition::KIND_TEMPERATURE:
        return checked(amount_in(text, {{"", 1}, {"c", 1}, {"°c", 1}, {"°", 1}, {"℃", 1}}),
                       kMostCelsius, "in degrees Celsius, up to 200");
      case Condition::KIND_SPAN:
        return checked(amount_in(text, {{"ns", 1},
                                        {"us", 1e3},
                                        {"µs", 1e3},
                                        {"μs", 1e3},
                                        {"ms", 1e6},
                                        {"s", 1e9},
                                        {"sec", 1e9},
                                        {"m", 60e9},
                                        {"min", 60e9},
                                        {"h", 3600e9}}),
                       kMostSpanNs, "a time with its unit");
      default:
        return checked(rss_limit(text), 0x1p50, "a size of at least 64K");
    }
  }

  static std::optional<double> rss_limit(std::string_view text) try {
    const uint64_t bytes = parse_size_bytes("rss", text);
    return bytes < kLeastRssBytes ? std::nullopt : std::optional(static_cast<double>(bytes));
  } catch (const base::UsageError&) {
    return std::nullopt;
  }

  std::string_view text_;
};

}  // namespace

wire::TriggerCondition parse_trigger_condition(std::string_view text) {
  return ConditionParser(text).parse();
}

void add_triggers(const std::vector<std::string>& texts, wire::StartRecording& request) {
  const bool is_whole_system =
      request.whole_system() ||
      (request.pids().empty() && request.process_name().empty() && request.command().empty());
  std::set<std::string> known;
  for (const std::string& text : texts) {
    const Condition condition = parse_trigger_condition(text);
    if (condition.kind() == Condition::KIND_RSS && is_whole_system) {
      throw base::UsageError("--trigger '" + text +
                             "' needs a process, since the whole system has no RSS; choose one "
                             "with -p, --name or -- COMMAND");
    }
    if (known.insert(condition.SerializeAsString()).second) *request.add_triggers() = condition;
  }
  if (!texts.empty() && request.keep_ms() == 0) {
    throw base::UsageError(
        "--trigger saves the recent past, so say how much of it to hold, as in --keep 30s");
  }
}

}  // namespace flame::options
