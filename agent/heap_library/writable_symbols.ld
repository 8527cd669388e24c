/* So that the library can withdraw a symbol without changing any page's protection. */
SECTIONS { .dynsym : { *(.dynsym) } } INSERT BEFORE .data;
