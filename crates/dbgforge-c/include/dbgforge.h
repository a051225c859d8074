/* dbgforge: describe generated code once, and get CodeView, DWARF and unwind tables.
 *
 * Each function does what its namesake in the Rust module dbgforge::codegen does; docs/generators.md is the guide.
 *
 * Text is UTF-8 and ends in a zero byte. The library keeps no pointer that it is given. An array may be NULL if it is empty.
 * A function that can fail returns an error, which you free, or NULL. Calls on a builder do not fail: dbgforge_builder_finish
 * reports what made no sense. One thread at a time may use a builder, and any number a model. */

#ifndef DBGFORGE_H
#define DBGFORGE_H

/* `cargo xtask header` makes this file. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A flag for writing.
#define DBGFORGE_OMIT_UNWIND_TABLES 1

// A flag for PTX: only `.file` and `.loc` are written.
#define DBGFORGE_DIRECTIVES_ONLY 2

// Stands for a size or length that is not given.
#define DBGFORGE_NONE 18446744073709551615ull

// Describes generated code, one unit at a time.
typedef struct dbgforge_builder dbgforge_builder;

// A failure.
typedef struct dbgforge_error dbgforge_error;

// Code that stack walks, exceptions and profilers can cross. Its functions are on 64-bit Windows only.
typedef struct dbgforge_function_table dbgforge_function_table;

// A model's code, which runs from a DLL among the temporary files, so that debuggers find its PDB.
// Its functions are on Windows only.
typedef struct dbgforge_loaded_image dbgforge_loaded_image;

// A verified description of some code.
typedef struct dbgforge_model dbgforge_model;

// Sections, an object, a DLL with its PDB, or JSON. What is got from it lasts until it is freed.
typedef struct dbgforge_output dbgforge_output;

// The file `jit-PID.dump`, for `perf record -k mono`. Its functions are on Linux only.
typedef struct dbgforge_perf_dump dbgforge_perf_dump;

// Code that gdb and lldb know of.
typedef struct dbgforge_registration dbgforge_registration;

// Text from C.
typedef const char *dbgforge_text;

// `DBGFORGE_X86`, `DBGFORGE_X64` or `DBGFORGE_ARM64`.
typedef uint32_t dbgforge_architecture;

// `DBGFORGE_WINDOWS`, `DBGFORGE_SYSTEM_V` or `DBGFORGE_APPLE`.
typedef uint32_t dbgforge_platform;

// A `DBGFORGE_MODE_`: everything; functions, lines and unwind tables; or nothing.
typedef uint32_t dbgforge_mode;

// A `DBGFORGE_LANGUAGE_`.
typedef uint32_t dbgforge_language;

// A builder's type, or `DBGFORGE_VOID` or `DBGFORGE_UNKNOWN`.
typedef uint32_t dbgforge_type;

// A place in the source. Lines and columns count from 1, and 0 is none.
typedef struct dbgforge_line {
  uint32_t file;
  uint32_t line;
  uint32_t column;
} dbgforge_line;

// A `DBGFORGE_IN_` or `DBGFORGE_AT_`.
typedef uint32_t dbgforge_location_kind;

// By the number that the architecture's ABI gives it for DWARF, or `DBGFORGE_NONE`.
typedef uint64_t dbgforge_register;

// Offsets from `start` up to, but not including, `end`.
typedef struct dbgforge_range {
  uint32_t start;
  uint32_t end;
} dbgforge_range;

// A `DBGFORGE_SPACE_`, or zero.
typedef uint32_t dbgforge_address_space;

// Where a value is. Leave the fields zero that its kind does not use.
typedef struct dbgforge_location {
  dbgforge_location_kind kind;
  dbgforge_register reg;
  int64_t offset;
  dbgforge_text symbol;
  // Whether that place holds a pointer, and the value lies at `pointer_offset` from it.
  bool behind_pointer;
  int64_t pointer_offset;
  const struct dbgforge_location *pieces;
  size_t piece_count;
  // For a piece, which of the value's bytes it holds.
  struct dbgforge_range bytes;
  // For a place in a GPU's memory.
  dbgforge_address_space space;
} dbgforge_location;

// `DBGFORGE_STRUCT`, `DBGFORGE_CLASS` or `DBGFORGE_UNION`.
typedef uint32_t dbgforge_aggregate_kind;

// A field, or without a name a base.
typedef struct dbgforge_member {
  dbgforge_text name;
  dbgforge_type ty;
  // Not zero for a bit field.
  uint32_t bits;
  // Whether it is at `bit_offset`, and not where the target's C compiler would put it.
  bool is_placed;
  uint64_t bit_offset;
} dbgforge_member;

// A `DBGFORGE_MARK_`.
typedef uint32_t dbgforge_mark;

// `DBGFORGE_PUBLIC`, `DBGFORGE_PROTECTED` or `DBGFORGE_PRIVATE`.
typedef uint32_t dbgforge_access;

// Leave the fields zero that do not apply.
typedef struct dbgforge_method {
  dbgforge_text name;
  dbgforge_type signature;
  dbgforge_access access;
  // Whether the compiler made it.
  bool is_artificial;
  bool is_virtual;
  bool is_pure;
  // The index in the table of virtual functions, or `DBGFORGE_NONE`.
  uint64_t slot;
} dbgforge_method;

// A `DBGFORGE_STEP_`.
typedef uint32_t dbgforge_step_kind;

// What the instruction that ends at the offset `at` does to the frame.
typedef struct dbgforge_step {
  uint32_t at;
  dbgforge_step_kind kind;
  dbgforge_register reg;
  uint32_t bytes;
} dbgforge_step;

// Where a frame keeps a register of its caller.
typedef struct dbgforge_saved_register {
  dbgforge_register reg;
  struct dbgforge_location location;
} dbgforge_saved_register;

// A `DBGFORGE_RELOCATION_`; docs/generators.md gives the types of relocation that each stands for.
typedef uint32_t dbgforge_relocation_kind;

// A `DBGFORGE_PASS_`: as Windows x64, System V or AArch64 pass a structure; on the stack; or by reference.
typedef uint32_t dbgforge_passing;

// Where a caller puts the arguments. For one of your own, change the fields of the nearest named one.
typedef struct dbgforge_convention {
  // For integers and pointers, in order, up to the first `DBGFORGE_NONE`.
  dbgforge_register integers[32];
  // Likewise for floats.
  dbgforge_register floats[32];
  // Whether an argument of one kind also uses up a register of the other.
  bool shares_positions;
  // Whether a method returns every structure through a pointer that follows `this`.
  bool microsoft_methods;
  // Holds a method's `this`, which otherwise is an argument before the others.
  dbgforge_register this_pointer;
  // Holds the pointer to a result in memory, which otherwise is the first argument.
  dbgforge_register result_pointer;
  dbgforge_passing aggregates;
  dbgforge_passing results;
  // How many bytes lie between the caller's stack pointer and the first argument on the stack.
  uint32_t stack_start;
  // The least room that an argument takes on the stack.
  uint32_t stack_slot;
  // The most that it is aligned to.
  uint32_t stack_alignment;
} dbgforge_convention;

// Gives a symbol's address, or NULL.
typedef const void *(*dbgforge_resolver)(void *context, dbgforge_text symbol);

// A `DBGFORGE_FORMAT_`. The usual one is CodeView for COFF, DWARF 5 for ELF, and DWARF 4 for Mach-O.
typedef uint32_t dbgforge_format;

// A field that the linker fills in. It holds zero.
typedef struct dbgforge_relocation {
  size_t offset;
  dbgforge_relocation_kind kind;
  // NULL if it refers to the start of the section with the index `section`.
  dbgforge_text symbol;
  size_t section;
  int64_t addend;
} dbgforge_relocation;

typedef struct dbgforge_section {
  dbgforge_text name;
  // Whether it is an unwind table, which the program has in memory.
  bool is_loaded;
  uint32_t alignment;
  const uint8_t *bytes;
  size_t size;
  const struct dbgforge_relocation *relocations;
  size_t relocation_count;
  // NULL, or the symbol of the COMDAT that the section is to be associated with.
  dbgforge_text comdat;
} dbgforge_section;

// How much was left out for one reason.
typedef struct dbgforge_omission {
  // It stays the same in later releases.
  dbgforge_text name;
  dbgforge_text description;
  uint64_t count;
} dbgforge_omission;

// A `DBGFORGE_ENCODING_`. The extended ones are the x87's.
typedef uint32_t dbgforge_encoding;

typedef struct dbgforge_enumerator {
  dbgforge_text name;
  int64_t value;
} dbgforge_enumerator;

// The number of elements in one dimension of an array.
typedef struct dbgforge_length {
  // It may be `DBGFORGE_NONE`.
  uint64_t count;
  // NULL, or a postfix program that gives the count in the frame of the array's function.
  dbgforge_text program;
} dbgforge_length;

// A `DBGFORGE_CALL_`.
typedef uint32_t dbgforge_calling_convention;

#define DBGFORGE_PUBLIC 0

#define DBGFORGE_PROTECTED 1

#define DBGFORGE_PRIVATE 2

// An enum's values are named through it.
#define DBGFORGE_MARK_SCOPED 0

// A typedef is declared in a class or function.
#define DBGFORGE_MARK_LOCAL 1

// A structure has the members of anonymous unions among its fields.
#define DBGFORGE_MARK_FLATTENED 2

// Calls pass and return a class through a hidden pointer.
#define DBGFORGE_MARK_PASSED_BY_REFERENCE 3

#define DBGFORGE_FORMAT_USUAL 0

#define DBGFORGE_FORMAT_CODEVIEW 1

#define DBGFORGE_FORMAT_DWARF4 2

#define DBGFORGE_FORMAT_DWARF5 3

#define DBGFORGE_RELOCATION_ADDRESS32 0

#define DBGFORGE_RELOCATION_ADDRESS64 1

#define DBGFORGE_RELOCATION_RELATIVE32 2

#define DBGFORGE_RELOCATION_SECTION_OFFSET32 3

#define DBGFORGE_RELOCATION_SECTION_INDEX16 4

#define DBGFORGE_RELOCATION_IMAGE_OFFSET32 5

#define DBGFORGE_RELOCATION_THREAD_OFFSET32 6

#define DBGFORGE_RELOCATION_RELATIVE64 7

#define DBGFORGE_CALL_C 0

#define DBGFORGE_CALL_STDCALL 1

#define DBGFORGE_CALL_FASTCALL 2

#define DBGFORGE_CALL_THISCALL 3

#define DBGFORGE_CALL_VECTORCALL 4

#define DBGFORGE_X86 0

#define DBGFORGE_X64 1

#define DBGFORGE_ARM64 2

// Its offsets count instructions, and its text stands in the place of an object.
#define DBGFORGE_PTX 3

#define DBGFORGE_AMDGPU 4

#define DBGFORGE_WINDOWS 0

#define DBGFORGE_SYSTEM_V 1

#define DBGFORGE_APPLE 2

#define DBGFORGE_MODE_FULL 0

#define DBGFORGE_MODE_LINES 1

#define DBGFORGE_MODE_OFF 2

#define DBGFORGE_LANGUAGE_OTHER 0

#define DBGFORGE_LANGUAGE_C 1

#define DBGFORGE_LANGUAGE_CPP 2

#define DBGFORGE_LANGUAGE_RUST 3

#define DBGFORGE_LANGUAGE_GO 4

#define DBGFORGE_LANGUAGE_FORTRAN 5

#define DBGFORGE_LANGUAGE_ADA 6

#define DBGFORGE_LANGUAGE_PASCAL 7

#define DBGFORGE_LANGUAGE_ASSEMBLY 8

#define DBGFORGE_LANGUAGE_JAVA 9

#define DBGFORGE_LANGUAGE_CSHARP 10

#define DBGFORGE_ENCODING_BOOLEAN 0

#define DBGFORGE_ENCODING_SIGNED 1

#define DBGFORGE_ENCODING_UNSIGNED 2

#define DBGFORGE_ENCODING_SIGNED_CHARACTER 3

#define DBGFORGE_ENCODING_UNSIGNED_CHARACTER 4

#define DBGFORGE_ENCODING_UNICODE 5

#define DBGFORGE_ENCODING_FLOAT 6

#define DBGFORGE_ENCODING_EXTENDED_FLOAT 7

#define DBGFORGE_ENCODING_COMPLEX 8

#define DBGFORGE_ENCODING_EXTENDED_COMPLEX 9

#define DBGFORGE_STRUCT 0

#define DBGFORGE_CLASS 1

#define DBGFORGE_UNION 2

#define DBGFORGE_VOID 0

#define DBGFORGE_UNKNOWN 1

// In `reg`.
#define DBGFORGE_IN_REGISTER 0

// At `offset` from the value of `reg`.
#define DBGFORGE_IN_MEMORY 1

// At `offset` from the stack pointer as it was before the call.
#define DBGFORGE_IN_FRAME 2

// `offset` is the value's bits.
#define DBGFORGE_IN_CONSTANT 3

// In `pieces`, by rising bytes.
#define DBGFORGE_IN_PIECES 4

// At `offset` from `symbol`.
#define DBGFORGE_AT_SYMBOL 5

// In each thread's copy of `symbol`.
#define DBGFORGE_AT_THREAD_LOCAL 6

// What `reg` held when the function was entered.
#define DBGFORGE_IN_ENTRY_VALUE 7

// The result of the postfix program in `symbol`, such as "rbx 4 *".
#define DBGFORGE_IN_COMPUTED_VALUE 8

// At the address that such a program gives.
#define DBGFORGE_AT_COMPUTED_ADDRESS 9

// `symbol` points to the value's bytes, and `offset` counts them.
#define DBGFORGE_IN_CONSTANT_BYTES 10

#define DBGFORGE_SPACE_GLOBAL 1

#define DBGFORGE_SPACE_SHARED 2

// That of one thread, which PTX calls local.
#define DBGFORGE_SPACE_PRIVATE 3

#define DBGFORGE_SPACE_CONSTANT 4

#define DBGFORGE_SPACE_PARAMETER 5

// Pushes `reg`.
#define DBGFORGE_STEP_PUSH 0

// Lowers the stack pointer by `bytes`.
#define DBGFORGE_STEP_ALLOCATE 1

// Makes the saved `reg` point `bytes` above the stack pointer.
#define DBGFORGE_STEP_SET_FRAME_POINTER 2

// Stores `reg` at `bytes` above the stack pointer.
#define DBGFORGE_STEP_SAVE 3

// In an epilogue, raises the stack pointer until it is `bytes` below its place at the entry.
#define DBGFORGE_STEP_RELEASE 4

// Ends an epilogue that more code follows.
#define DBGFORGE_STEP_RESUME 5

#define DBGFORGE_PASS_BY_SIZE 0

#define DBGFORGE_PASS_BY_MEMBERS 1

#define DBGFORGE_PASS_AARCH64 2

#define DBGFORGE_PASS_ON_STACK 3

#define DBGFORGE_PASS_BY_REFERENCE 4

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// What is wrong, with a line for each further fault. It lasts as long as the error.
dbgforge_text dbgforge_error_message(const struct dbgforge_error *error);

// Like every function that frees, it accepts NULL.
void dbgforge_error_free(struct dbgforge_error *error);

struct dbgforge_error *dbgforge_builder_new(dbgforge_architecture architecture,
                                            dbgforge_platform platform,
                                            dbgforge_mode mode,
                                            struct dbgforge_builder **out);

// Verifies the description, and frees the builder whether it fails or not.
struct dbgforge_error *dbgforge_builder_finish(struct dbgforge_builder *builder, struct dbgforge_model **out);

// For a builder that is not finished.
void dbgforge_builder_free(struct dbgforge_builder *builder);

// Names the main source file, the folder that relative paths count from, the compiler and the language. Call it first.
void dbgforge_unit(struct dbgforge_builder *builder,
                   dbgforge_text name,
                   dbgforge_text directory,
                   dbgforge_text producer,
                   dbgforge_language language);

// A source file. `md5` is NULL or 16 bytes.
uint32_t dbgforge_file(struct dbgforge_builder *builder, dbgforge_text path, const uint8_t *md5);

// A function as the source has it, to be given code or inlined. `::` joins the scopes in its name.
uint32_t dbgforge_subprogram(struct dbgforge_builder *builder,
                             dbgforge_text name,
                             dbgforge_type signature,
                             struct dbgforge_line declared_at);

// Gives a subprogram its mangled name, which may be empty, and says whether other units can name it.
void dbgforge_linkage(struct dbgforge_builder *builder,
                      uint32_t subprogram,
                      dbgforge_text mangled_name,
                      bool is_external);

// A variable outside every function: at a symbol, thread-local, constant, or at an offset from a heap's base.
void dbgforge_global(struct dbgforge_builder *builder,
                     dbgforge_text name,
                     dbgforge_type ty,
                     const struct dbgforge_location *location,
                     bool is_external);

// Ends the unit, so that `dbgforge_unit` can name the next. Types stay; files and subprograms do not.
void dbgforge_end_unit(struct dbgforge_builder *builder);

// Has a file's text embedded in the model's JSON.
void dbgforge_file_text(struct dbgforge_builder *builder, uint32_t file, dbgforge_text text);

// A structure, class or union that pointers can refer to before it is defined.
dbgforge_type dbgforge_declare(struct dbgforge_builder *builder, dbgforge_text name, dbgforge_aggregate_kind kind);

// Gives a declared type its members. With the size `DBGFORGE_NONE`, it is padded as the target's C compiler would pad it.
void dbgforge_define(struct dbgforge_builder *builder,
                     dbgforge_type ty,
                     const struct dbgforge_member *members,
                     size_t count,
                     uint64_t size);

// In bytes, or `DBGFORGE_NONE`.
uint64_t dbgforge_offset_of(struct dbgforge_builder *builder, dbgforge_type ty, dbgforge_text field);

// Says more of an enum, a typedef or a class.
void dbgforge_set_mark(struct dbgforge_builder *builder, dbgforge_type ty, dbgforge_mark mark);

// Restricts the field or base of this name. Like the calls below, it takes a type that is defined.
void dbgforge_set_access(struct dbgforge_builder *builder,
                         dbgforge_type owner,
                         dbgforge_text member,
                         dbgforge_access access);

void dbgforge_add_method(struct dbgforge_builder *builder, dbgforge_type owner, const struct dbgforge_method *method);

// It has a constant `value`. If that is NULL, it is also a global with the name `OWNER::NAME`.
void dbgforge_static_member(struct dbgforge_builder *builder,
                            dbgforge_type owner,
                            dbgforge_text name,
                            dbgforge_type ty,
                            dbgforge_access access,
                            const struct dbgforge_location *value);

// A virtual base whose offset is stored `table_offset` bytes before the table of virtual functions.
void dbgforge_itanium_virtual_base(struct dbgforge_builder *builder,
                                   dbgforge_type owner,
                                   dbgforge_type base,
                                   dbgforge_access access,
                                   uint32_t table_offset);

// A virtual base with an index in the table of virtual bases, to which the class points at `pointer_offset`.
void dbgforge_microsoft_virtual_base(struct dbgforge_builder *builder,
                                     dbgforge_type owner,
                                     dbgforge_type base,
                                     dbgforge_access access,
                                     uint32_t pointer_offset,
                                     uint32_t index);

// Says that a type, whose name has the owner's for its scope, is declared inside it.
void dbgforge_nested(struct dbgforge_builder *builder, dbgforge_type owner, dbgforge_type ty);

// The next parameter of a template's instance: a type, or a constant `value` if that is not NULL.
void dbgforge_template_parameter(struct dbgforge_builder *builder,
                                 dbgforge_type owner,
                                 dbgforge_text name,
                                 dbgforge_type ty,
                                 const struct dbgforge_location *value);

// Says which field holds the length of the last one, which is an array without a length.
void dbgforge_length_field(struct dbgforge_builder *builder, dbgforge_type owner, dbgforge_text field);

// Makes a structure a tagged union. The tag is a field that is placed.
void dbgforge_tag(struct dbgforge_builder *builder, dbgforge_type owner, const struct dbgforge_member *tag);

// Fields that are placed, and are live when the tag has `*tag_value` or, for NULL, no other variant's value.
void dbgforge_variant(struct dbgforge_builder *builder,
                      dbgforge_type owner,
                      const int64_t *tag_value,
                      const struct dbgforge_member *fields,
                      size_t count);

// How the function builds its frame and takes it down. For a function that has no frame, give none.
void dbgforge_steps(struct dbgforge_builder *builder, const struct dbgforge_step *steps, size_t count);

// The bytes of all the function's parts. The writers hold the steps against them, and find the calls in them.
// `dbgforge_model_attach` takes them from the object.
void dbgforge_machine_code(struct dbgforge_builder *builder, const uint8_t *code, size_t count);

// Says that a symbol starts a COMDAT of COFF. `dbgforge_model_attach` sees this in the object.
void dbgforge_comdat(struct dbgforge_builder *builder, dbgforge_text symbol);

// For a function without steps, says where its frame is over some code. That locates variables, and makes no tables.
void dbgforge_frame_rule(struct dbgforge_builder *builder,
                         struct dbgforge_range range,
                         const struct dbgforge_location *base,
                         const struct dbgforge_saved_register *saved,
                         size_t count);

// The symbols of the routine that handles the function's exceptions, and of its data. That may be NULL.
void dbgforge_handler(struct dbgforge_builder *builder, dbgforge_text routine, dbgforge_text data);

// For an image: bytes from a symbol on that are no function's. They can be read and run.
void dbgforge_bytes_at(struct dbgforge_builder *builder,
                       dbgforge_text symbol,
                       uint32_t offset,
                       const uint8_t *bytes,
                       size_t count);

// For an image: the field at an offset from `symbol` is to hold the address of `target` plus `addend`.
// The kind is an address, or `DBGFORGE_RELOCATION_RELATIVE32`, which counts from the field's start.
void dbgforge_add_relocation(struct dbgforge_builder *builder,
                             dbgforge_text symbol,
                             uint32_t offset,
                             dbgforge_relocation_kind kind,
                             dbgforge_text target,
                             int64_t addend);

// Starts describing the code of a subprogram: the bytes `code` from `symbol` on. Offsets then count from its entry.
void dbgforge_begin_function(struct dbgforge_builder *builder,
                             uint32_t subprogram,
                             dbgforge_text symbol,
                             struct dbgforge_range code);

void dbgforge_end_function(struct dbgforge_builder *builder);

// From `offset` on, the code is of this line: the innermost, if it is inlined.
void dbgforge_set_line(struct dbgforge_builder *builder, uint32_t offset, struct dbgforge_line at);

// Where a breakpoint on the function belongs.
void dbgforge_prologue_end(struct dbgforge_builder *builder, uint32_t offset);

// Places the parameters where the convention has them, for the first `length` bytes of code, or the first instruction.
void dbgforge_set_convention(struct dbgforge_builder *builder,
                             const struct dbgforge_convention *convention,
                             uint32_t length);

// Starts a block inside the current scope.
void dbgforge_begin_block(struct dbgforge_builder *builder, const struct dbgforge_range *ranges, size_t count);

// Starts an inlined call inside the current scope.
void dbgforge_begin_inlined(struct dbgforge_builder *builder,
                            uint32_t callee,
                            struct dbgforge_line call,
                            const struct dbgforge_range *ranges,
                            size_t count);

void dbgforge_end_scope(struct dbgforge_builder *builder);

// The next parameter of the function or inlined call. A method's first is `this`.
uint32_t dbgforge_parameter(struct dbgforge_builder *builder, dbgforge_text name, dbgforge_type ty);

// A variable of the current scope.
uint32_t dbgforge_local(struct dbgforge_builder *builder, dbgforge_text name, dbgforge_type ty);

// A variable for the hidden pointer to the result, which the function's convention places.
uint32_t dbgforge_result_pointer(struct dbgforge_builder *builder, dbgforge_text name, dbgforge_type ty);

// Says where a variable is over some code.
void dbgforge_locate(struct dbgforge_builder *builder,
                     uint32_t variable,
                     struct dbgforge_range range,
                     const struct dbgforge_location *location);

// Says where it is throughout its scope.
void dbgforge_locate_throughout(struct dbgforge_builder *builder,
                                uint32_t variable,
                                const struct dbgforge_location *location);

// Adds code that lies elsewhere, such as a cold part. Its offsets go on from the end of the part before it.
void dbgforge_add_part(struct dbgforge_builder *builder, dbgforge_text symbol, struct dbgforge_range code);

// A statement starts at `offset`. Without any, one starts at each change of the line.
void dbgforge_statement(struct dbgforge_builder *builder, uint32_t offset, struct dbgforge_line at);

// Says that the function is called otherwise than C is, where no convention says so.
void dbgforge_own_convention(struct dbgforge_builder *builder);

// Makes a DLL that is to be saved at `path`, and its PDB, which is to lie beside it. The resolver may be NULL.
// It is asked for symbols that have no code. A global for which it gives NULL gets room in the DLL.
struct dbgforge_error *dbgforge_model_image(const struct dbgforge_model *model,
                                            dbgforge_text path,
                                            dbgforge_resolver resolver,
                                            void *context,
                                            struct dbgforge_output **out);

// That of `dbgforge_model_image`.
const uint8_t *dbgforge_output_dll(const struct dbgforge_output *output, size_t *count);

// That of `dbgforge_model_image`.
const uint8_t *dbgforge_output_pdb(const struct dbgforge_output *output, size_t *count);

// How far from the DLL's base a function or global lies, or `DBGFORGE_NONE`.
uint64_t dbgforge_output_offset_of(const struct dbgforge_output *output, dbgforge_text symbol);

struct dbgforge_error *dbgforge_jit_register(const struct dbgforge_model *model,
                                             dbgforge_resolver resolver,
                                             void *context,
                                             struct dbgforge_registration **out);

// Call it before the code's memory is used again. It frees the registration.
void dbgforge_jit_withdraw(struct dbgforge_registration *registration);

struct dbgforge_error *dbgforge_perf_create(dbgforge_text folder,
                                            dbgforge_architecture architecture,
                                            struct dbgforge_perf_dump **out);

// Records a model's functions before they run. Their bytes are read from the addresses that the resolver gives.
struct dbgforge_error *dbgforge_perf_record(struct dbgforge_perf_dump *dump,
                                            const struct dbgforge_model *model,
                                            dbgforge_resolver resolver,
                                            void *context);

void dbgforge_perf_free(struct dbgforge_perf_dump *dump);

// Reads a model from a JSON file.
struct dbgforge_error *dbgforge_model_open(dbgforge_text path, struct dbgforge_model **out);

// Writes it to a JSON file.
struct dbgforge_error *dbgforge_model_save(const struct dbgforge_model *model, dbgforge_text path);

// Makes its JSON, which `dbgforge_output_object` then gives.
struct dbgforge_error *dbgforge_model_to_json(const struct dbgforge_model *model, struct dbgforge_output **out);

void dbgforge_model_free(struct dbgforge_model *model);

// Makes the sections of debug information and the unwind tables, for an object writer of your own.
struct dbgforge_error *dbgforge_model_write(const struct dbgforge_model *model,
                                            dbgforge_format format,
                                            uint32_t flags,
                                            struct dbgforge_output **out);

// Makes a copy of a COFF, ELF or Mach-O object, with the debug information and the unwind entries that it lacks.
struct dbgforge_error *dbgforge_model_attach(const struct dbgforge_model *model,
                                             const uint8_t *object,
                                             size_t size,
                                             dbgforge_format format,
                                             uint32_t flags,
                                             struct dbgforge_output **out);

// Those of `dbgforge_model_write`.
const struct dbgforge_section *dbgforge_output_sections(const struct dbgforge_output *output, size_t *count);

// That of `dbgforge_model_attach`, or the text of `dbgforge_model_to_json`.
const uint8_t *dbgforge_output_object(const struct dbgforge_output *output, size_t *count);

// A file for the linker's `/natvis`. With it, CodeView shows tagged unions and numbers that it has no type for as values.
dbgforge_text dbgforge_output_natvis(const struct dbgforge_output *output);

// What was left out.
const struct dbgforge_omission *dbgforge_output_omissions(const struct dbgforge_output *output, size_t *count);

void dbgforge_output_free(struct dbgforge_output *output);

dbgforge_type dbgforge_primitive(struct dbgforge_builder *builder,
                                 dbgforge_text name,
                                 dbgforge_encoding encoding,
                                 uint32_t size);

dbgforge_type dbgforge_pointer(struct dbgforge_builder *builder, dbgforge_type target);

// A pointer that debuggers follow by themselves.
dbgforge_type dbgforge_reference(struct dbgforge_builder *builder, dbgforge_type target);

// The same type, marked `const`.
dbgforge_type dbgforge_immutable(struct dbgforge_builder *builder, dbgforge_type target);

dbgforge_type dbgforge_typedef(struct dbgforge_builder *builder, dbgforge_text name, dbgforge_type target);

// The length may be `DBGFORGE_NONE`.
dbgforge_type dbgforge_array(struct dbgforge_builder *builder, dbgforge_type element, uint64_t length);

// A vector of the processor. Its size is a power of two.
dbgforge_type dbgforge_vector(struct dbgforge_builder *builder, dbgforge_type element, uint32_t length);

dbgforge_type dbgforge_enumeration(struct dbgforge_builder *builder,
                                   dbgforge_text name,
                                   dbgforge_type underlying,
                                   const struct dbgforge_enumerator *values,
                                   size_t count);

// The type of a function or, unless `owner` is `DBGFORGE_VOID`, of that class's method. `this` is not among the parameters.
dbgforge_type dbgforge_signature(struct dbgforge_builder *builder,
                                 dbgforge_type owner,
                                 dbgforge_type result,
                                 const dbgforge_type *parameters,
                                 size_t count);

// In bytes, or `DBGFORGE_NONE`.
uint64_t dbgforge_size_of(struct dbgforge_builder *builder, dbgforge_type ty);

// The same type, marked `volatile`.
dbgforge_type dbgforge_volatile(struct dbgforge_builder *builder, dbgforge_type target);

// The same type, marked `_Atomic`.
dbgforge_type dbgforge_atomic(struct dbgforge_builder *builder, dbgforge_type target);

// C++'s `T&&`.
dbgforge_type dbgforge_rvalue_reference(struct dbgforge_builder *builder, dbgforge_type target);

// A pointer to a member of `owner`, as the Itanium ABI stores it.
dbgforge_type dbgforge_member_pointer(struct dbgforge_builder *builder, dbgforge_type owner, dbgforge_type target);

// A reference of `size` bytes to the object at `base + (bits >> tag_bits << shift)`. It is null if no bit but the tags
// is set. `base` is in a register, at a symbol, constant, or the computed value "static:SYMBOL".
dbgforge_type dbgforge_compressed(struct dbgforge_builder *builder,
                                  dbgforge_type target,
                                  const struct dbgforge_location *base,
                                  uint8_t size,
                                  uint8_t shift,
                                  uint8_t tag_bits);

// Text of a fixed number of one-byte characters.
dbgforge_type dbgforge_string(struct dbgforge_builder *builder, uint64_t length);

// An array of several dimensions, in source order, or of a length that is computed.
dbgforge_type dbgforge_array_of(struct dbgforge_builder *builder,
                                dbgforge_type element,
                                const struct dbgforge_length *lengths,
                                size_t count,
                                bool is_column_major);

// The same signature, with `...` after its parameters.
dbgforge_type dbgforge_variadic(struct dbgforge_builder *builder, dbgforge_type signature);

// The same signature of a method, with another type for `this`. A static method has `DBGFORGE_VOID`.
dbgforge_type dbgforge_with_this(struct dbgforge_builder *builder, dbgforge_type signature, dbgforge_type this_type);

// The same signature, labelled with one of x86's conventions. That places no argument.
dbgforge_type dbgforge_with_calling_convention(struct dbgforge_builder *builder,
                                               dbgforge_type signature,
                                               dbgforge_calling_convention convention);

// The register of this full name, such as "rax", "xmm0" or "x0", or `DBGFORGE_NONE`.
dbgforge_register dbgforge_register_named(dbgforge_architecture architecture, dbgforge_text name);

// "windows_x64", "system_v", "aarch64", "apple_aarch64", "windows_aarch64", "cdecl", "stdcall", "thiscall" or "system_v_x86".
struct dbgforge_error *dbgforge_convention_named(dbgforge_architecture architecture,
                                                 dbgforge_text name,
                                                 struct dbgforge_convention *out);

// Debuggers call the module `name`. The resolver is that of `dbgforge_model_image`.
struct dbgforge_error *dbgforge_image_load(const struct dbgforge_model *model,
                                           dbgforge_text name,
                                           dbgforge_resolver resolver,
                                           void *context,
                                           struct dbgforge_loaded_image **out);

// That of a function or global in the DLL, or NULL.
void *dbgforge_image_address_of(const struct dbgforge_loaded_image *image, dbgforge_text symbol);

// Unloads the code, removes its files, and frees the image.
void dbgforge_image_unload(struct dbgforge_loaded_image *image);

struct dbgforge_error *dbgforge_function_table_register(const struct dbgforge_model *model,
                                                        dbgforge_resolver resolver,
                                                        void *context,
                                                        struct dbgforge_function_table **out);

// Call it when no thread runs in the code, and before its memory is used again. It frees the table.
void dbgforge_function_table_withdraw(struct dbgforge_function_table *table);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DBGFORGE_H */
