# What outlives a checkout: Debian's unpacked packages, and the libraries built from them.
include_guard()

execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/../scripts/build-cache
                OUTPUT_VARIABLE FLAME_BUILD_CACHE OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)

# flame_debian_archive(RESULT ADVICE argument...): what scripts/debian-archive prints. If it fails,
# ADVICE tells the user how to do without.
function(flame_debian_archive result advice)
  execute_process(COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../scripts/debian-archive ${ARGN}
                  OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    list(GET ARGN -1 package)
    message(FATAL_ERROR "Cannot fetch ${package} from Debian; the cause is above. ${advice}")
  endif()
  set(${result} ${answer} PARENT_SCOPE)
endfunction()
