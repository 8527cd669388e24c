#include "host/profiling/page/page_overview.h"

#include <nlohmann/json.hpp>

#include "host/profiling/views/overview_report.h"
#include "host/support/text.h"

namespace flame::host::page {

nlohmann::json page_overview_json(const model::Profile& profile, const views::FunctionTable& table,
                                  const views::Overview& overview) {
  const auto items_json = [&](const std::vector<views::OverviewWords::Item>& items) {
    nlohmann::json list = nlohmann::json::array();
    for (const views::OverviewWords::Item& item : items) {
      list.push_back({{"name", item.name},
                      {"share", item.share},
                      {"detail", support::joined({item.source, item.callee})}});
      if (item.frame) list.back()["function"] = table.of_frame[*item.frame];
      if (item.thread) list.back()["function"] = table.process_and_threads[*item.thread].first;
    }
    return list;
  };
  const views::OverviewWords words(profile, overview);
  return {{"processes", items_json(words.processes)},
          {"own", items_json(words.own)},
          {"ownNote", words.own_note},
          {"isOwnGuessed", overview.basis == views::OwnCode::Basis::kGuess},
          {"path", items_json(words.path)},
          {"pathShare", words.path_share}};
}

}  // namespace flame::host::page
