/* A JIT for Windows. Its one function, `int work(int (*callback)(int), int n)`, has a cold part and a handler.

   jit step table|far|image   takes a stack at each instruction
   jit throw table|far|image  raises an exception under it
   jit run image              only runs it
   jit many table|image       registers and withdraws 10,000 modules */
#include <dbgforge.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

enum { HOT = 33, COLD = 12 };
static const uint8_t CODE[HOT + COLD] = {
    0x53,                   /*  0: push rbx */
    0x56,                   /*  1: push rsi */
    0x48, 0x83, 0xec, 0x28, /*  2: sub rsp, 40 */
    0x48, 0x89, 0xcb,       /*  6: mov rbx, rcx */
    0x8d, 0x34, 0x12,       /*  9: lea esi, [rdx + rdx] */
    0x85, 0xd2,             /* 12: test edx, edx */
    0x0f, 0x88, 0, 0, 0, 0, /* 14: js work.cold */
    0x89, 0xf1,             /* 20: mov ecx, esi */
    0xff, 0xd3,             /* 22: call rbx */
    0x01, 0xf0,             /* 24: add eax, esi */
    0x48, 0x83, 0xc4, 0x28, /* 26: add rsp, 40 */
    0x5e,                   /* 30: pop rsi */
    0x5b,                   /* 31: pop rbx */
    0xc3,                   /* 32: ret */
    0xf7, 0xde,             /* 33: neg esi */
    0x89, 0xf1,             /* 35: mov ecx, esi */
    0xff, 0xd3,             /* 37: call rbx */
    0x90,                   /* 39: nop */
    0xe9, 0, 0, 0, 0,       /* 40: jmp work + 20 */
};
static const char HANDLER_DATA[] = "of the handler";

static uint8_t *hot, *cold, *data;
static dbgforge_function_table *table;
static dbgforge_loaded_image *image;

static void check(dbgforge_error *error) {
    if (error) {
        printf("%s\n", dbgforge_error_message(error));
        exit(1);
    }
}

static EXCEPTION_DISPOSITION handle(EXCEPTION_RECORD *record, void *frame, CONTEXT *context, DISPATCHER_CONTEXT *from) {
    printf("the handler has %lx, and the data %s\n", record->ExceptionCode, (char *)from->ImageBase + *(int *)from->HandlerData);
    return ExceptionContinueSearch;
}

static const void *resolve(void *context, dbgforge_text symbol) {
    if (!strcmp(symbol, "handle")) return handle;
    if (!strcmp(symbol, "work.data")) return data;
    if (!strcmp(symbol, "work.cold")) return cold;
    return strcmp(symbol, "work") ? NULL : hot;
}

static dbgforge_model *describe(void) {
    dbgforge_builder *b;
    check(dbgforge_builder_new(DBGFORGE_X64, DBGFORGE_WINDOWS, DBGFORGE_MODE_FULL, &b));
    dbgforge_unit(b, "work.toy", "C:\\src", "jit", DBGFORGE_LANGUAGE_OTHER);
    uint32_t file = dbgforge_file(b, "work.toy", NULL);
    dbgforge_type integer = dbgforge_primitive(b, "int", DBGFORGE_ENCODING_SIGNED, 4);
    dbgforge_type parameters[] = {dbgforge_pointer(b, DBGFORGE_VOID), integer};
    dbgforge_type signature = dbgforge_signature(b, DBGFORGE_VOID, integer, parameters, 2);
    dbgforge_register rbx = dbgforge_register_named(DBGFORGE_X64, "rbx"), rsi = dbgforge_register_named(DBGFORGE_X64, "rsi");

    uint32_t work = dbgforge_subprogram(b, "work", signature, (dbgforge_line){file, 1});
    dbgforge_begin_function(b, work, "work", (dbgforge_range){0, HOT});
    dbgforge_add_part(b, "work.cold", (dbgforge_range){0, COLD});
    dbgforge_machine_code(b, CODE, sizeof CODE);
    dbgforge_add_relocation(b, "work", 16, DBGFORGE_RELOCATION_RELATIVE32, "work.cold", -4);
    dbgforge_add_relocation(b, "work.cold", 8, DBGFORGE_RELOCATION_RELATIVE32, "work", 20 - 4);
    dbgforge_step steps[] = {{1, DBGFORGE_STEP_PUSH, rbx}, {2, DBGFORGE_STEP_PUSH, rsi}, {6, DBGFORGE_STEP_ALLOCATE, .bytes = 40}};
    dbgforge_steps(b, steps, 3);
    dbgforge_bytes_at(b, "work.data", 0, (const uint8_t *)HANDLER_DATA, sizeof HANDLER_DATA);
    dbgforge_handler(b, "handle", "work.data");
    uint32_t lines[][2] = {{0, 1}, {9, 2}, {12, 3}, {20, 6}, {26, 7}, {HOT, 4}, {35, 5}};
    for (int i = 0; i < 7; i++) dbgforge_set_line(b, lines[i][0], (dbgforge_line){file, lines[i][1]});
    dbgforge_convention convention;
    check(dbgforge_convention_named(DBGFORGE_X64, "windows_x64", &convention));
    dbgforge_set_convention(b, &convention, 20);
    dbgforge_parameter(b, "callback", parameters[0]);
    dbgforge_parameter(b, "n", integer);
    uint32_t twice = dbgforge_local(b, "twice", integer);
    dbgforge_locate(b, twice, (dbgforge_range){12, 31}, &(dbgforge_location){DBGFORGE_IN_REGISTER, rsi});
    dbgforge_locate(b, twice, (dbgforge_range){HOT, HOT + COLD}, &(dbgforge_location){DBGFORGE_IN_REGISTER, rsi});
    dbgforge_end_function(b);
    dbgforge_model *model;
    check(dbgforge_builder_finish(b, &model));
    return model;
}

static void copy_code(size_t distance) {
    hot = VirtualAlloc(NULL, 1 << 20, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE);
    cold = hot + distance;
    data = (uint8_t *)strcpy((char *)cold + 64, HANDLER_DATA);
    memcpy(hot, CODE, HOT);
    memcpy(cold, CODE + HOT, COLD);
    memcpy(hot + 16, &(int){cold - (hot + 20)}, 4);
    memcpy(cold + 8, &(int){hot + 20 - (cold + COLD)}, 4);
}

static void announce(bool is_image) {
    dbgforge_model *model = describe();
    if (is_image) {
        check(dbgforge_image_load(model, "jitted", resolve, NULL, &image));
        hot = dbgforge_image_address_of(image, "work");
        cold = dbgforge_image_address_of(image, "work.cold");
    } else {
        check(dbgforge_function_table_register(model, resolve, NULL, &table));
    }
    dbgforge_model_free(model);
}

static void withdraw(void) {
    dbgforge_image_unload(image);
    dbgforge_function_table_withdraw(table);
}

static CONTEXT at_entry;
static volatile bool is_stepping;

/* Prints the offset of each instruction, and whether the caller's state follows from the tables there. */
static LONG CALLBACK on_step(EXCEPTION_POINTERS *exception) {
    if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP) return EXCEPTION_CONTINUE_SEARCH;
    CONTEXT walk = *exception->ContextRecord;
    size_t in_hot = walk.Rip - (size_t)hot, in_cold = walk.Rip - (size_t)cold;
    if (in_hot == 0) at_entry = walk;
    if (in_hot < HOT || in_cold < COLD) {
        void *caller = *(void **)at_entry.Rsp, *frames[32], *handler_data;
        DWORD64 base, frame;
        RUNTIME_FUNCTION *entry = RtlLookupFunctionEntry(walk.Rip, &base, NULL);
        if (entry) RtlVirtualUnwind(0, base, walk.Rip, entry, &walk, &handler_data, &frame, NULL);
        bool is_right = walk.Rip == (size_t)caller && walk.Rsp == at_entry.Rsp + 8 && walk.Rbx == at_entry.Rbx && walk.Rsi == at_entry.Rsi;
        bool is_crossed = false;
        for (int i = RtlCaptureStackBackTrace(0, 32, frames, NULL); i--;) is_crossed |= frames[i] == caller;
        printf("%d%s ", (int)(in_hot < HOT ? in_hot : HOT + in_cold), is_right && is_crossed ? "" : "!");
    }
    if (is_stepping) exception->ContextRecord->EFlags |= 0x100;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static int callback(int n) { return n + 1; }

static int raises(int n) {
    RaiseException(0xe0001234, 0, 0, NULL);
    return 0;
}

static LONG CALLBACK at_the_top(EXCEPTION_POINTERS *exception) {
    printf("the exception has crossed it\n");
    return EXCEPTION_CONTINUE_EXECUTION;
}

static size_t committed_bytes(void) {
    size_t total = 0;
    MEMORY_BASIC_INFORMATION region;
    for (char *at = NULL; VirtualQuery(at, &region, sizeof region); at += region.RegionSize)
        total += region.State == MEM_COMMIT ? region.RegionSize : 0;
    return total;
}

static size_t heap_bytes(void) {
    size_t total = 0;
    for (PROCESS_HEAP_ENTRY entry = {0}; HeapWalk(GetProcessHeap(), &entry);)
        total += entry.wFlags & PROCESS_HEAP_ENTRY_BUSY ? entry.cbData : 0;
    return total;
}

static void many(bool is_image) {
    size_t committed = 0, heap = 0;
    for (int i = 0; i < 10100; i++) {
        /* What is made once has been made by then. */
        if (i == 100) committed = committed_bytes(), heap = heap_bytes();
        announce(is_image);
        if (((int (*)(void *, int))hot)(callback, -i) != 4 * i + 1) exit(1);
        withdraw();
    }
    long long more_committed = committed_bytes() - committed, more_heap = heap_bytes() - heap;
    DWORD64 base;
    printf("grown by %lld and %lld, and %s\n", more_committed, more_heap, RtlLookupFunctionEntry((size_t)hot, &base, NULL) ? "known" : "withdrawn");
}

int main(int count, char **words) {
    setvbuf(stdout, NULL, _IONBF, 0);
    SetEnvironmentVariableA("TMP", "temporary");
    bool is_image = !strcmp(words[2], "image");
    copy_code(strcmp(words[2], "far") ? HOT + 3 : (1 << 19) + 1);
    if (!strcmp(words[1], "many")) return many(is_image), 0;
    announce(is_image);
    if (!strcmp(words[1], "step")) {
        AddVectoredExceptionHandler(1, on_step);
        is_stepping = true;
        __asm__ volatile("pushf; orl $0x100, (%rsp); popf");
    }
    SetUnhandledExceptionFilter(at_the_top);
    int result = ((int (*)(void *, int))hot)(strcmp(words[1], "throw") ? callback : raises, -21);
    is_stepping = false;
    printf("gives %d\n", result);
    withdraw();
}
