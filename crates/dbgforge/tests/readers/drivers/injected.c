/* Asks Microsoft's DIA for the files that a PDB embeds, and prints each one's name and text.
 *
 *   injected.exe MSDIA_DLL IMAGE      the PDB is sought in the current folder
 */
#include <windows.h>
#include <stdio.h>

#define CALL(object, slot, ...) ((HRESULT(WINAPI *)())(*(void ***)(object))[slot])(object, ##__VA_ARGS__)
enum { QUERY_INTERFACE = 0, FACTORY_CREATE = 3, SOURCE_LOAD_FOR_EXE = 6, SOURCE_OPEN_SESSION = 8 };
enum { SESSION_TABLES = 6, ENUM_NEXT = 6, INJECTED_FILE_NAME = 5, INJECTED_SOURCE = 9 };

static GUID source_class = {0xe6756135, 0x1e65, 0x4d17, {0x85, 0x76, 0x61, 0x07, 0x61, 0x39, 0x8c, 0x3c}};
static GUID source_interface = {0x79f1bb5f, 0xb66e, 0x48e5, {0xb6, 0xa9, 0x15, 0x45, 0xc3, 0x23, 0xca, 0x3d}};
static GUID injected_sources = {0xd5612573, 0x6925, 0x4468, {0x88, 0x83, 0x98, 0xcd, 0xec, 0x8c, 0x38, 0x4a}};

int wmain(int argc, WCHAR **argv) {
    static BYTE text[1 << 20];
    HMODULE dia = argc == 3 ? LoadLibraryW(argv[1]) : NULL;
    if (!dia) { puts("FAIL usage, or no such DLL"); return 1; }
    void *factory, *source, *reader, *tables, *table, *files, *file;
    ULONG got;
    ((HRESULT(WINAPI *)())GetProcAddress(dia, "DllGetClassObject"))(&source_class, &IID_IClassFactory, &factory);
    CALL(factory, FACTORY_CREATE, NULL, &source_interface, &source);
    if (CALL(source, SOURCE_LOAD_FOR_EXE, argv[2], L".", NULL)) { puts("FAIL load"); return 1; }
    CALL(source, SOURCE_OPEN_SESSION, &reader);
    CALL(reader, SESSION_TABLES, &tables);
    while (!CALL(tables, ENUM_NEXT, 1, &table, &got) && got) {
        if (CALL(table, QUERY_INTERFACE, &injected_sources, &files)) continue;
        while (!CALL(files, ENUM_NEXT, 1, &file, &got) && got) {
            BSTR name = NULL;
            DWORD size = 0;
            CALL(file, INJECTED_FILE_NAME, &name);
            CALL(file, INJECTED_SOURCE, (DWORD)sizeof text, &size, text);
            printf("\n>>> %ls\n%.*s", name, (int)size, text);
        }
    }
    return 0;
}
