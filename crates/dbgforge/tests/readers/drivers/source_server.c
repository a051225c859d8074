/* Asks dbghelp and srcsrv.dll where the source file of each function is, as WinDbg does before it downloads one.
 *
 *   source_server.exe IMAGE FUNCTION...      the PDB is sought in the current folder
 */
#include <windows.h>
#include <dbghelp.h>
#include <stdio.h>

int main(int argc, char **argv) {
    HANDLE session = (HANDLE)1;
    SymSetOptions(SYMOPT_LOAD_LINES | SYMOPT_NO_PROMPTS);
    DWORD64 base = argc > 2 && SymInitialize(session, ".", FALSE) ? SymLoadModuleEx(session, NULL, argv[1], NULL, 0x10000000, 0, NULL, 0) : 0;
    for (int index = 2; base && index < argc; index++) {
        SYMBOL_INFO_PACKAGE symbol = {.si = {.SizeOfStruct = sizeof symbol.si, .MaxNameLen = MAX_SYM_NAME}};
        IMAGEHLP_LINEW64 line = {.SizeOfStruct = sizeof line};
        WCHAR url[2048];
        DWORD offset;
        if (!SymFromName(session, argv[index], &symbol.si) || !SymGetLineFromAddrW64(session, symbol.si.Address, &offset, &line)) continue;
        printf("%s %ls\n", argv[index], SymGetSourceFileW(session, base, L".", line.FileName, url, 2048) ? url : L"has no URL");
    }
    return !base;
}
