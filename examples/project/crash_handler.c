/* Writes app.dmp into the current folder when the program crashes. Link it with -ldbghelp. */
#include <windows.h>
#include <dbghelp.h>

static LONG WINAPI write_dump(EXCEPTION_POINTERS *pointers) {
    HANDLE file = CreateFileA("app.dmp", GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    MINIDUMP_EXCEPTION_INFORMATION exception = {GetCurrentThreadId(), pointers, FALSE};
    MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file, MiniDumpNormal, &exception, NULL, NULL);
    ExitProcess(3);
}

__attribute__((constructor)) static void install(void) { SetUnhandledExceptionFilter(write_dump); }
