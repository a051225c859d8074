/* Describes what tests/sample/vocabulary.rs does, prints that as JSON, and saves it as saved.json. */
#include <dbgforge.h>
#include <stdio.h>
#include <stdlib.h>

#define AT(...) (&(dbgforge_location){__VA_ARGS__})
#define MEMBERS(...) ((dbgforge_member[]){__VA_ARGS__})
#define BYTES(text) (const uint8_t *)text, sizeof text - 1

static void check(dbgforge_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", dbgforge_error_message(error));
        exit(1);
    }
}

int main(void) {
    enum { RCX = 2, RBX = 3, RSP = 7 };
    dbgforge_builder *b;
    check(dbgforge_builder_new(DBGFORGE_X64, DBGFORGE_WINDOWS, DBGFORGE_MODE_FULL, &b));
    dbgforge_unit(b, "a.cs", "/src", "toy", DBGFORGE_LANGUAGE_CSHARP);
    uint32_t file = dbgforge_file(b, "a.cs", NULL);
    dbgforge_file_text(b, file, "text");

    dbgforge_type integer = dbgforge_primitive(b, "int", DBGFORGE_ENCODING_SIGNED, 4);
    dbgforge_type root = dbgforge_declare(b, "Root", DBGFORGE_STRUCT), other = dbgforge_declare(b, "Other", DBGFORGE_STRUCT);
    dbgforge_define(b, root, MEMBERS({"id", integer}), 1, DBGFORGE_NONE);
    dbgforge_define(b, other, MEMBERS({"id", integer}), 1, DBGFORGE_NONE);
    dbgforge_type shape = dbgforge_declare(b, "Shape", DBGFORGE_CLASS);
    dbgforge_type reference = dbgforge_compressed(b, shape, AT(DBGFORGE_AT_SYMBOL, .symbol = "heap_base"), 4, 3, 1);
    dbgforge_type items = dbgforge_array(b, reference, DBGFORGE_NONE);
    dbgforge_define(b, shape, MEMBERS({"count", integer, 0, true, 24 * 8}, {"items", items}), 2, 32);
    dbgforge_length_field(b, shape, "count");
    dbgforge_set_access(b, shape, "count", DBGFORGE_PRIVATE);
    dbgforge_set_mark(b, shape, DBGFORGE_MARK_PASSED_BY_REFERENCE);
    dbgforge_itanium_virtual_base(b, shape, root, DBGFORGE_PROTECTED, 24);
    dbgforge_microsoft_virtual_base(b, shape, other, DBGFORGE_PUBLIC, 8, 1);
    dbgforge_template_parameter(b, shape, "T", integer, NULL);
    dbgforge_template_parameter(b, shape, "N", integer, AT(DBGFORGE_IN_CONSTANT, .offset = 3));
    dbgforge_static_member(b, shape, "limit", integer, DBGFORGE_PUBLIC, AT(DBGFORGE_IN_CONSTANT, .offset = 9));
    dbgforge_static_member(b, shape, "made", integer, DBGFORGE_PRIVATE, NULL);
    dbgforge_type method = dbgforge_signature(b, shape, integer, NULL, 0);
    dbgforge_add_method(b, shape, &(dbgforge_method){"area", method, .is_virtual = true, .is_pure = true, .slot = 2});
    dbgforge_add_method(b, shape, &(dbgforge_method){"total", dbgforge_with_this(b, method, DBGFORGE_VOID), DBGFORGE_PROTECTED, true});
    dbgforge_type side = dbgforge_enumeration(b, "Shape::Side", integer, &(dbgforge_enumerator){"Left", -1}, 1);
    dbgforge_set_mark(b, side, DBGFORGE_MARK_SCOPED);
    dbgforge_nested(b, shape, side);

    dbgforge_type option = dbgforge_declare(b, "Option", DBGFORGE_STRUCT);
    dbgforge_define(b, option, NULL, 0, 8);
    dbgforge_tag(b, option, MEMBERS({"tag", integer, 0, true, 0}));
    dbgforge_variant(b, option, &(int64_t){1}, MEMBERS({"some", integer, 0, true, 32}), 1);
    dbgforge_variant(b, option, NULL, NULL, 0);

    dbgforge_type variadic = dbgforge_variadic(b, dbgforge_signature(b, DBGFORGE_VOID, integer, &integer, 1));
    dbgforge_type fast = dbgforge_with_calling_convention(b, variadic, DBGFORGE_CALL_VECTORCALL);
    dbgforge_type atomic = dbgforge_atomic(b, integer), types[8] = {reference, option};
    types[2] = dbgforge_pointer(b, fast);
    types[3] = dbgforge_volatile(b, atomic);
    types[4] = dbgforge_rvalue_reference(b, integer);
    types[5] = dbgforge_member_pointer(b, shape, integer);
    types[6] = dbgforge_string(b, 4);
    types[7] = dbgforge_array_of(b, integer, (dbgforge_length[]){{.program = "rbx 1 +"}, {2}, {DBGFORGE_NONE}}, 3, true);
    dbgforge_global(b, "Shape::made", integer, AT(DBGFORGE_AT_SYMBOL, .symbol = "heap_base", .behind_pointer = true, .pointer_offset = 16), true);

    dbgforge_begin_function(b, dbgforge_subprogram(b, "work", DBGFORGE_UNKNOWN, (dbgforge_line){file, 1}), "work", (dbgforge_range){0, 9});
    dbgforge_add_part(b, "work.cold", (dbgforge_range){0, 2});
    dbgforge_machine_code(b, BYTES("\x53\x0f\x88\0\0\0\0\x5b\xc3\x0f\x0b"));
    dbgforge_add_relocation(b, "work", 3, DBGFORGE_RELOCATION_RELATIVE32, "work.cold", -4);
    dbgforge_steps(b, &(dbgforge_step){1, DBGFORGE_STEP_PUSH, RBX}, 1);
    dbgforge_bytes_at(b, "work.data", 0, BYTES("\xc3"));
    dbgforge_handler(b, "work.data", "work.data");
    dbgforge_own_convention(b);
    dbgforge_set_line(b, 0, (dbgforge_line){file, 1});
    dbgforge_set_line(b, 9, (dbgforge_line){file, 2});
    dbgforge_statement(b, 1, (dbgforge_line){file, 1});
    for (int i = 0; i < 8; i++) dbgforge_local(b, (char[]){'a' + i, 0}, types[i]);
    uint32_t moving = dbgforge_local(b, "moving", integer);
    dbgforge_locate(b, moving, (dbgforge_range){0, 1}, AT(DBGFORGE_IN_ENTRY_VALUE, RCX));
    dbgforge_locate(b, moving, (dbgforge_range){1, 7}, AT(DBGFORGE_IN_COMPUTED_VALUE, .symbol = "rbx 4 *"));
    dbgforge_locate(b, moving, (dbgforge_range){7, 8}, AT(DBGFORGE_AT_COMPUTED_ADDRESS, .symbol = "static:heap_base load:8"));
    dbgforge_locate(b, moving, (dbgforge_range){8, 11}, AT(DBGFORGE_IN_CONSTANT_BYTES, .symbol = "\x01\0\0\x02", .offset = 4));
    dbgforge_end_function(b);
    dbgforge_end_unit(b);

    dbgforge_unit(b, "B.java", "/src", "toy", DBGFORGE_LANGUAGE_JAVA);
    dbgforge_line line = {dbgforge_file(b, "B.java", NULL), 5};
    dbgforge_begin_function(b, dbgforge_subprogram(b, "stub", DBGFORGE_UNKNOWN, line), "stub", (dbgforge_range){0, 1});
    dbgforge_machine_code(b, BYTES("\xc3"));
    dbgforge_saved_register saved = {RBX, {DBGFORGE_IN_FRAME, .offset = -16}};
    dbgforge_frame_rule(b, (dbgforge_range){0, 1}, AT(DBGFORGE_IN_MEMORY, RSP, 8), &saved, 1);
    dbgforge_end_function(b);

    dbgforge_model *model;
    dbgforge_output *json, *image;
    size_t size;
    check(dbgforge_builder_finish(b, &model));
    check(dbgforge_model_save(model, "saved.json"));
    check(dbgforge_model_to_json(model, &json));
    const uint8_t *bytes = dbgforge_output_object(json, &size);
    fwrite(bytes, 1, size, stdout);

    check(dbgforge_model_image(model, "made.dll", NULL, NULL, &image));
    bytes = dbgforge_output_dll(image, &size);
    fwrite(bytes, 1, size, fopen("made.dll", "wb"));
    bytes = dbgforge_output_pdb(image, &size);
    fwrite(bytes, 1, size, fopen("made.pdb", "wb"));
    return dbgforge_output_offset_of(image, "work") != 0x1000;
}
