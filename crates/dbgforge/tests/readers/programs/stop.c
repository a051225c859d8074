/* Built without debug information, so the programs under test are always seen as callers. */
void stop(void) {
#ifdef __aarch64__
    __asm__ volatile("brk #0xf000");
#else
    __asm__ volatile("int3");
#endif
}
