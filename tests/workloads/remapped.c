// remapped SECONDS anonymous|memfd|generated
// Replaces its own code and that of libplugin.so by copies, as programs do to get huge pages. It
// then spends half its time in main;in_program;spin, and half in
// main;plugin_entry;plugin_filter;spin.
//   anonymous  The library's memory is executable for a while before it is filled.
//   memfd      Of the program, only the page of `spin` is replaced.
//   generated  The library is replaced by other code, as by a JIT's after dlclose.
// It renames itself to "copied" when it is ready.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

typedef void (*Work)(uint64_t);
typedef struct {
  char* start;
  size_t bytes;
} Pages;

static const int kAll = PROT_READ | PROT_WRITE | PROT_EXEC;

static Pages pages_of(uintptr_t start, size_t bytes) {
  const uintptr_t mask = getpagesize() - 1;
  return (Pages){(char*)(start & ~mask), ((start & mask) + bytes + mask) & ~mask};
}

static int widen_to_segment(struct dl_phdr_info* file, size_t size, void* argument) {
  (void)size;
  Pages* pages = argument;
  for (const ElfW(Phdr)* at = file->dlpi_phdr; at < file->dlpi_phdr + file->dlpi_phnum; ++at) {
    const uintptr_t start = file->dlpi_addr + at->p_vaddr;
    if (at->p_type != PT_LOAD || (uintptr_t)pages->start - start >= at->p_memsz) continue;
    *pages = pages_of(start, at->p_memsz);
    return 1;
  }
  return 0;
}

static Pages segment_of(Work function) {
  Pages pages = {(char*)function, 0};
  if (dl_iterate_phdr(widen_to_segment, &pages) == 0) abort();
  return pages;
}

static char* map_anonymous(char* start, size_t bytes) {
  char* memory =
      mmap(start, bytes, kAll, MAP_PRIVATE | MAP_ANONYMOUS | (start ? MAP_FIXED : 0), -1, 0);
  if (memory == MAP_FAILED) abort();
  return memory;
}

static char* copy_code(char* to, const void* from, size_t bytes) {
  memcpy(to, from, bytes);
  __builtin___clear_cache(to, to + bytes);
  return to;
}

static char* copy_of(Pages code) {
  return copy_code(map_anonymous(NULL, code.bytes), code.start, code.bytes);
}

static void move_copy_over(Pages code) {
  const int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
  if (mremap(copy_of(code), code.bytes, code.bytes, flags, code.start) != code.start) abort();
}

static void fill_late(Pages code) {
  const char* saved = copy_of(code);
  map_anonymous(code.start, code.bytes);
  usleep(400000);
  copy_code(code.start, saved, code.bytes);
}

static void map_memfd_over(Pages code) {
  const int file = memfd_create("code", 0);
  if (write(file, code.start, code.bytes) != (ssize_t)code.bytes) abort();
  const int flags = MAP_SHARED | MAP_FIXED;
  if (mmap(code.start, code.bytes, PROT_READ | PROT_EXEC, flags, file, 0) != code.start) abort();
}

FRAME static void in_program(uint64_t iterations) {
  spin(iterations);
  STAY();
}

int main(int argc, char** argv) {
  const Work in_library = (Work)dlsym(dlopen("libplugin.so", RTLD_NOW), "plugin_entry");
  if (argc != 3 || in_library == NULL) return 1;
  const Pages library = segment_of(in_library);
  if (strcmp(argv[2], "anonymous") == 0) {
    move_copy_over(segment_of(spin));
    fill_late(library);
  } else if (strcmp(argv[2], "memfd") == 0) {
    map_memfd_over(pages_of((uintptr_t)spin, 1));
    map_memfd_over(library);
  } else {
    map_anonymous(library.start, library.bytes);
    copy_code((char*)in_library, spin, 256);
  }
  prctl(PR_SET_NAME, "copied");
  for (const double end_s = deadline_s(argc, argv); now_s() < end_s;) {
    const uint64_t unit = next_unit();
    in_program(unit);
    in_library(unit);
  }
  _exit(0);  // The library's destructors may be gone.
}
