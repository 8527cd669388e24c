
#include "host/board/info.h"
#include "host/support/json.h"

namespace flame::host::board {
namespace {

template <typename Item>
support::Json list_of(const std::vector<Item>& items, support::Json (*convert)(const Item&)) {
  support::Json list = support::Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

support::Json cpu_json(const CpuDescription& cpu) {
  return {{"id", cpu.id},
          {"core", support::or_null(cpu.core)},
          {"isa", support::or_null(cpu.isa)},
          {"mhz", support::or_null(cpu.mhz)}};
}

support::Json cache_json(const CacheDescription& cache) {
  return {{"level", cache.level},
          {"type", support::or_null(cache.type)},
          {"size_bytes", support::or_null(cache.size_bytes)},
          {"line_bytes", support::or_null(cache.line_bytes)},
          {"ways", support::or_null(cache.ways)},
          {"shared_cpus",
           cache.shared_cpus.empty() ? support::Json() : support::Json(cache.shared_cpus)},
          {"source", cache.source}};
}

support::Json feature_json(const IsaFeature& feature) {
  return {{"name", feature.name},
          {"version", support::or_null(feature.version)},
          {"meaning", support::or_null(feature.meaning)}};
}

support::Json cluster_json(const ClusterDescription& cluster) {
  return {{"cpus", cluster.cpus},
          {"core", support::or_null(cluster.core)},
          {"core_doubt", support::or_null(cluster.core_doubt)},
          {"identifiers", support::or_null(cluster.identifiers)},
          {"cpufreq_min_mhz", support::or_null(cluster.cpufreq_min_mhz)},
          {"cpufreq_max_mhz", support::or_null(cluster.cpufreq_max_mhz)},
          {"cpufreq_current_mhz", support::or_null(cluster.cpufreq_current_mhz)},
          {"cpuinfo_mhz", support::or_null(cluster.cpuinfo_mhz)},
          {"device_tree_mhz", support::or_null(cluster.device_tree_mhz)},
          {"governor", support::or_null(cluster.governor)},
          {"caches", list_of(cluster.caches, cache_json)},
          {"tlb_entries", support::or_null(cluster.tlb_entries)},
          {"tlb_source", support::or_null(cluster.tlb_source)},
          {"instruction_tlb_entries", support::or_null(cluster.instruction_tlb_entries)},
          {"mmu", support::or_null(cluster.mmu)},
          {"vector", support::or_null(cluster.vector)},
          {"cycles", support::or_null(cluster.cycles.name)},
          {"isa", support::or_null(cluster.isa)},
          {"features", list_of(cluster.features, feature_json)}};
}

support::Json temperature_json(const TemperatureDescription& reading) {
  return {{"sensor", support::or_null(reading.sensor)}, {"celsius", reading.celsius}};
}

support::Json sampling_json(const SamplingDescription& sampling) {
  return {{"cpu_clock", support::or_null(sampling.cpu_clock.name)},
          {"kernel_stacks", sampling.kernel_stacks},
          {"user_stack_copies", sampling.user_stack_copies},
          {"whole_system", sampling.whole_system},
          {"perf_event_paranoid", support::or_null(sampling.perf_event_paranoid)},
          {"refusal", support::or_null(sampling.refusal)}};
}

}  // namespace

void write_info_json(std::ostream& out, const BoardDescription& board) {
  const support::Json json = {
      {"arch", support::or_null(board.arch)},
      {"model", support::or_null(board.model)},
      {"compatible", board.compatible},
      {"hostname", support::or_null(board.hostname)},
      {"kernel_release", support::or_null(board.kernel_release)},
      {"memory_bytes", support::or_null(board.memory_bytes)},
      {"available_memory_bytes", support::or_null(board.available_memory_bytes)},
      {"page_bytes", support::or_null(board.page_bytes)},
      {"emulator", support::or_null(board.emulator)},
      {"hypervisor", support::or_null(board.hypervisor)},
      {"cores", support::or_null(summarize_cores(board))},
      {"cpus", list_of(board.cpus, cpu_json)},
      {"clusters", list_of(board.clusters, cluster_json)},
      {"temperatures", list_of(board.temperatures, temperature_json)},
      {"sampling", board.sampling ? sampling_json(*board.sampling) : support::Json()}};
  out << support::json_text(json) << '\n';
}

}  // namespace flame::host::board
