# Library functions that the linker cannot tell are never called. Each becomes abort(), and its code
# is dropped. A name that a library lacks does no harm.

# libstdc++'s last words for an uncaught exception, with a 50 kB demangler.
set(never_called _ZN9__gnu_cxx27__verbose_terminate_handlerEv)

# glibc, 58 kB: no stream is wide, and in the C locale it loads no converter.
list(APPEND never_called __vfwprintf_internal __libc_dlopen_mode _dl_open _dl_close)

# glibc, 20 kB: every thread has a resolver's state, but the agent looks up no name.
list(APPEND never_called __res_vinit __res_iclose)

# glibc, 8 kB: nothing is printed with %a.
list(APPEND never_called __printf_fphex)

# zstd, 57 kB: the agent uses level 1 with no dictionary, which is the strategy "fast".
foreach(strategy doubleFast greedy lazy lazy2 btlazy2 btopt btultra btultra2)
  foreach(window "" _extDict _dictMatchState _dedicatedDictSearch)
    list(APPEND never_called ZSTD_compressBlock_${strategy}${window}
         ZSTD_compressBlock_${strategy}${window}_row)
  endforeach()
endforeach()
list(APPEND never_called ZSTD_compressBlock_fast_dictMatchState
     ZSTD_dedicatedDictSearch_lazy_loadDictionary ZSTD_fillDoubleHashTable
     ZSTD_insertAndFindFirstIndex ZSTD_ldm_blockCompress ZSTD_ldm_fillHashTable
     ZSTD_ldm_generateSequences ZSTD_row_update ZSTD_updateTree)

list(TRANSFORM never_called REPLACE ".+" "LINKER:--defsym=\\0=abort")
add_link_options(${never_called})
