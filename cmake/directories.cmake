# Each directory of common/, agent/ and host/ is one target. scripts/check_layout.py holds their
# USES to what they include.

# flame_add_directories(ROOT...): adds every directory below the roots that has a CMakeLists.txt.
function(flame_add_directories)
  list(TRANSFORM ARGN APPEND /*/CMakeLists.txt OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${patterns})
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH directory)
    add_subdirectory(${directory})
  endforeach()
endfunction()

# flame_directory([HOT] [HEADERS_ONLY] [NO_UNITY] [WITH_SUBDIRECTORIES] [PROGRAM name] [GENERATED file...]
#                 [UNOPTIMIZED file...] [USES target...])
# Builds every .cc file here, as a program or as a library named by its path, such as agent::perf.
# Sets `target` for further settings. NO_UNITY is for files that mirror each other's private names.
# UNOPTIMIZED is for files that are never hot and slow to optimize. HEADERS_ONLY is for a directory
# that builds its files in its own way.
function(flame_directory)
  cmake_parse_arguments(PARSE_ARGV 0 arg "HOT;HEADERS_ONLY;NO_UNITY;WITH_SUBDIRECTORIES" PROGRAM
                        "GENERATED;UNOPTIMIZED;USES")
  if(arg_WITH_SUBDIRECTORIES)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  elseif(NOT arg_HEADERS_ONLY)
    file(GLOB sources CONFIGURE_DEPENDS *.cc)
  endif()
  list(APPEND sources ${arg_GENERATED})
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE / _ target ${path})
  string(REPLACE / :: alias ${path})

  # The linker keeps the first copy of an inline function, so these are linked after the USES.
  if(arg_UNOPTIMIZED)
    list(TRANSFORM arg_UNOPTIMIZED PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
    list(REMOVE_ITEM sources ${arg_UNOPTIMIZED})
    flame_library(${target}_unoptimized SOURCES ${arg_UNOPTIMIZED} PRIVATE ${arg_USES})
    target_compile_options(${target}_unoptimized PRIVATE -O0)
    list(APPEND arg_USES ${target}_unoptimized)
  endif()

  if(arg_PROGRAM)
    set(target ${arg_PROGRAM})
    flame_program(${target} SOURCES ${sources} LINK ${arg_USES})
  elseif(sources)
    if(arg_HOT)
      set(hot HOT)
    endif()
    flame_library(${target} ${hot} SOURCES ${sources} PUBLIC ${arg_USES})
    add_library(${alias} ALIAS ${target})
  else()
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE ${arg_USES})
    add_library(${alias} ALIAS ${target})
  endif()
  # Most of a file's time goes to the headers that it shares with its neighbours.
  if(NOT arg_NO_UNITY)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  set(target ${target} PARENT_SCOPE)
endfunction()
