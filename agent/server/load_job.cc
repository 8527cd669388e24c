#include "agent/server/load_job.h"

#include "agent/bench/user_program.h"
#include "agent/probes/registry.h"
#include "agent/server/session.h"
#include "agent/stress/stress.h"
#include "common/probes/load_errors.h"

namespace flame::agent::server {

LoadJob::LoadJob(Link& link, const probes::HostRoute& route)
    : link_(link),
      host_name_(route.host ? route.host->text()
                            : "the host of process " + std::to_string(::getpid())),
      host_(route, [this](const wire::NetworkOffer& offer) {
        wire::Reply reply;
        *reply.mutable_network_offer() = offer;
        post(reply);
      }) {}

LoadJob::~LoadJob() {
  stop();
  if (is_running()) thread_.join();
}

void LoadJob::upload(const wire::Upload& piece) {
  bench::Uploads files = std::exchange(uploads_, {});
  bench::add_upload(files, piece);
  uploads_ = std::move(files);
}

void LoadJob::start_bench(const wire::StartBench& request) {
  bench::Uploads files = std::exchange(uploads_, {});
  std::vector<probes::Probe> probes = probes::choose_probes(request);
  bench::BenchContext context{request.quick(), flame::probes::parse_probe_settings(request),
                              &host_};
  if (request.has_program()) {
    context.program = std::make_shared<bench::UserProgram>(request.program(), std::move(files));
    probes.assign(1, {.name = context.program->title()});
  }
  start("a benchmark", "the benchmark broke off: ", [this, probes, context](wire::Reply& last) {
    *last.mutable_bench_record() = bench::run_bench(probes, context, stop_, *this);
  });
}

void LoadJob::start_stress(const wire::StartStress& request) {
  start("a stress run", "", [this, request](wire::Reply& last) {
    *last.mutable_stress_record() =
        stress::run_stress(request, stop_, [this](const wire::StressRecord& record) {
          wire::Reply reply;
          *reply.mutable_stress_record() = record;
          post(reply);
        });
  });
}

void LoadJob::start(const char* kind, const char* failure_prefix, const Work& work) {
  if (is_running()) {
    throw flame::probes::BusyError(
        "the board is busy with this connection's benchmark or stress run; stop it first");
  }
  bench::BoardClaim claim(kind + (" for " + host_name_));
  stop_ = false;
  thread_ = std::thread([this, failure_prefix, work] { run(failure_prefix, work); });
  claim_ = std::move(claim);
  alive_ = link_.keep_alive();
}

// The last reply goes out only now, so that a host that has it can start again at once.
void LoadJob::finish(const wire::Reply& last) {
  thread_.join();
  claim_.reset();
  alive_.reset();
  link_.send(wire::control_packet(last.SerializeAsString()));
}

void LoadJob::run(const char* failure_prefix, const Work& work) {
  wire::Reply last;
  try {
    work(last);
  } catch (const std::exception& error) {
    last.mutable_failure()->set_text(std::string(failure_prefix) + error.what());
  }
  link_.post([this, last] { finish(last); });
}

void LoadJob::on_record(const wire::BenchRecord& record) {
  wire::Reply reply;
  *reply.mutable_bench_record() = record;
  post(reply);
}

void LoadJob::on_progress(const wire::BenchProgress& progress) {
  wire::Reply reply;
  *reply.mutable_bench_progress() = progress;
  post(reply);
}

void LoadJob::post(const wire::Reply& reply) {
  link_.post(
      [this, packet = wire::control_packet(reply.SerializeAsString())] { link_.send(packet); });
}

}  // namespace flame::agent::server
