// mtia.h: a PE of mtiac's MTIA-2i model, as C sees it. `mtiac compile` supplies this file; docs/c.md explains it.
// Macros take the names of registers, commands, units and elements without their MTIA_ prefix.
#pragma once

typedef __INT8_TYPE__ i8;
typedef __INT16_TYPE__ i16;
typedef __INT32_TYPE__ i32;
typedef __INT64_TYPE__ i64;
typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef unsigned __int128 u128;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

// Without lines of its own, a helper's code counts towards the line that calls it.
#define MTIA_INLINE static inline __attribute__((always_inline, nodebug))

// The launch, as in mtia_launch(GRID_X).
#define mtia_launch(slot) (((const i64 *)MTIA_LAUNCH)[MTIA_##slot])

// Registers. The fence costs no instruction: it keeps the core's loads and stores on their side of a hand-off.
#define mtia_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define mtia_fenced(value) ({ mtia_fence(); __auto_type mtia_value = (value); mtia_fence(); mtia_value; })
#define mtia_register(context, number) (((volatile i64 *)MTIA_REGISTERS)[(context) * MTIA_CONTEXT_SLOTS + (number)])
#define mtia_control(number) (((volatile i64 *)MTIA_CONTROLS)[number])
#define mtia_set(context, name, value) ((void)(mtia_register(context, MTIA_##name) = (i64)(value)))
#define mtia_write(name, value) ((void)mtia_fenced(mtia_control(MTIA_##name) = (i64)(value)))
#define mtia_read(name) mtia_fenced(+mtia_control(MTIA_##name))

// @generated@

// Forms. Add `| MTIA_FLAG` for a transposed factor, or a source that repeats the first element of each row.
#define mtia_scratch(element, pitch) MTIA_FORM_WORD(0, MTIA_SCRATCH, MTIA_##element, 0, pitch)
#define mtia_front(cb, element, pitch) MTIA_FORM_WORD(cb, MTIA_FRONT, MTIA_##element, 0, pitch)
#define mtia_back(cb, element, pitch) MTIA_FORM_WORD(cb, MTIA_BACK, MTIA_##element, 0, pitch)
#define mtia_banks(element, pitch) MTIA_FORM_WORD(0, MTIA_BANKS, MTIA_##element, 0, pitch)
#define mtia_immediate(element) MTIA_FORM_WORD(0, MTIA_IMMEDIATE, MTIA_##element, 0, 0)
#define MTIA_FLAG MTIA_FORM_WORD(0, 0, 0, 1, 0)

// Commands. Issuing uses a context's registers as they stand; with a step, it then advances them.
#define mtia_issue(context, command) mtia_write(ISSUE, MTIA_ISSUE_WORD(context, 0, MTIA_##command))
#define mtia_issue_and_step(context, command) mtia_write(ISSUE, MTIA_ISSUE_WORD(context, 1, MTIA_##command))
// mtia_prepare(0, SE_EXP, .out_form = ..., .a_form = ..., .size0 = n) sets every register that the command reads.
// Those left out get zero, or one if they are sizes. mtia_run also issues the command.
#define mtia_prepare(context, command, ...) \
  mtia_set_all(context, MTIA_##command##_READS, \
               (mtia_registers){.size0 = 1, .size1 = 1, .size2 = 1, .size3 = 1, __VA_ARGS__})
#define mtia_run(context, command, ...) (mtia_prepare(context, command, __VA_ARGS__), mtia_issue(context, command))
#define mtia_drain(unit) mtia_write(DRAIN, 1 << MTIA_UNIT_##unit)
#pragma clang diagnostic ignored "-Winitializer-overrides"

// Circular buffers. The waits give the address of the data or the room, for the core's own loads and stores.
#define mtia_define_cb(cb, offset, bytes) mtia_write(CB_DEFINE, MTIA_DEFINITION_WORD(cb, bytes, offset))
#define mtia_push(cb, bytes) mtia_write(CB_PUSH, MTIA_AMOUNT_WORD(cb, bytes))
#define mtia_pop(cb, bytes) mtia_write(CB_POP, MTIA_AMOUNT_WORD(cb, bytes))
#define mtia_wait_front(cb, bytes) (mtia_write(CB_SELECT, MTIA_AMOUNT_WORD(cb, bytes)), (void *)mtia_read(CB_FRONT))
#define mtia_wait_back(cb, bytes) (mtia_write(CB_SELECT, MTIA_AMOUNT_WORD(cb, bytes)), (void *)mtia_read(CB_BACK))

// Atomics, which give the old value. `kind` is add, and, or, xor, min or max.
#define mtia_atomic(kind, pointer, value) mtia_fenced(__atomic_fetch_##kind(pointer, value, __ATOMIC_RELAXED))
#define mtia_exchange(pointer, value) mtia_fenced(__atomic_exchange_n(pointer, value, __ATOMIC_RELAXED))
#define mtia_compare_and_swap(pointer, expected, value) mtia_fenced(({ \
  __typeof_unqual__(*(pointer)) mtia_old = (expected); \
  __atomic_compare_exchange_n(pointer, &mtia_old, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
  mtia_old; }))

// Arithmetic, on scalars and vectors alike. mtia_math(sqrt, x) is clang's __builtin_elementwise_sqrt(x).
#define MTIA_INFINITY __builtin_inff()
#define mtia_bits(type, value) __builtin_bit_cast(type, value)
#define mtia_math(function, ...) __builtin_elementwise_##function(__VA_ARGS__)
#define mtia_min(a, b) mtia_either(min, a, b)
#define mtia_max(a, b) mtia_either(max, a, b)
#define mtia_either(function, a, b) ({ \
  __auto_type mtia_a = (a); \
  __auto_type mtia_b = (b); \
  mtia_math(function, (__typeof__(mtia_a + mtia_b))mtia_a, (__typeof__(mtia_a + mtia_b))mtia_b); })

// MTIA_VECTORS(16) declares f32x16, i8x16, boolx16 and so on. A cast from a scalar fills every lane.
#define MTIA_VECTOR(element, lanes) typedef element element##x##lanes __attribute__((ext_vector_type(lanes)))
#define MTIA_VECTORS(n) \
  MTIA_VECTOR(i8, n); MTIA_VECTOR(i16, n); MTIA_VECTOR(i32, n); MTIA_VECTOR(i64, n); \
  MTIA_VECTOR(u8, n); MTIA_VECTOR(u16, n); MTIA_VECTOR(u32, n); MTIA_VECTOR(u64, n); MTIA_VECTOR(u128, n); \
  MTIA_VECTOR(f16, n); MTIA_VECTOR(f32, n); MTIA_VECTOR(f64, n); MTIA_VECTOR(bool, n)
#define mtia_convert(type, vector) __builtin_convertvector(vector, type)

// Vector accesses take the first `count` lanes where `mask` is true, `stride` bytes apart or at a vector of addresses.
// A load leaves the other lanes unspecified.
#define mtia_load(type, address, stride, mask, count) mtia_strided(load, type, address, stride, (type){}, mask, count)
#define mtia_store(type, address, stride, value, mask, count) \
  ((void)mtia_strided(store, type, address, stride, value, mask, count))
#define mtia_gather(type, addresses, mask, count) mtia_indexed(gather, type, addresses, (type){}, mask, count)
#define mtia_scatter(type, addresses, value, mask, count) \
  ((void)mtia_indexed(scatter, type, addresses, value, mask, count))
// From a float to an integer type, giving the nearest limit on overflow and zero for a NaN.
#define mtia_saturate(to, from, value) mtia_call(saturate_##from, to, (to){}, (void *, const void *), (from[]){value})

// What C cannot say is left to functions that `mtiac compile` defines. Their vectors go by address.
#define mtia_call(function, type, value, parameters, ...) ({ \
  void __mtia_##function##_##type parameters; \
  type mtia_data = (value); \
  __mtia_##function##_##type(&mtia_data, __VA_ARGS__); \
  mtia_data; })
#define mtia_strided(function, type, address, stride, value, mask, count) \
  mtia_call(function, type, value, (void *, const void *, i32, i64, i64), mtia_mask(type, mask), count, \
            (i64)(address), stride)
#define mtia_indexed(function, type, addresses, value, mask, count) \
  mtia_call(function, type, value, (void *, const void *, i32, const void *), mtia_mask(type, mask), count, \
            (mtia_like(type, i64)[]){addresses})
#define mtia_mask(type, mask) (mtia_like(type, i8)[]){mtia_convert(mtia_like(type, i8), (mtia_like(type, bool))(mask))}
#define mtia_like(type, element) __typeof__(element __attribute__((ext_vector_type(__builtin_vectorelements(type)))))
