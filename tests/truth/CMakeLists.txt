flame_test(truth_test
  SOURCES truth_test.cc
  LINK flame_unwind_judge flame_test_support
  DEPENDS unwind_truth)

# truth_cells(NAME cell...): a telling part of bench/unwinding/truth/run, which lists them all.
function(truth_cells name)
  list(TRANSFORM ARGN REPLACE ".+" "^${name}-\\0$" OUTPUT_VARIABLE patterns)
  add_test(NAME TruthMatrix.${name}
           COMMAND ${PROJECT_SOURCE_DIR}/bench/unwinding/truth/run --jobs 1 --list
                   --tool $<TARGET_FILE:unwind_truth> ${patterns})
  set_tests_properties(TruthMatrix.${name} PROPERTIES TIMEOUT 900)
endfunction()

truth_cells(riscv64
  gcc-O2-bare-gc-pie-glibc
  gcc-Os-bare-pie-glibc-millicode
  gcc-O2-bare-static-musl-signal
  clang19-O2-tables-gc-static-glibc-vector256
  clang19-O2-bare-pie-glibc-xthead
  clang14-Oz-tables-pie-glibc-outliner)
truth_cells(aarch64
  gcc-O2-bare-gc-pie-glibc
  gcc-O2-tables-gc-static-musl-vector128
  clang19-Oz-bare-pie-glibc-outliner)
truth_cells(thumb
  gcc-O2-bare-gc-pie-glibc
  clang19-lto-bare-gc-static-musl-vector)
truth_cells(arm
  clang19-O2-tables-gc-static-musl)
truth_cells(x86_64
  gcc-O2-bare-gc-pie-glibc
  clang19-O2-tables-gc-static-musl)
