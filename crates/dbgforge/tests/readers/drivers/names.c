/* Asks dbghelp's SymFromAddr, as profilers do, for the names of addresses.
 *
 *   names.exe IMAGE RVA...      the PDB is sought in the current folder
 */
#include <windows.h>
#include <dbghelp.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    HANDLE session = (HANDLE)1;
    DWORD64 base = argc > 2 && SymInitialize(session, ".", FALSE) ? SymLoadModuleEx(session, NULL, argv[1], NULL, 0x10000000, 0, NULL, 0) : 0;
    for (int index = 2; base && index < argc; index++) {
        SYMBOL_INFO_PACKAGE found = {.si = {.SizeOfStruct = sizeof found.si, .MaxNameLen = MAX_SYM_NAME}};
        DWORD64 offset;
        printf("\n>>> %s\n", argv[index]);
        if (SymFromAddr(session, base + strtoul(argv[index], NULL, 0), &offset, &found.si))
            printf("%lu %u %lu %s", found.si.Tag, (unsigned)offset, found.si.Size, found.si.Name);
    }
    return !base;
}
