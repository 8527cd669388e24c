#include <dlfcn.h>

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) {
    void (*start)(void) = (void (*)(void))dlsym(dlopen(arguments[i], RTLD_NOW), "start_plugin");
    start();
  }
  return 0;
}
