option(FLAME_TEST_THEAD_C906 "Also test on QEMU 10's T-Head core, fetched from Debian's backports" OFF)

# Not flame_test: that starts a process for each case, and these share a boot.
flame_test_program(board_tests
  SOURCES alloc_test.cc annotate_test.cc applications_test.cc arm32_test.cc bench_test.cc board.cc
          board_test.cc board_unwind_test.cc brief_work_test.cc code_names_test.cc cpus_test.cc
          early_fetch_test.cc
          events_test.cc flight_test.cc go_test.cc info_test.cc large_stacks_test.cc late_loop_test.cc leaks_test.cc
          main.cc network_test.cc
          off_cpu_test.cc outage_test.cc perf_data_test.cc pressure_test.cc recording_test.cc
          remapped_text_test.cc reset_test.cc shares_test.cc small_memory_test.cc ssh_test.cc
          stat_test.cc stress_test.cc system_code_test.cc top_test.cc tracks_test.cc upheaval_test.cc
          spans_test.cc triggers_test.cc vector_frames_test.cc first_screen_test.cc
  LINK common::arch common::base common::wire proto fmt::fmt nlohmann_json::nlohmann_json
       flame_agent_test_support flame_test_support
  DEPENDS agents flameagent flamehost workloads-native workloads-riscv64 workloads-aarch64
          workloads-armv7)

# board_test(BOARD [FILTER]): all its cases, or those of the filter.
function(board_test board)
  list(TRANSFORM ARGN PREPEND --gtest_filter=)
  add_test(NAME board.${board} COMMAND board_tests ${board} ${ARGN})
  set_tests_properties(board.${board} PROPERTIES LABELS boards TIMEOUT 2400 SKIP_RETURN_CODE 77)
  # The longest tests start first, or one of them would end the run alone.
  if(NOT ARGN)
    set_tests_properties(board.${board} PROPERTIES COST 200)
  endif()
  if(board MATCHES "^riscv64-5.10")
    set_tests_properties(board.${board} PROPERTIES FIXTURES_REQUIRED kernel-5.10)
  endif()
endfunction()

add_test(NAME board.build-kernel COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-kernel)
set_tests_properties(board.build-kernel PROPERTIES LABELS boards TIMEOUT 2400
                     FIXTURES_SETUP kernel-5.10 RUN_SERIAL ON)

foreach(board riscv64-5.10 riscv64 aarch64 aarch64-5.10 armv7 local)
  board_test(${board})
endforeach()
if(FLAME_TEST_THEAD_C906)
  board_test(thead-c906)
endif()
# These differ from one of the above in one thing, and run the cases that it bears on.
board_test(riscv64-5.10-vmalloc Shares.HoldWithALibrary*:Shares.HoldAcrossExisting*:LargeStacks.OfTheFirst*)
board_test(riscv64-5.10-lowres CoarseTimer.*)
board_test(riscv64-5.10-no-idle WholeSecondTimer.*:Overnight.*)
board_test(riscv64-5.10-smp TwoProcessors.*:Upheaval.*)
board_test(riscv64-5.10-disk Reset.*)
board_test(riscv64-5.10-small SmallMemory.*)
board_test(riscv64-no-pmu Recording.TakesCycles*:Info.*:Events.List*:StatOf*:VectorFrames.*)
board_test(aarch64-sve VectorFrames.*)
board_test(aarch64-smp TwoProcessors.*:Bench.*:Upheaval.*)
# Their clock is this machine's.
set_tests_properties(board.local board.riscv64-5.10-smp board.aarch64-smp PROPERTIES RUN_SERIAL ON)
