// `mtiac compile` builds this file, and `mtiac compile --print-header` shows its header.

/* mtiac
format = 1
kernel = "stored"
parameters = [
  { name = "left", type = "*fp16", written = false, divisor = 16, alias_group = 0 },
  { name = "right", type = "*fp16", written = false, divisor = 16, alias_group = 1 },
  { name = "out", type = "*fp32", written = true, divisor = 16, alias_group = 2 },
  { name = "count", type = "*i32", written = true, divisor = 16, alias_group = 3 },
  { name = "rows", type = "i32" },
  { name = "scale", type = "fp32" },
]
entries = [
  { core = 0, symbol = "scalar_core", stack_offset = 12288, stack_bytes = 4096 },
  { core = 1, symbol = "vector_core", stack_offset = 0, stack_bytes = 12288 },
]
local_bytes = 71680
messages = [
  { template = "pid ({}, {}, {}) idx () rows: {}", types = ["i64", "i64", "i64", "i32"] },
]
*/

#include <mtia.h>
MTIA_VECTORS(32);

void scalar_core(i64 pe, const f16 *left, const f16 *right, f32 *out, i32 *count, i32 rows, f32 scale) {
  // kernel.py:10: first = tl.load(left + row * 32 + column, mask=row < rows, other=0)
  mtia_define_cb(0, 22528, 16384);
  // kernel.py:8: def stored(left, right, out, count, rows, scale)
  i64 t_1 = mtia_launch(GRID_X);
  i64 t_2 = t_1 * mtia_launch(GRID_Y) * mtia_launch(GRID_Z);
  i64 t_3 = mtia_launch(PE_ROWS) * mtia_launch(PE_COLUMNS);
  bool t_4 = t_3 == 0;
  i64 t_5 = t_4 ? 1 : t_3;
  i64 t_6 = (t_4 ? -1 : (i64)((u64)t_2 / (u64)t_5)) + (i64)(pe < (t_4 ? t_2 : (i64)((u64)t_2 % (u64)t_5)));
  if (t_6 > 0) {
    // kernel.py:10: first = tl.load(left + row * 32 + column, mask=row < rows, other=0)
    i64 first_1 = (i64)rows;
    mtia_set(0, OUT_FORM, mtia_back(0, FP16, 64));
    mtia_set(0, SIZE0, 32);
    mtia_set(0, SIZE2, 1);
    mtia_set(0, SIZE3, 1);
    mtia_set(0, STRIDE0, 2);
    mtia_set(0, STRIDE1, 64);
    // kernel.py:8: def stored(left, right, out, count, rows, scale)
    for (i64 i = 0; i < t_6; i++) {
      i64 t_7 = i * t_3 + pe;
      i64 t_8;
      if (t_7 < t_1) {
        t_8 = t_7;
      } else {
        bool t_9 = t_1 == 0;
        t_8 = t_9 ? t_7 : (i64)((u64)t_7 % (u64)(t_9 ? 1 : t_1));
      }
      mtia_write(PROGRAM, t_7);
      // kernel.py:9: row, column = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
      i32 t_10 = (i32)t_8;
      // kernel.py:10: first = tl.load(left + row * 32 + column, mask=row < rows, other=0)
      i64 first_2 = (i64)(t_10 * 32);
      i64 first_3 = first_2 < first_1 ? (i64)mtia_min((u64)(first_1 - first_2 - 1), 31) + 1 : 0;
      mtia_set(0, ADDRESS, (i64)left + (i64)(t_10 * 1024) * 2);
      mtia_set(0, SIZE1, first_3);
      mtia_issue(0, DMA_IN);
      mtia_push(0, 2048);
    }
  }
}

void vector_core(i64 pe, const f16 *left, const f16 *right, f32 *out, i32 *count, i32 rows, f32 scale) {
  i32x32 t_1 = ((i32x32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
      27, 28, 29, 30, 31});
  // kernel.py:10: first = tl.load(left + row * 32 + column, mask=row < rows, other=0)
  mtia_define_cb(0, 22528, 16384);
  // kernel.py:12: product = tl.dot(first, second) * scale
  mtia_define_cb(1, 38912, 32768);
  // kernel.py:8: def stored(left, right, out, count, rows, scale)
  i64 t_2 = mtia_launch(GRID_X);
  i64 t_3 = mtia_launch(GRID_Y);
  i64 t_4 = t_2 * t_3 * mtia_launch(GRID_Z);
  i64 t_5 = mtia_launch(PE_ROWS) * mtia_launch(PE_COLUMNS);
  bool t_6 = t_5 == 0;
  i64 t_7 = t_6 ? 1 : t_5;
  i64 t_8 = (t_6 ? -1 : (i64)((u64)t_4 / (u64)t_7)) + (i64)(pe < (t_6 ? t_4 : (i64)((u64)t_4 % (u64)t_7)));
  if (t_8 > 0) {
    // kernel.py:10: first = tl.load(left + row * 32 + column, mask=row < rows, other=0)
    i64 first_1 = (i64)rows;
    // kernel.py:11: second = tl.load(right + tl.arange(0, 32)[:, None] * 32 + column)
    mtia_set(4, OUT_AT, 20480);
    mtia_set(4, OUT_FORM, mtia_scratch(FP16, 64));
    mtia_set(4, ADDRESS, (i64)right);
    mtia_set(4, SIZE0, 32);
    mtia_set(4, SIZE1, 32);
    mtia_set(4, SIZE2, 1);
    mtia_set(4, SIZE3, 1);
    mtia_set(4, STRIDE0, 2);
    mtia_set(4, STRIDE1, 64);
    mtia_issue(4, DMA_IN);
    // kernel.py:8: def stored(left, right, out, count, rows, scale)
    bool t_9 = t_2 == 0;
    i64 t_10 = t_9 ? 1 : t_2;
    bool t_11 = t_3 == 0;
    i64 t_12 = t_11 ? 1 : t_3;
    // kernel.py:12: product = tl.dot(first, second) * scale
    mtia_set(0, SIZE0, 32);
    mtia_set(0, SIZE2, 32);
    mtia_set(0, OUT_FORM, mtia_back(1, FP32, 128));
    mtia_set(0, A_FORM, mtia_front(0, FP16, 64));
    mtia_set(0, B_AT, 20480);
    mtia_set(0, B_FORM, mtia_scratch(FP16, 64));
    mtia_set(1, SIZE1, 1);
    mtia_set(1, OUT_FORM, mtia_back(1, FP32, 0));
    mtia_set(1, A_FORM, mtia_back(1, FP32, 0));
    mtia_set(1, B_AT, (i64)mtia_bits(i32, scale) & 0xffffffffL);
    mtia_set(1, B_FORM, mtia_immediate(FP32));
    // kernel.py:13: weights = tl.exp(product - tl.max(product, 1)[:, None])
    mtia_set(2, SIZE0, 32);
    mtia_set(2, OUT_AT, 16384);
    mtia_set(2, OUT_FORM, mtia_scratch(FP32, 4));
    mtia_set(2, A_FORM, mtia_back(1, FP32, 128));
    mtia_set(2, B_AT, 0x7fc00000);
    mtia_set(2, B_FORM, mtia_immediate(FP32));
    mtia_set(3, SIZE0, 32);
    mtia_set(3, OUT_FORM, mtia_back(1, FP32, 128));
    mtia_set(3, A_FORM, mtia_back(1, FP32, 128));
    mtia_set(3, B_AT, 16384);
    mtia_set(3, B_FORM, mtia_scratch(FP32, 4) | MTIA_FLAG);
    // kernel.py:14: tl.store(out + row * 32 + column, weights + tl.trans(second) + (row ^ column), mask=row < rows)
    mtia_set(4, OUT_AT, 16384);
    mtia_set(4, A_AT, 20480);
    mtia_set(4, A_FORM, mtia_scratch(FP16, 64));
    mtia_set(5, SIZE1, 1);
    mtia_set(5, OUT_FORM, mtia_back(1, FP32, 0));
    mtia_set(5, A_FORM, mtia_back(1, FP32, 0));
    mtia_set(5, B_AT, 16384);
    mtia_set(5, B_FORM, mtia_scratch(FP16, 0));
    mtia_set(6, SIZE1, 1);
    mtia_set(6, OUT_FORM, mtia_back(1, FP32, 0));
    mtia_set(6, A_FORM, mtia_back(1, FP32, 0));
    mtia_set(6, B_AT, 16384);
    mtia_set(6, B_FORM, mtia_scratch(INT32, 0));
    mtia_set(7, A_FORM, mtia_front(1, FP32, 128));
    mtia_set(7, SIZE0, 32);
    mtia_set(7, SIZE2, 1);
    mtia_set(7, SIZE3, 1);
    mtia_set(7, STRIDE0, 4);
    mtia_set(7, STRIDE1, 128);
    // kernel.py:8: def stored(left, right, out, count, rows, scale)
    for (i64 i = 0; i < t_8; i++) {
      i64 t_13 = i * t_5 + pe;
      i64 t_14;
      if (t_13 < t_2) {
        t_14 = t_13;
      } else {
        bool t_15 = t_2 == 0;
        t_14 = t_15 ? t_13 : (i64)((u64)t_13 % (u64)(t_15 ? 1 : t_2));
      }
      i64 t_16 = t_9 ? -1 : (i64)((u64)t_13 / (u64)t_10);
      i64 t_17 = t_11 ? t_16 : (i64)((u64)t_16 % (u64)t_12);
      i64 t_18 = t_11 ? -1 : (i64)((u64)t_16 / (u64)t_12);
      mtia_write(PROGRAM, t_13);
      // kernel.py:9: row, column = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
      i32 t_19 = (i32)t_14;
      i32 t_20 = t_19 * 32;
      // kernel.py:10: first = tl.load(left + row * 32 + column, mask=row < rows, other=0)
      i64 first_2 = (i64)t_20;
      i64 first_3 = first_2 < first_1 ? (i64)mtia_min((u64)(first_1 - first_2 - 1), 31) + 1 : 0;
      // kernel.py:12: product = tl.dot(first, second) * scale
      mtia_set(0, SIZE1, first_3);
      mtia_issue(0, DPE_MATMUL);
      mtia_pop(0, 2048);
      i64 product_1 = first_3 * 32;
      mtia_set(1, SIZE0, product_1);
      mtia_issue(1, SE_MUL);
      // kernel.py:13: weights = tl.exp(product - tl.max(product, 1)[:, None])
      mtia_set(2, SIZE1, first_3);
      mtia_issue(2, SE_MAX_ROWS);
      mtia_set(3, SIZE1, first_3);
      mtia_issue(3, SE_SUB);
      mtia_issue(1, SE_EXP);
      // kernel.py:14: tl.store(out + row * 32 + column, weights + tl.trans(second) + (row ^ column), mask=row < rows)
      mtia_set(4, SIZE1, first_3);
      mtia_issue(4, MLU_TRANSPOSE);
      mtia_set(5, SIZE0, product_1);
      mtia_issue(5, SE_ADD);
      mtia_write(SCRATCH_SELECT, MTIA_RANGE_WORD(4096, 16384));
      (void)mtia_read(SCRATCH_WRITE);
      for (i64 i_1 = 0; i_1 < first_3; i_1++) {
        mtia_store(i32x32, i_1 * 128 + (MTIA_LOCAL + 16384), 4, (i32x32)(t_20 + (i32)i_1) ^ t_1, true, 32);
      }
      mtia_set(6, SIZE0, product_1);
      mtia_issue(6, SE_ADD);
      mtia_push(1, 4096);
      mtia_set(7, ADDRESS, (i64)out + (i64)(t_19 * 1024) * 4);
      mtia_set(7, SIZE1, first_3);
      mtia_issue(7, DMA_OUT);
      mtia_pop(1, 4096);
      // kernel.py:15: tl.atomic_add(count, 1)
      mtia_drain(DMA_OUT);
      (void)mtia_atomic(add, (i32 *)(i64)count, 1);
      // kernel.py:16: if tl.program_id(0) == 0
      if (t_19 == 0) {
        // kernel.py:17: tl.device_print("rows", rows)
        mtia_write(MESSAGE_VALUE, t_14);
        mtia_write(MESSAGE_VALUE, t_17);
        mtia_write(MESSAGE_VALUE, t_18);
        mtia_write(MESSAGE_VALUE, first_1);
        mtia_write(PRINT, 0);
      }
    }
  }
}
