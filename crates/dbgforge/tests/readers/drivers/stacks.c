/* Asks DIA for the stack at each hexadecimal RVA of a file.
 *
 *   stacks.exe MSDIA_DLL IMAGE ADDRESSES      the PDB is sought in the current folder
 *
 * Each answer is one line: the function, file and line of each frame from the innermost, with tabs between.
 * MinGW has no dia2.h, so methods are called by their slot in the interface.
 */
#include <windows.h>
#include <stdio.h>

#define CALL(object, slot, ...) ((HRESULT(WINAPI *)())(*(void ***)(object))[slot])(object, ##__VA_ARGS__)
enum { FACTORY_CREATE = 3, SOURCE_LOAD_FOR_EXE = 6, SOURCE_OPEN_SESSION = 8, ENUM_NEXT = 6 };
enum { FIND_SYMBOL_BY_RVA = 14, FIND_LINES_BY_RVA = 25, FIND_INLINE_FRAMES_BY_RVA = 31, FIND_INLINEE_LINES_BY_RVA = 35 };
enum { SYMBOL_NAME = 5, LINE_FILE = 4, LINE_NUMBER = 5, FILE_NAME = 4, TAG_FUNCTION = 5 };

static GUID source_class = {0xe6756135, 0x1e65, 0x4d17, {0x85, 0x76, 0x61, 0x07, 0x61, 0x39, 0x8c, 0x3c}};
static GUID source_interface = {0x79f1bb5f, 0xb66e, 0x48e5, {0xb6, 0xa9, 0x15, 0x45, 0xc3, 0x23, 0xca, 0x3d}};

static void print_text(const WCHAR *text) {
    static char utf8[1 << 18];
    WideCharToMultiByte(CP_UTF8, 0, text ? text : L"", -1, utf8, sizeof utf8, NULL, NULL);
    fputs(utf8, stdout);
    putchar('\t');
}

static void print_frame(void *symbol, void *lines) {
    BSTR name = NULL, path = NULL;
    DWORD number = 0;
    void *line, *file;
    ULONG got;
    CALL(symbol, SYMBOL_NAME, &name);
    if (lines && !CALL(lines, ENUM_NEXT, 1, &line, &got) && got) {
        CALL(line, LINE_NUMBER, &number);
        if (!CALL(line, LINE_FILE, &file)) CALL(file, FILE_NAME, &path);
    }
    print_text(name);
    print_text(path);
    printf("%lu\t", number);
}

int wmain(int argc, WCHAR **argv) {
    HMODULE dia = argc == 4 ? LoadLibraryW(argv[1]) : NULL;
    FILE *addresses = dia ? _wfopen(argv[3], L"r") : NULL;
    if (!addresses) { puts("FAIL usage, or no such file"); return 1; }
    void *factory, *source, *reader;
    ((HRESULT(WINAPI *)())GetProcAddress(dia, "DllGetClassObject"))(&source_class, &IID_IClassFactory, &factory);
    CALL(factory, FACTORY_CREATE, NULL, &source_interface, &source);
    HRESULT status = CALL(source, SOURCE_LOAD_FOR_EXE, argv[2], L".", NULL);
    if (status) { printf("FAIL load %08lx\n", status); return 1; }
    CALL(source, SOURCE_OPEN_SESSION, &reader);

    for (DWORD rva; fscanf(addresses, "%lx", &rva) == 1; putchar('\n')) {
        void *function = NULL, *frames = NULL, *frame, *lines = NULL;
        ULONG got;
        if (CALL(reader, FIND_SYMBOL_BY_RVA, rva, TAG_FUNCTION, &function) || !function) continue;
        CALL(reader, FIND_INLINE_FRAMES_BY_RVA, function, rva, &frames);
        while (frames && !CALL(frames, ENUM_NEXT, 1, &frame, &got) && got) {
            CALL(reader, FIND_INLINEE_LINES_BY_RVA, frame, rva, 1, &lines);
            print_frame(frame, lines);
            lines = NULL;
        }
        CALL(reader, FIND_LINES_BY_RVA, rva, 1, &lines);
        print_frame(function, lines);
    }
    return 0;
}
