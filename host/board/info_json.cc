
#include "host/board/info.h"
#include "host/support/json.h"

namespace flame {
namespace {

template <typename Item>
Json list_of(const std::vector<Item>& items, Json (*convert)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json cpu_json(const CpuDescription& cpu) {
  return {{"id", cpu.id},
          {"core", or_null(cpu.core)},
          {"isa", or_null(cpu.isa)},
          {"mhz", or_null(cpu.mhz)}};
}

Json cache_json(const CacheDescription& cache) {
  return {{"level", cache.level},
          {"type", or_null(cache.type)},
          {"size_bytes", or_null(cache.size_bytes)},
          {"line_bytes", or_null(cache.line_bytes)},
          {"ways", or_null(cache.ways)},
          {"shared_cpus", cache.shared_cpus.empty() ? Json() : Json(cache.shared_cpus)},
          {"source", cache.source}};
}

Json feature_json(const IsaFeature& feature) {
  return {{"name", feature.name},
          {"version", or_null(feature.version)},
          {"meaning", or_null(feature.meaning)}};
}

Json cluster_json(const ClusterDescription& cluster) {
  return {{"cpus", cluster.cpus},
          {"core", or_null(cluster.core)},
          {"core_doubt", or_null(cluster.core_doubt)},
          {"identifiers", or_null(cluster.identifiers)},
          {"cpufreq_min_mhz", or_null(cluster.cpufreq_min_mhz)},
          {"cpufreq_max_mhz", or_null(cluster.cpufreq_max_mhz)},
          {"cpufreq_current_mhz", or_null(cluster.cpufreq_current_mhz)},
          {"cpuinfo_mhz", or_null(cluster.cpuinfo_mhz)},
          {"device_tree_mhz", or_null(cluster.device_tree_mhz)},
          {"governor", or_null(cluster.governor)},
          {"caches", list_of(cluster.caches, cache_json)},
          {"tlb_entries", or_null(cluster.tlb_entries)},
          {"tlb_source", or_null(cluster.tlb_source)},
          {"instruction_tlb_entries", or_null(cluster.instruction_tlb_entries)},
          {"mmu", or_null(cluster.mmu)},
          {"vector", or_null(cluster.vector)},
          {"cycles", or_null(cluster.cycles)},
          {"isa", or_null(cluster.isa)},
          {"features", list_of(cluster.features, feature_json)}};
}

Json temperature_json(const TemperatureDescription& reading) {
  return {{"sensor", or_null(reading.sensor)}, {"celsius", reading.celsius}};
}

Json sampling_json(const SamplingDescription& sampling) {
  return {{"cpu_clock", or_null(sampling.cpu_clock)},
          {"kernel_stacks", sampling.kernel_stacks},
          {"user_stack_copies", sampling.user_stack_copies},
          {"whole_system", sampling.whole_system},
          {"perf_event_paranoid", or_null(sampling.perf_event_paranoid)},
          {"refusal", or_null(sampling.refusal)}};
}

}  // namespace

void write_info_json(std::ostream& out, const BoardDescription& board) {
  const Json json = {{"arch", or_null(board.arch)},
                     {"model", or_null(board.model)},
                     {"compatible", board.compatible},
                     {"hostname", or_null(board.hostname)},
                     {"kernel_release", or_null(board.kernel_release)},
                     {"memory_bytes", or_null(board.memory_bytes)},
                     {"available_memory_bytes", or_null(board.available_memory_bytes)},
                     {"page_bytes", or_null(board.page_bytes)},
                     {"emulator", or_null(board.emulator)},
                     {"hypervisor", or_null(board.hypervisor)},
                     {"cores", or_null(summarize_cores(board))},
                     {"cpus", list_of(board.cpus, cpu_json)},
                     {"clusters", list_of(board.clusters, cluster_json)},
                     {"temperatures", list_of(board.temperatures, temperature_json)},
                     {"sampling", board.sampling ? sampling_json(*board.sampling) : Json()}};
  out << json_text(json) << '\n';
}

}  // namespace flame
