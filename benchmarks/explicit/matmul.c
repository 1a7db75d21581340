// out = a @ b in FP16, with sums in FP32.
//
// The PEs sweep the output together. Each keeps a 64 x 128 tile in the RE's banks over all of K, so no partial sum
// touches local memory. A row of PEs shares its slices of a, and a column its slices of b, by broadcast.

/* mtiac
format = 1
kernel = "matmul"
parameters = [
  { name = "a", type = "*fp16", written = false, alias_group = 0 },
  { name = "b", type = "*fp16", written = false, alias_group = 1 },
  { name = "out", type = "*fp16", written = true, alias_group = 2 },
  { name = "M", type = "i64" },
  { name = "N", type = "i64" },
  { name = "K", type = "i64" },
  { name = "a_row", type = "i64" },
  { name = "a_col", type = "i64" },
  { name = "b_row", type = "i64" },
  { name = "b_col", type = "i64" },
]
entries = [
  { core = 0, symbol = "fetch", stack_offset = 0, stack_bytes = 1024 },
  { core = 1, symbol = "multiply", stack_offset = 1024, stack_bytes = 1024 },
]
local_bytes = 247808
*/

#include <mtia.h>

enum {
  HEIGHT = 64, WIDTH = 128, // of a tile
  DEPTH = 32,               // of a slice: the thinner, the sooner the first product starts
  HALF = HEIGHT / 2,        // the halves take turns, on four banks each
  STRIP = 8,                // rows converted and stored at a time
  A_BYTES = HEIGHT * DEPTH * 2,
  SLICE_BYTES = A_BYTES + DEPTH * WIDTH * 2,
};
enum { SUMS = 2048, RESULTS = SUMS + HEIGHT * WIDTH * 4, RING = RESULTS + HEIGHT * WIDTH * 2 }; // in local memory
enum { SLICES };                                                                                // the CB

#define PARAMETERS \
  i64 pe, const f16 *a, const f16 *b, f16 *out, i64 M, i64 N, i64 K, i64 a_row, i64 a_col, i64 b_row, i64 b_col

static i64 clamp(i64 size, i64 most) { return mtia_max(mtia_min(size, most), 0); }

// Every PE takes every turn, with an empty tile if need be, because a broadcast needs them all.
#define FOR_EACH_TILE(top, left) \
  const i64 down = mtia_launch(PE_ROWS), across = mtia_launch(PE_COLUMNS); \
  for (i64 band = 0, top = pe / across * HEIGHT; band < M; band += down * HEIGHT, top += down * HEIGHT) \
    for (i64 panel = 0, left = pe % across * WIDTH; panel < N; panel += across * WIDTH, left += across * WIDTH)

void fetch(PARAMETERS) {
  mtia_define_cb(SLICES, RING, 16 * SLICE_BYTES);
  FOR_EACH_TILE(top, left) {
    mtia_prepare(0, DMA_IN_RIGHT, .out_form = mtia_back(SLICES, FP16, DEPTH * 2), .address = a + top * a_row,
                 .size1 = clamp(M - top, HEIGHT), .stride0 = a_col * 2, .stride1 = a_row * 2);
    mtia_prepare(1, DMA_IN_DOWN, .out_form = mtia_back(SLICES, FP16, WIDTH * 2), .out_at = A_BYTES,
                 .address = b + left * b_col, .size0 = clamp(N - left, WIDTH),
                 .stride0 = b_col * 2, .stride1 = b_row * 2);
    mtia_set(0, ADDRESS_STEP, DEPTH * a_col * 2);
    mtia_set(1, ADDRESS_STEP, DEPTH * b_row * 2);
    for (i64 k = 0; k == 0 || k < K; k += DEPTH) {
      mtia_set(0, SIZE0, clamp(K - k, DEPTH));
      mtia_issue_and_step(0, DMA_IN_RIGHT);
      mtia_set(1, SIZE1, clamp(K - k, DEPTH));
      mtia_issue_and_step(1, DMA_IN_DOWN);
      mtia_push(SLICES, SLICE_BYTES);
    }
  }
}

void multiply(PARAMETERS) {
  mtia_define_cb(SLICES, RING, 16 * SLICE_BYTES);
  FOR_EACH_TILE(top, left) {
    const i64 rows = clamp(M - top, HEIGHT), columns = clamp(N - left, WIDTH);
    for (int half = 0; half < 2; half++)
      mtia_prepare(half, DPE_MATMUL, .out_form = mtia_banks(FP32, 0), .out_at = SUMS + half * HALF * WIDTH * 4,
                   .a_form = mtia_front(SLICES, FP16, DEPTH * 2), .a_at = half * A_BYTES / 2,
                   .b_form = mtia_front(SLICES, FP16, WIDTH * 2), .b_at = A_BYTES, .c_form = MTIA_NONE,
                   .size0 = columns, .size1 = clamp(rows - half * HALF, HALF), .size2 = DEPTH, .bank = half * 4);
    for (i64 k = 0; k == 0 || k < K; k += DEPTH) {
      for (int half = 0; half < 2; half++) {
        if (k + DEPTH >= K) {
          mtia_set(half, SIZE2, K - k);
          mtia_set(half, OUT_FORM, mtia_scratch(FP32, WIDTH * 4));
        }
        mtia_issue(half, DPE_MATMUL);
        mtia_set(half, C_FORM, mtia_banks(FP32, 0));
      }
      mtia_pop(SLICES, SLICE_BYTES);
    }
    for (i64 row = 0; row < rows; row += STRIP) {
      const i64 count = mtia_min(rows - row, STRIP), results = RESULTS + row * WIDTH * 2;
      mtia_run(2, SE_CONVERT, .out_form = mtia_scratch(FP16, WIDTH * 2), .out_at = results,
               .a_form = mtia_scratch(FP32, WIDTH * 4), .a_at = SUMS + row * WIDTH * 4,
               .size0 = columns, .size1 = count);
      mtia_run(3, DMA_OUT, .a_form = mtia_scratch(FP16, WIDTH * 2), .a_at = results,
               .address = out + (top + row) * N + left, .size0 = columns, .size1 = count,
               .stride0 = 2, .stride1 = N * 2);
    }
  }
}
