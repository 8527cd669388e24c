find_package(ZLIB REQUIRED)
find_package(LibLZMA REQUIRED)

flame_library(flame_binaries
  SOURCES binary_finder.cc board_paths.cc candidates.cc checked_file.cc
          debuginfod.cc elf_file.cc elf_index.cc elf_sections.cc
          kernel_candidates.cc
          packed_sections.cc root_search.cc symbol_paths.cc tree_scan.cc
  PUBLIC flame_elf_identity deps::elfutils
  PRIVATE flame_support ZLIB::ZLIB LibLZMA::LibLZMA deps::deflate deps::zstd Threads::Threads ${CMAKE_DL_LIBS})
