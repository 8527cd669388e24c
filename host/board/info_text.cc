#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "host/board/info.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::board {
namespace {

constexpr size_t kLabelColumns = 20;
constexpr size_t kLineColumns = 96;

void heading(std::ostream& out, const std::string& text) {
  out << '\n' << support::printable(text) << '\n';
}

// Wraps the value under itself. An empty one is not worth a row.
void row(std::ostream& out, const std::string& label, const std::string& value) {
  if (value.empty()) return;
  std::string line = fmt::format("  {:<{}}", support::printable(label), kLabelColumns - 3);
  const std::string text = support::printable(value);
  for (const std::string_view word : base::split(text, " ")) {
    if (line.size() > kLabelColumns && line.size() + word.size() >= kLineColumns) {
      out << line << '\n';
      line.assign(kLabelColumns - 1, ' ');
    }
    (line += ' ') += word;
  }
  out << line << '\n';
}

std::string or_unknown(const std::string& text) {
  return text.empty() ? "unknown" : text;
}

template <typename Number>
std::string if_known(fmt::format_string<const Number&> format, const std::optional<Number>& value) {
  return value ? fmt::format(format, *value) : "";
}

std::string size_if_known(std::optional<uint64_t> bytes, const std::string& suffix = "") {
  return bytes ? support::size_text(*bytes) + suffix : "";
}

void write_summary(std::ostream& out, const BoardDescription& board) {
  out << "Board\n";
  row(out, "Model", or_unknown(board.model));
  row(out, "Compatible", support::joined(board.compatible, "; "));
  row(out, "Host name", board.hostname);
  row(out, "Architecture", or_unknown(board.arch));
  row(out, "Cores", or_unknown(summarize_cores(board)));
  if (!board.kernel_release.empty()) row(out, "Kernel", "Linux " + board.kernel_release);
  row(out, "Memory",
      support::joined({size_if_known(board.memory_bytes),
                       size_if_known(board.available_memory_bytes, " available"),
                       size_if_known(board.page_bytes, " pages")}));
  if (!board.emulator.empty()) {
    row(out, "Emulator", board.emulator + ", so timings here are not a real board's");
  }
  row(out, "Virtual machine", board.hypervisor);
}

std::string clock_text(const ClusterDescription& cluster) {
  std::string cpufreq = support::joined({if_known("{:g} MHz now", cluster.cpufreq_current_mhz),
                                         if_known("from {:g}", cluster.cpufreq_min_mhz) +
                                             (cluster.cpufreq_min_mhz ? " " : "") +
                                             if_known("up to {:g} MHz", cluster.cpufreq_max_mhz)});
  if (!cpufreq.empty()) cpufreq += " (cpufreq)";
  return or_unknown(
      support::joined({cpufreq, if_known("{:g} MHz (claimed by cpuinfo)", cluster.cpuinfo_mhz),
                       if_known("{:g} MHz (claimed by the device tree)", cluster.device_tree_mhz)},
                      "; "));
}

void write_cache(std::ostream& out, const CacheDescription& cache) {
  const std::string text = support::joined(
      {cache.size_bytes ? support::size_text(*cache.size_bytes) : "size unknown",
       if_known("{}-way", cache.ways), if_known("{}-byte lines", cache.line_bytes),
       cache.shared_cpus.size() > 1 ? "shared by " + base::describe_cpus(cache.shared_cpus) : ""});
  row(out, fmt::format("L{} {}", cache.level, cache.type == "unified" ? "cache" : cache.type),
      text + (cache.source == "cpuinfo" ? " (claimed by cpuinfo)" : ""));
}

std::string tlb_text(const ClusterDescription& cluster) {
  const std::string text =
      support::joined({if_known("{} entries", cluster.tlb_entries),
                       if_known("{} for instructions", cluster.instruction_tlb_entries)});
  if (text.empty()) return "unknown";
  return text + (cluster.tlb_source == "cpuinfo" ? " (claimed by cpuinfo)"
                                                 : " (claimed by the device tree)");
}

std::string mmu_text(const std::string& mmu) {
  for (const auto& [bits, levels] : {std::pair{32, 2}, {39, 3}, {48, 4}, {57, 5}}) {
    if (mmu != fmt::format("sv{}", bits)) continue;
    return fmt::format("{}: {}-bit virtual addresses, {} levels of page tables", mmu, bits, levels);
  }
  return mmu;
}

std::string vector_text(const ClusterDescription& cluster) {
  if (cluster.vector == "1.0") return "V 1.0";
  if (cluster.vector == "0.7.1") return "0.7.1, T-Head's draft: code built for V 1.0 does not run";
  if (cluster.vector == "unknown") return "listed, but nothing tells V 1.0 from T-Head's 0.7.1";
  if (!cluster.vector.empty()) return cluster.vector;
  return cluster.isa.empty() ? "unknown" : "none listed";
}

void write_cluster(std::ostream& out, const ClusterDescription& cluster) {
  heading(out, base::describe_cpus(cluster.cpus) + ": " +
                   (cluster.core.empty() ? "unknown core" : cluster.core));
  row(out, "Identifiers", cluster.identifiers);
  row(out, "Note", cluster.core_doubt);
  row(out, "Clock", clock_text(cluster));
  row(out, "Governor", cluster.governor);
  if (cluster.caches.empty()) row(out, "Caches", "unknown");
  for (const CacheDescription& cache : cluster.caches) write_cache(out, cache);
  row(out, "TLB", tlb_text(cluster));
  row(out, "MMU", mmu_text(cluster.mmu));
  row(out, "Vectors", vector_text(cluster));
}

// Clusters with the same instruction set share one list.
void write_instruction_sets(std::ostream& out, const BoardDescription& board) {
  std::set<std::string> written;
  for (const ClusterDescription& cluster : board.clusters) {
    if (cluster.features.empty() || !written.insert(cluster.isa).second) continue;
    std::vector<uint32_t> cpus;
    for (const CpuDescription& cpu : board.cpus) {
      if (cpu.isa == cluster.isa) cpus.push_back(cpu.id);
    }
    std::string title = "Instruction set";
    if (cpus.size() < board.cpus.size()) title += " of " + base::describe_cpus(cpus);
    if (cluster.isa.starts_with("rv")) title += ": " + cluster.isa.substr(0, cluster.isa.find('_'));
    if (cluster.isa.starts_with("rv") && cluster.isa.find('_') != std::string::npos) {
      title += " and more";
    }
    heading(out, title);
    std::vector<std::string> unknown;
    for (const IsaFeature& feature : cluster.features) {
      const std::string name = support::joined({feature.name, feature.version}, " ");
      if (feature.meaning.empty()) unknown.push_back(name);
      row(out, name, feature.meaning);
    }
    row(out, "Unknown", support::joined(unknown));
  }
}

void write_cycles(std::ostream& out, const std::vector<ClusterDescription>& clusters) {
  const auto is_like_first = [&](const auto& other) { return other.cycles == clusters[0].cycles; };
  const bool alike = std::ranges::all_of(clusters, is_like_first);
  for (const ClusterDescription& cluster : clusters) {
    row(out, "cycles",
        std::string(cluster.cycles.answer) +
            (alike ? "" : " (" + base::describe_cpus(cluster.cpus) + ")"));
    if (alike) break;
  }
}

void write_sampling(std::ostream& out, const BoardDescription& board,
                    const SamplingDescription& sampling) {
  heading(out, "Sampling");
  if (sampling.refusal.empty()) {
    const auto allowed = [](bool works, int paranoid) {
      return works ? "yes" : fmt::format("no: needs root, or perf_event_paranoid {}", paranoid);
    };
    write_cycles(out, board.clusters);
    row(out, "cpu-clock", std::string(sampling.cpu_clock.answer));
    row(out, "Stack copies",
        sampling.user_stack_copies ? "yes" : "no: callers can come only from frame pointers");
    row(out, "Kernel stacks", allowed(sampling.kernel_stacks, 1));
    row(out, "Whole system", allowed(sampling.whole_system, 0));
  }
  row(out, "Refused", sampling.refusal);
  row(out, "Setting", if_known("kernel.perf_event_paranoid is {}", sampling.perf_event_paranoid));
}

}  // namespace

void write_info_text(std::ostream& out, const BoardDescription& board) {
  write_summary(out, board);
  for (const ClusterDescription& cluster : board.clusters) write_cluster(out, cluster);
  write_instruction_sets(out, board);
  if (!board.temperatures.empty()) heading(out, "Temperatures");
  for (const TemperatureDescription& reading : board.temperatures) {
    row(out, or_unknown(reading.sensor), fmt::format("{:.1f} \u00b0C", reading.celsius));
  }
  if (board.sampling) write_sampling(out, board, *board.sampling);
}

}  // namespace flame::host::board
