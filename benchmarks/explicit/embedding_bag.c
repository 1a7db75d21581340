// out[bag] = the FP32 sum of the FP16 rows table[indices[offsets[bag]:offsets[bag + 1]]].
//
// One core streams rows into a ring by indexed DMA, heedless of where bags end. The other sums them. Each PE starts
// at once on one bag. While that loads, it finds a run of the remaining bags that holds a fair share of the rows.

/* mtiac
format = 1
kernel = "embedding_bag"
parameters = [
  { name = "table", type = "*fp16", written = false, alias_group = 0 },
  { name = "indices", type = "*i32", written = false, alias_group = 1 },
  { name = "offsets", type = "*i32", written = false, alias_group = 2 },
  { name = "out", type = "*fp32", written = true, alias_group = 3 },
  { name = "bags", type = "i64" },
  { name = "D", type = "i64" },
]
entries = [
  { core = 0, symbol = "fetch", stack_offset = 0, stack_bytes = 1024 },
  { core = 1, symbol = "sum", stack_offset = 1024, stack_bytes = 1024 },
]
local_bytes = 296960
*/

#include <mtia.h>

enum {
  PANEL = 1024, // columns at a time
  BATCH = 4096, // indices at a time
  RING_ROWS = 128,
  SUMMED_ROWS = 32, // by one command
  TOTALS_KEPT = 4,  // so that a sum need not wait for the store before it
};
enum { INDICES = 2048, TOTALS = INDICES + BATCH * 4, RING = TOTALS + TOTALS_KEPT * PANEL * 4 }; // in local memory
enum { ROWS };                                                                                  // the CB

#define PARAMETERS i64 pe, const f16 *table, const i32 *indices, const i32 *offsets, f32 *out, i64 bags, i64 D

typedef struct {
  i64 first, stop;
} Run;

// This PE's two runs of bags. A bag weighs its rows, and one more for its store.
static Run run_of(int turn, i64 pe, const i32 *offsets, i64 bags) {
  const i64 pes = mtia_launch(PE_ROWS) * mtia_launch(PE_COLUMNS);
  if (turn == 0) return (Run){mtia_min(pe, bags), mtia_min(pe + 1, bags)};
  if (bags <= pes) return (Run){};
  const i64 before = offsets[pes] + pes, weight = offsets[bags] + bags - before;
  i64 edges[2];
  for (int side = 0; side < 2; side++) {
    const i64 wanted = before + weight * (pe + side) / pes;
    i64 low = pes, high = bags;
    while (low < high) {
      const i64 middle = (low + high) / 2;
      if (offsets[middle] + middle < wanted) low = middle + 1;
      else high = middle;
    }
    edges[side] = low;
  }
  return (Run){edges[0], edges[1]};
}

static i64 define_ring(i64 D) {
  const i64 pitch = mtia_max(mtia_min(D, PANEL), 1) * 2;
  mtia_define_cb(ROWS, RING, RING_ROWS * pitch);
  return pitch;
}

void fetch(PARAMETERS) {
  const i64 pitch = define_ring(D);
  const i32 *batch = (const i32 *)(MTIA_LOCAL + INDICES);
  for (int turn = 0; turn < 2; turn++) {
    const Run run = run_of(turn, pe, offsets, bags);
    const i64 first = offsets[run.first], stop = offsets[run.stop];
    for (i64 left = 0; left < D; left += PANEL) {
      mtia_prepare(1, DMA_IN_ROW, .out_form = mtia_back(ROWS, FP16, 0), .address = table + left,
                   .size0 = mtia_min(D - left, PANEL), .stride0 = 2, .stride1 = D * 2);
      for (i64 at = first; at < stop; at += BATCH) {
        const i64 count = mtia_min(stop - at, BATCH);
        mtia_run(0, DMA_IN, .out_form = mtia_scratch(INT32, 0), .out_at = INDICES, .address = indices + at,
                 .size0 = count, .stride0 = 4);
        mtia_write(SCRATCH_SELECT, MTIA_RANGE_WORD(count * 4, INDICES));
        mtia_read(SCRATCH_READ);
        for (i64 i = 0; i < count; i++) {
          mtia_set(1, INDEX, batch[i]);
          mtia_issue(1, DMA_IN_ROW);
          mtia_push(ROWS, pitch);
        }
      }
    }
  }
}

void sum(PARAMETERS) {
  const i64 pitch = define_ring(D), total_form = mtia_scratch(FP32, 0);
  u64 rows_taken = 0;
  for (int turn = 0; turn < 2; turn++) {
    const Run run = run_of(turn, pe, offsets, bags);
    for (i64 left = 0; left < D; left += PANEL) {
      const i64 columns = mtia_min(D - left, PANEL);
      i64 at = offsets[run.first];
      for (i64 bag = run.first; bag < run.stop; bag++) {
        const i64 stop = offsets[bag + 1], total = TOTALS + bag % TOTALS_KEPT * PANEL * 4;
        mtia_prepare(0, SE_SUM_COLUMNS, .out_form = total_form, .out_at = total,
                     .a_form = mtia_front(ROWS, FP16, pitch), .b_form = mtia_immediate(FP32), .size0 = columns);
        do {
          // An operand cannot cross the ring's end.
          const i64 count = mtia_min(mtia_min(stop - at, SUMMED_ROWS), (i64)(RING_ROWS - rows_taken % RING_ROWS));
          mtia_set(0, SIZE1, count);
          mtia_issue(0, SE_SUM_COLUMNS);
          mtia_pop(ROWS, count * pitch);
          mtia_set(0, B_FORM, total_form);
          mtia_set(0, B_AT, total);
          at += count;
          rows_taken += count;
        } while (at < stop);
        mtia_run(1, DMA_OUT_ROW, .a_form = total_form, .a_at = total, .address = out + left, .index = bag,
                 .size0 = columns, .stride0 = 4, .stride1 = D * 4);
      }
    }
  }
}
