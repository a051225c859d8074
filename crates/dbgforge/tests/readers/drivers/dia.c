/* Asks Microsoft's DIA, the reader inside Visual Studio, what stands at addresses.
 *
 *   dia.exe MSDIA_DLL IMAGE RVA...      the PDB is sought in the current folder
 *
 * MinGW has no dia2.h, so methods are called by their slot in the interface.
 */
#include <windows.h>
#include <stdio.h>

#define CALL(object, slot, ...) ((HRESULT(WINAPI *)())(*(void ***)(object))[slot])(object, ##__VA_ARGS__)
enum { FACTORY_CREATE = 3, SOURCE_LOAD_FOR_EXE = 6, SOURCE_OPEN_SESSION = 8, ENUM_NEXT = 6 };
enum { FIND_CHILDREN = 9, FIND_SYMBOL_BY_RVA = 14, FIND_LINES_BY_RVA = 25 };
enum { SYMBOL_TAG = 4, SYMBOL_NAME = 5, SYMBOL_TYPE = 8, SYMBOL_LENGTH = 17 };
enum { LINE_FILE = 4, LINE_NUMBER = 5, FILE_NAME = 4, FILE_CHECKSUM_TYPE = 5 };
enum { TAG_FUNCTION = 5, TAG_BLOCK = 6, TAG_DATA = 7, TAG_INLINE_SITE = 32 };

static GUID source_class = {0xe6756135, 0x1e65, 0x4d17, {0x85, 0x76, 0x61, 0x07, 0x61, 0x39, 0x8c, 0x3c}};
static GUID source_interface = {0x79f1bb5f, 0xb66e, 0x48e5, {0xb6, 0xa9, 0x15, 0x45, 0xc3, 0x23, 0xca, 0x3d}};
static void *reader;

static const WCHAR *name_of(void *symbol) {
    BSTR name = NULL;
    CALL(symbol, SYMBOL_NAME, &name);
    return name ? name : L"";
}

static void print_children(void *parent) {
    void *children = NULL, *child;
    ULONG got;
    if (CALL(reader, FIND_CHILDREN, parent, 0, NULL, 0, &children) || !children) return;
    while (!CALL(children, ENUM_NEXT, 1, &child, &got) && got) {
        DWORD tag = 0;
        void *type = NULL;
        ULONGLONG size = 0;
        CALL(child, SYMBOL_TAG, &tag);
        if (tag == TAG_DATA && !CALL(child, SYMBOL_TYPE, &type) && type) CALL(type, SYMBOL_LENGTH, &size);
        if (tag == TAG_DATA) printf("variable %ls, %u bytes\n", name_of(child), (unsigned)size);
        if (tag == TAG_INLINE_SITE) printf("inlined %ls\n", name_of(child));
        if (tag == TAG_BLOCK || tag == TAG_INLINE_SITE) print_children(child);
    }
}

static void print_line(DWORD rva) {
    void *lines, *line, *file;
    ULONG got;
    DWORD number = 0, checksum = 0;
    BSTR path = NULL;
    if (CALL(reader, FIND_LINES_BY_RVA, rva, 1, &lines) || CALL(lines, ENUM_NEXT, 1, &line, &got)) return;
    CALL(line, LINE_NUMBER, &number);
    CALL(line, LINE_FILE, &file);
    CALL(file, FILE_NAME, &path);
    CALL(file, FILE_CHECKSUM_TYPE, &checksum);
    printf("line %ls:%lu, checksum kind %lu\n", path, number, checksum);
}

int wmain(int argc, WCHAR **argv) {
    HMODULE dia = argc >= 4 ? LoadLibraryW(argv[1]) : NULL;
    if (!dia) { puts("FAIL usage, or no such DLL"); return 1; }
    void *factory, *source;
    ((HRESULT(WINAPI *)())GetProcAddress(dia, "DllGetClassObject"))(&source_class, &IID_IClassFactory, &factory);
    CALL(factory, FACTORY_CREATE, NULL, &source_interface, &source);
    HRESULT status = CALL(source, SOURCE_LOAD_FOR_EXE, argv[2], L".", NULL);
    if (status) { printf("FAIL load %08lx\n", status); return 1; }
    CALL(source, SOURCE_OPEN_SESSION, &reader);

    for (int index = 3; index < argc; index++) {
        DWORD rva = wcstoul(argv[index], NULL, 0);
        void *function = NULL;
        printf("\n>>> %ls\n", argv[index]);
        if (CALL(reader, FIND_SYMBOL_BY_RVA, rva, TAG_FUNCTION, &function) || !function) continue;
        printf("function %ls\n", name_of(function));
        print_children(function);
        print_line(rva);
    }
    return 0;
}
