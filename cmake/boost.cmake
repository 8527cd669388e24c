# Boost's headers, which are all of it that the project uses, and the same for every target.

function(flame_is_recent_boost result directory)
  file(STRINGS ${directory}/boost/version.hpp line REGEX "^#define BOOST_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${line}")
  if(NOT version GREATER_EQUAL 108100)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_path(FLAME_BOOST_INCLUDE_DIR boost/version.hpp VALIDATOR flame_is_recent_boost
          NO_CMAKE_FIND_ROOT_PATH DOC "The directory that holds boost/, of release 1.81 or later")
if(NOT FLAME_BOOST_INCLUDE_DIR)
  # Debian cannot install 1.81 beside its default 1.74, which other work may need.
  flame_debian_archive(unpacked "Or get Boost 1.81 or later and pass -DFLAME_BOOST_INCLUDE_DIR=DIR."
                       binary bookworm amd64 libboost1.81-dev)
  set(FLAME_BOOST_INCLUDE_DIR ${unpacked}/usr/include)
endif()
if(NOT EXISTS ${FLAME_BOOST_INCLUDE_DIR}/boost/version.hpp)
  message(FATAL_ERROR "FLAME_BOOST_INCLUDE_DIR (${FLAME_BOOST_INCLUDE_DIR}) does not hold boost/.")
endif()

if(FLAME_AGENT_ONLY)
  # boost/ alone: beside it may be the workstation's libc headers.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/boost_only)
  file(CREATE_LINK ${FLAME_BOOST_INCLUDE_DIR}/boost ${PROJECT_BINARY_DIR}/boost_only/boost SYMBOLIC)
  include_directories(SYSTEM ${PROJECT_BINARY_DIR}/boost_only)
else()
  include_directories(SYSTEM ${FLAME_BOOST_INCLUDE_DIR})
endif()

add_library(deps::boost INTERFACE IMPORTED GLOBAL)
target_compile_definitions(deps::boost INTERFACE BOOST_ALL_NO_LIB)
target_link_libraries(deps::boost INTERFACE Threads::Threads)
