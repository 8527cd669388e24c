flame_library(flame_agent_support SOURCES support/descriptors.cc support/keeper.cc
  support/priority.cc support/scratch_directory.cc support/system.cc)
flame_library(flame_board SOURCES board/facts.cc
  PUBLIC flame_proto flame_agent_support)
flame_library(flame_sampling
  SOURCES sampling/alloc_calls.cc sampling/alloc_processes.cc sampling/alloc_tracer.cc
          sampling/binary_catalog.cc sampling/command.cc
          sampling/command_relay.cc sampling/event_choice.cc sampling/event_list.cc
          sampling/event_names.cc sampling/event_set.cc sampling/generic_events.cc
          sampling/jit_names.cc sampling/kernel_names.cc sampling/kernel_symbols.cc
          sampling/off_cpu_tracer.cc sampling/perf_kernel.cc sampling/perf_map.cc
          sampling/perf_map_file.cc sampling/perf_records.cc sampling/pmu_events.cc
          sampling/probe_anchors.cc sampling/probe_group.cc sampling/processes.cc
          sampling/quiet_threads.cc sampling/record_writer.cc sampling/recorder.cc
          sampling/recording_report.cc sampling/refusals.cc sampling/ring.cc sampling/shedder.cc
          sampling/stack_scrubber.cc sampling/survey.cc sampling/target.cc
          sampling/target_binaries.cc sampling/thread_sighting.cc sampling/tracefs.cc
          sampling/tracers.cc sampling/translator.cc sampling/uprobes.cc
          sampling/wait_ledger.cc sampling/blind_spots.cc sampling/cpu_hotplug.cc
          sampling/cpu_account.cc sampling/cpu_helper.cc sampling/cpu_times.cc sampling/interrupt_meter.cc
          sampling/outer_stack.cc sampling/process_layout.cc sampling/ring_size.cc
          sampling/sample_chooser.cc sampling/sample_thinner.cc sampling/short_copy_recovery.cc
          sampling/stack_completer.cc sampling/stack_completion.cc sampling/target_filter.cc
          sampling/unbiased_sampling.cc
          sampling/arm_cores.cc sampling/board_cores.cc sampling/counter_user.cc
          sampling/riscv_cores.cc sampling/thead_driver.cc
  PUBLIC flame_board flame_board_unwind)
flame_library(flame_counting
  SOURCES counting/counter_plan.cc counting/counter_set.cc counting/counting.cc
  PUBLIC flame_sampling)
# These are built once for each architecture, and most of a file's time goes to protobuf's headers.
set_target_properties(flame_sampling flame_counting PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 11)
add_subdirectory(probes)
add_subdirectory(unwind)
flame_library(flame_stress
  SOURCES stress/crew.cc stress/io_load.cc stress/loads.cc stress/process_load.cc stress/stress.cc
          stress/thermal_guard.cc stress/work.cc
  PUBLIC flame_proto PRIVATE flame_bench_runner flame_board)
set_target_properties(flame_stress PROPERTIES UNITY_BUILD ON)
# Only the work itself has to be fast, whatever the build type.
target_compile_options(flame_stress PRIVATE -Os)
set_source_files_properties(stress/work.cc PROPERTIES COMPILE_OPTIONS "-O2;-fno-lto")
flame_library(flame_server
  SOURCES server/connection.cc server/work_queue.cc server/load_job.cc server/connection_limiter.cc server/server.cc
          server/session.cc
  PUBLIC flame_bench_runner flame_counting flame_sampling PRIVATE deps::boost flame_stress)
set_target_properties(flame_server PROPERTIES UNITY_BUILD ON)
flame_program(flameagent
  SOURCES main.cc cli/bench_command.cc cli/bench_table.cc cli/flags.cc cli/record_command.cc
          cli/serve_command.cc LINK flame_server)
