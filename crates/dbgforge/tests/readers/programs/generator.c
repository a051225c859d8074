/* A code generator in C. It describes one function, `int scale(struct point *point, int factor)`.

   generator code                   prints its code as assembly
   generator attach TARGET IN OUT   adds the description to an object
   generator assembly TARGET        prints both as assembly
   generator jit                    runs the function from memory
   generator faults                 prints the errors for some misuse */
#include <dbgforge.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Under Windows' convention on every system. */
static const uint8_t CODE[] = {
    0x53,                   /*  0: push rbx */
    0x48, 0x83, 0xec, 0x20, /*  1: sub rsp, 32 */
    0x8b, 0x59, 0x08,       /*  5: mov ebx, [rcx + 8] */
    0x0f, 0xaf, 0xda,       /*  8: imul ebx, edx */
    0x89, 0x1c, 0x24,       /* 11: mov [rsp], ebx */
    0xcc,                   /* 14: int3 */
    0x89, 0xd8,             /* 15: mov eax, ebx */
    0x48, 0x83, 0xc4, 0x20, /* 17: add rsp, 32 */
    0x5b,                   /* 21: pop rbx */
    0xc3,                   /* 22: ret */
};

static void check(dbgforge_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", dbgforge_error_message(error));
        exit(1);
    }
}

static dbgforge_model *describe(dbgforge_platform platform) {
    dbgforge_builder *b;
    check(dbgforge_builder_new(DBGFORGE_X64, platform, DBGFORGE_MODE_FULL, &b));
    dbgforge_unit(b, "scale.toy", "/src", "generator", DBGFORGE_LANGUAGE_OTHER);
    uint32_t file = dbgforge_file(b, "scale.toy", NULL);

    dbgforge_type byte = dbgforge_primitive(b, "byte", DBGFORGE_ENCODING_UNSIGNED, 1);
    dbgforge_type integer = dbgforge_primitive(b, "int", DBGFORGE_ENCODING_SIGNED, 4);
    dbgforge_type large = dbgforge_primitive(b, "long", DBGFORGE_ENCODING_SIGNED, 8);
    dbgforge_type shade = dbgforge_enumeration(b, "shade", byte, (dbgforge_enumerator[]){{"DARK", 1}, {"LIGHT", 2}}, 2);
    dbgforge_type point = dbgforge_declare(b, "point", DBGFORGE_STRUCT);
    dbgforge_define(b, point, (dbgforge_member[]){{.name = "shade", .ty = shade}, {.name = "x", .ty = large}}, 2, DBGFORGE_NONE);
    dbgforge_type parameters[] = {dbgforge_pointer(b, point), integer};
    dbgforge_type signature = dbgforge_signature(b, DBGFORGE_VOID, integer, parameters, 2);

    dbgforge_register rbx = dbgforge_register_named(DBGFORGE_X64, "rbx");
    dbgforge_step steps[] = {
        {1, DBGFORGE_STEP_PUSH, rbx, 0},
        {5, DBGFORGE_STEP_ALLOCATE, 0, 32},
        {21, DBGFORGE_STEP_RELEASE, 0, 8},
        {22, DBGFORGE_STEP_RELEASE, 0, 0},
    };
    dbgforge_convention convention;
    check(dbgforge_convention_named(DBGFORGE_X64, "windows_x64", &convention));

    uint32_t times = dbgforge_subprogram(b, "times", DBGFORGE_UNKNOWN, (dbgforge_line){file, 1, 0});
    uint32_t scale = dbgforge_subprogram(b, "scale", signature, (dbgforge_line){file, 10, 0});
    dbgforge_begin_function(b, scale, "scale", (dbgforge_range){0, sizeof CODE});
    dbgforge_steps(b, steps, 4);
    dbgforge_prologue_end(b, 5);
    dbgforge_set_convention(b, &convention, sizeof CODE);
    dbgforge_set_line(b, 0, (dbgforge_line){file, 10, 0});
    dbgforge_set_line(b, 5, (dbgforge_line){file, 11, 0});
    dbgforge_set_line(b, 8, (dbgforge_line){file, 2, 0});
    dbgforge_set_line(b, 17, (dbgforge_line){file, 13, 0});
    dbgforge_parameter(b, "point", parameters[0]);
    dbgforge_parameter(b, "factor", integer);
    dbgforge_locate(b, dbgforge_local(b, "copy", integer), (dbgforge_range){14, 21},
                    &(dbgforge_location){.kind = DBGFORGE_IN_FRAME, .offset = -48});
    dbgforge_begin_inlined(b, times, (dbgforge_line){file, 12, 0}, &(dbgforge_range){8, 17}, 1);
    dbgforge_locate(b, dbgforge_local(b, "product", integer), (dbgforge_range){11, 17},
                    &(dbgforge_location){.kind = DBGFORGE_IN_REGISTER, .reg = rbx});
    dbgforge_end_scope(b);
    dbgforge_end_function(b);

    dbgforge_model *model;
    check(dbgforge_builder_finish(b, &model));
    return model;
}

static void attach(dbgforge_model *model, const char *from, const char *to) {
    static uint8_t object[1 << 16];
    size_t size = fread(object, 1, sizeof object, fopen(from, "rb"));
    dbgforge_output *output;
    check(dbgforge_model_attach(model, object, size, DBGFORGE_FORMAT_USUAL, 0, &output));
    const uint8_t *bytes = dbgforge_output_object(output, &size);
    fwrite(bytes, 1, size, fopen(to, "wb"));
    dbgforge_output_free(output);
}

static void print_sections(dbgforge_model *model, bool is_coff) {
    const char *directives[] = {".long", ".quad", ".long", is_coff ? ".secrel32" : ".long", ".secidx", ".rva"};
    const size_t sizes[] = {4, 8, 4, 4, 2, 4};
    dbgforge_output *output;
    size_t count;
    check(dbgforge_model_write(model, DBGFORGE_FORMAT_USUAL, 0, &output));
    const dbgforge_section *sections = dbgforge_output_sections(output, &count);
    for (size_t index = 0; index < count; index++) {
        const dbgforge_section *section = &sections[index];
        const dbgforge_relocation *next = section->relocations, *end = next + section->relocation_count;
        const char *flags = is_coff ? "dr" : section->is_loaded ? "a" : "";
        printf(".section %s,\"%s\"\n.balign %u\n.Lsection%zu:\n", section->name, flags, section->alignment, index);
        for (size_t at = 0; at < section->size;) {
            if (next == end || next->offset != at) {
                printf(".byte %u\n", section->bytes[at++]);
                continue;
            }
            printf("%s ", directives[next->kind]);
            next->symbol ? printf("%s", next->symbol) : printf(".Lsection%zu", next->section);
            if (next->addend) printf("%+lld", (long long)next->addend);
            puts(next->kind == DBGFORGE_RELOCATION_RELATIVE32 ? "-." : "");
            at += sizes[next++->kind];
        }
    }
    dbgforge_output_free(output);
}

static const void *resolve(void *code, const char *symbol) { return strcmp(symbol, "scale") ? NULL : code; }

static void run(dbgforge_model *model) {
    struct { char shade; long long x; } point = {2, 6};
    uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    dbgforge_registration *registrations[3];
    for (int copy = 0; copy < 3; copy++)
        check(dbgforge_jit_register(model, resolve, memcpy(code + 64 * copy, CODE, sizeof CODE), &registrations[copy]));
    dbgforge_jit_withdraw(registrations[1]);
    dbgforge_jit_withdraw(registrations[0]);
    ((int __attribute__((ms_abi)) (*)(void *, int))(code + 128))(&point, 7);
    dbgforge_jit_withdraw(registrations[2]);
}

static void print_error(dbgforge_error *error) {
    puts(error ? dbgforge_error_message(error) : "no error");
    dbgforge_error_free(error);
}

static void faults(dbgforge_model *sound) {
    dbgforge_builder *b;
    dbgforge_model *model;
    dbgforge_output *output;
    print_error(dbgforge_builder_new(77, DBGFORGE_WINDOWS, DBGFORGE_MODE_FULL, &b));
    print_error(dbgforge_model_attach(sound, CODE, sizeof CODE, DBGFORGE_FORMAT_USUAL, 0, &output));
    print_error(dbgforge_model_write(NULL, DBGFORGE_FORMAT_USUAL, 0, &output));
    check(dbgforge_builder_new(DBGFORGE_X64, DBGFORGE_WINDOWS, DBGFORGE_MODE_FULL, &b));
    dbgforge_begin_function(b, dbgforge_subprogram(b, "f", DBGFORGE_UNKNOWN, (dbgforge_line){0}), "f", (dbgforge_range){0, 4});
    dbgforge_local(b, "lost", 999);
    dbgforge_end_function(b);
    print_error(dbgforge_builder_finish(b, &model));
}

int main(int count, char **words) {
    bool is_coff = count > 2 && !strcmp(words[2], "windows");
    dbgforge_model *model = describe(is_coff ? DBGFORGE_WINDOWS : DBGFORGE_SYSTEM_V);
    if (!strcmp(words[1], "attach")) attach(model, words[3], words[4]);
    if (!strcmp(words[1], "jit")) run(model);
    if (!strcmp(words[1], "faults")) faults(model);
    if (!strcmp(words[1], "assembly") || !strcmp(words[1], "code")) {
        puts(".text\n.globl scale\nscale:");
        for (size_t at = 0; at < sizeof CODE; at++) printf(".byte %u\n", CODE[at]);
    }
    if (!strcmp(words[1], "assembly")) print_sections(model, is_coff);
    dbgforge_model_free(model);
    return 0;
}
