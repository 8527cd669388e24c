flame_library(flame_binaries
  SOURCES elf_file.cc
  PUBLIC flame_elf_identity deps::elfutils)
