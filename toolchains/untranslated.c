// The agent stays in the C locale, where glibc translates no message. This takes the place of its
// search for a translation, which is 37 kB on x86-64.
__attribute__((weak)) const char* __dcgettext(const char* domain, const char* text, int category) {
  (void)domain;
  (void)category;
  return text;
}
