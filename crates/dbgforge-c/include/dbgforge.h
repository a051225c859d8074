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

// Describes one unit of generated code.
typedef struct dbgforge_builder dbgforge_builder;

// A failure.
typedef struct dbgforge_error dbgforge_error;

// A verified description of some code.
typedef struct dbgforge_model dbgforge_model;

// Sections or an object. What is got from it lasts until it is freed.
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

// A `DBGFORGE_STEP_`.
typedef uint32_t dbgforge_step_kind;

// What the instruction that ends at the offset `at` does to the frame.
typedef struct dbgforge_step {
  uint32_t at;
  dbgforge_step_kind kind;
  dbgforge_register reg;
  uint32_t bytes;
} dbgforge_step;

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

// A `DBGFORGE_RELOCATION_`; docs/generators.md gives the types of relocation that each stands for.
typedef uint32_t dbgforge_relocation_kind;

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

// A variable outside every function: at a symbol, thread-local or constant.
void dbgforge_global(struct dbgforge_builder *builder,
                     dbgforge_text name,
                     dbgforge_type ty,
                     const struct dbgforge_location *location,
                     bool is_external);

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

// How the function builds its frame and takes it down. For a function that has no frame, give none.
void dbgforge_steps(struct dbgforge_builder *builder, const struct dbgforge_step *steps, size_t count);

// Places the parameters where the convention has them, for the first `length` bytes of code, or the first instruction.
void dbgforge_set_convention(struct dbgforge_builder *builder,
                             const struct dbgforge_convention *convention,
                             uint32_t length);

// The function's bytes, in which the writers find the calls. `dbgforge_model_attach` takes them from the object.
void dbgforge_machine_code(struct dbgforge_builder *builder, const uint8_t *code, size_t count);

// Says that a symbol starts a COMDAT of COFF. `dbgforge_model_attach` sees this in the object.
void dbgforge_comdat(struct dbgforge_builder *builder, dbgforge_text symbol);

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

// That of `dbgforge_model_attach`.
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

// A structure, class or union that pointers can refer to before it is defined.
dbgforge_type dbgforge_declare(struct dbgforge_builder *builder, dbgforge_text name, dbgforge_aggregate_kind kind);

// Gives a declared type its members. With the size `DBGFORGE_NONE`, it is padded as the target's C compiler would pad it.
void dbgforge_define(struct dbgforge_builder *builder,
                     dbgforge_type ty,
                     const struct dbgforge_member *members,
                     size_t count,
                     uint64_t size);

// In bytes, or `DBGFORGE_NONE`.
uint64_t dbgforge_size_of(struct dbgforge_builder *builder, dbgforge_type ty);

// In bytes, or `DBGFORGE_NONE`.
uint64_t dbgforge_offset_of(struct dbgforge_builder *builder, dbgforge_type ty, dbgforge_text field);

// The register of this full name, such as "rax", "xmm0" or "x0", or `DBGFORGE_NONE`.
dbgforge_register dbgforge_register_named(dbgforge_architecture architecture, dbgforge_text name);

// "windows_x64", "system_v", "aarch64", "apple_aarch64", "windows_aarch64", "cdecl", "stdcall", "thiscall" or "system_v_x86".
struct dbgforge_error *dbgforge_convention_named(dbgforge_architecture architecture,
                                                 dbgforge_text name,
                                                 struct dbgforge_convention *out);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DBGFORGE_H */
