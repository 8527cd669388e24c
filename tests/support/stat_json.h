#pragma once

#include <nlohmann/json.hpp>

#include "common/base/error.h"
#include "tests/support/process.h"

namespace flame::test {

// What `stat --json` printed. These throw if it failed, or lacks what is asked for.
struct StatJson {
  explicit StatJson(const RunResult& result) : messages(result.err) {
    if (result.status != 0) throw base::Error("stat failed: " + result.err);
    json = nlohmann::json::parse(result.out);
  }

  const nlohmann::json& counter(const std::string& name) const {
    for (const nlohmann::json& entry : json.at("counters")) {
      if (entry.at("name") == name) return entry;
    }
    throw base::Error("no " + name + " in " + json.dump());
  }
  double value(const std::string& name) const { return counter(name).at("value"); }
  // As tests/workloads/counted.c prints them.
  double true_switches() const {
    return std::stod(messages.substr(messages.rfind("switches: ") + 10));
  }

  nlohmann::json json;
  std::string messages;
};

}  // namespace flame::test
