/* Runs WinDbg commands through Microsoft's debugger engine and prints the replies.
 *
 *   engine.exe -r PROGRAM SCRIPT    start a program, stopped at its entry
 *   engine.exe -z IMAGE   SCRIPT    open an image without running it
 *
 * SCRIPT has a command on each line. Symbols are sought in the current folder. dbgeng.dll and the
 * DLLs that it needs lie beside this program; no server is asked unless a command names it.
 */
#define COBJMACROS
#define INITGUID
#include <windows.h>
#include <dbgeng.h>
#include <stdio.h>

#define CALL(object, method, ...) (object)->lpVtbl->method(object, ##__VA_ARGS__)
#define MUST(step) do { HRESULT status = (step); \
    if (FAILED(status)) { printf("FAIL %08lx %s\n", status, #step); return 1; } } while (0)
enum { LOAD_LINES = 0x10, PATIENCE_MS = 60000, LONGEST = 1 << 20 };

static int echo;

/* Scripts and replies are UTF-8; MinGW declares only the engine's ANSI interfaces. */
static const char *recode(const char *text, UINT from, UINT to, char *out) {
    static WCHAR wide[LONGEST];
    MultiByteToWideChar(from, 0, text, -1, wide, LONGEST);
    WideCharToMultiByte(to, 0, wide, -1, out, LONGEST, NULL, NULL);
    return out;
}

static HRESULT WINAPI query(IDebugOutputCallbacks *self, REFIID id, void **out) {
    int known = IsEqualIID(id, &IID_IUnknown) || IsEqualIID(id, &IID_IDebugOutputCallbacks);
    *out = known ? self : NULL;
    return known ? S_OK : E_NOINTERFACE;
}
static ULONG WINAPI count(IDebugOutputCallbacks *self) { return 1; }
static HRESULT WINAPI print(IDebugOutputCallbacks *self, ULONG mask, PCSTR text) {
    static char utf8[LONGEST];
    if (echo) fputs(recode(text, CP_ACP, CP_UTF8, utf8), stdout);
    return S_OK;
}
static IDebugOutputCallbacksVtbl methods = {query, count, count, print};
static IDebugOutputCallbacks output = {&methods};

int main(int argc, char **argv) {
    static char line[LONGEST], command[LONGEST], folder[MAX_PATH];
    HMODULE engine = LoadLibraryA("dbgeng.dll");
    FILE *script = argc == 4 ? fopen(argv[3], "r") : NULL;
    if (!script || !engine) { puts("FAIL usage, or no dbgeng.dll"); return 1; }
    HRESULT (WINAPI *create)(REFIID, void **) = (void *)GetProcAddress(engine, "DebugCreate");
    IDebugClient *client;
    IDebugControl *control;
    IDebugSymbols *symbols;
    MUST(create(&IID_IDebugClient, (void **)&client));
    MUST(CALL(client, QueryInterface, &IID_IDebugControl, (void **)&control));
    MUST(CALL(client, QueryInterface, &IID_IDebugSymbols, (void **)&symbols));
    CALL(client, SetOutputCallbacks, &output);
    GetCurrentDirectoryA(MAX_PATH, folder);
    CALL(symbols, SetSymbolPath, folder);
    CALL(symbols, SetImagePath, folder);
    CALL(symbols, AddSymbolOptions, LOAD_LINES);

    int live = argv[1][1] == 'r';
    if (live) {
        CALL(control, AddEngineOptions, DEBUG_ENGOPT_INITIAL_BREAK);
        MUST(CALL(client, CreateProcess, 0, argv[2], DEBUG_ONLY_THIS_PROCESS));
    } else {
        MUST(CALL(client, OpenDumpFile, argv[2]));
    }
    MUST(CALL(control, WaitForEvent, 0, live ? PATIENCE_MS : INFINITE));

    echo = 1;
    while (fgets(line, sizeof line, script)) {
        line[strcspn(line, "\r\n")] = 0;
        printf("\n>>> %s\n", line);
        CALL(control, Execute, DEBUG_OUTCTL_THIS_CLIENT, recode(line, CP_UTF8, CP_ACP, command), 0);
        ULONG state;
        CALL(control, GetExecutionStatus, &state);
        if (live && state != DEBUG_STATUS_BREAK && CALL(control, WaitForEvent, 0, PATIENCE_MS) != S_OK) break;
    }
    fflush(stdout);
    CALL(client, EndSession, live ? DEBUG_END_ACTIVE_TERMINATE : DEBUG_END_PASSIVE);
    return 0;
}
