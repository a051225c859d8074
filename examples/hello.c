/* The sample program. It uses no C runtime, so that hello.exe stays small. To rebuild it, in this folder:
 *
 *   x86_64-w64-mingw32-gcc -g -O1 -fdebug-prefix-map="$PWD"=examples -nostdlib -Wl,-e,start,--no-insert-timestamp \
 *       hello.c -lkernel32 -o hello.exe
 */
#include <windows.h>

struct greeting {
    const char *text;
    unsigned length : 12;
    unsigned repeats : 4;
    struct greeting *next;
};

static struct greeting last = {"world\n", 6, 1, NULL};
struct greeting first = {"hello, ", 7, 2, &last};

static inline void print(const char *text, DWORD length) {
    DWORD written;
    WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), text, length, &written, NULL);
}

__attribute__((noinline)) int greet(const struct greeting *greeting) {
    int lines = 0;
    for (; greeting; greeting = greeting->next)
        for (unsigned round = 0; round < greeting->repeats; round++, lines++)
            print(greeting->text, greeting->length);
    return lines;
}

void start(void) {
    ExitProcess(greet(&first) != 3);
}
