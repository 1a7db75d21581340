// The softmax of each row, in FP32.
//
// One core keeps a ring of blocks full. The other works on each block in place and stores it. Narrow rows share a
// block. A row wider than a block is read three times: for its maximum, for its sum, and for the result.

/* mtiac
format = 1
kernel = "softmax"
parameters = [
  { name = "x", type = "*fp32", written = false, alias_group = 0 },
  { name = "out", type = "*fp32", written = true, alias_group = 1 },
  { name = "rows", type = "i64" },
  { name = "pitch", type = "i64" },
  { name = "width", type = "i64" },
]
entries = [
  { core = 0, symbol = "fetch", stack_offset = 0, stack_bytes = 1024 },
  { core = 1, symbol = "normalise", stack_offset = 1024, stack_bytes = 1024 },
]
local_bytes = 393216
*/

#include <mtia.h>

enum { USUAL_BLOCK = 2048, LARGEST_BLOCK = 32000 }; // in elements
enum { MOST_ROWS = 128 };                           // that one reduction takes
enum { PEAKS = 2048, SUMS = PEAKS + MOST_ROWS * 4, RING = SUMS + MOST_ROWS * 4, END = 393216 }; // in local memory
enum { BLOCKS };                                                                                // the CB
enum { FIND_PEAK, FIND_SUM, SCALE, STAGES };

typedef struct {
  i64 first, step;   // this PE's blocks start at these rows
  i64 rows, columns; // of a block
  i64 bytes;
  bool rereads;
} Plan;

static Plan start(i64 pe, i64 width) {
  Plan plan = {.rereads = width > LARGEST_BLOCK};
  plan.columns = mtia_max(mtia_min(width, LARGEST_BLOCK), 1);
  plan.rows = 2 * width > USUAL_BLOCK ? 1 : mtia_min(USUAL_BLOCK / plan.columns, MOST_ROWS);
  plan.first = pe * plan.rows;
  plan.step = mtia_launch(PE_ROWS) * mtia_launch(PE_COLUMNS) * plan.rows;
  plan.bytes = (plan.rows * plan.columns * 4 + 31) & -32;
  mtia_define_cb(BLOCKS, RING, (8 * plan.bytes <= END - RING ? 8 : 3) * plan.bytes);
  return plan;
}

void fetch(i64 pe, const f32 *x, f32 *out, i64 rows, i64 pitch, i64 width) {
  const Plan plan = start(pe, width);
  for (i64 row = plan.first; row < rows; row += plan.step)
    for (int reading = 0; reading < (plan.rereads ? STAGES : 1); reading++)
      for (i64 left = 0; left < width; left += plan.columns) {
        mtia_run(0, DMA_IN, .out_form = mtia_back(BLOCKS, FP32, plan.columns * 4), .address = x + row * pitch + left,
                 .size0 = mtia_min(width - left, plan.columns), .size1 = mtia_min(rows - row, plan.rows),
                 .stride0 = 4, .stride1 = pitch * 4);
        mtia_push(BLOCKS, plan.bytes);
      }
}

void normalise(i64 pe, const f32 *x, f32 *out, i64 rows, i64 pitch, i64 width) {
  const Plan plan = start(pe, width);
  const i64 block = mtia_front(BLOCKS, FP32, plan.columns * 4), column = mtia_scratch(FP32, 4);
  for (i64 row = plan.first; row < rows; row += plan.step)
    for (int stage = 0; stage < STAGES; stage++)
      for (i64 left = 0; left < width; left += plan.columns) {
        const i64 count = mtia_min(rows - row, plan.rows), columns = mtia_min(width - left, plan.columns);
        const i64 seed = left ? column : mtia_immediate(FP32);
#define ON_BLOCK .a_form = block, .size0 = columns, .size1 = count
        if (stage == FIND_PEAK)
          mtia_run(0, SE_MAX_ROWS, ON_BLOCK, .out_form = column, .out_at = PEAKS, .b_form = seed,
                   .b_at = left ? PEAKS : mtia_bits(u32, -MTIA_INFINITY));
        if (stage == FIND_SUM || (stage == SCALE && plan.rereads)) {
          mtia_run(1, SE_SUB, ON_BLOCK, .out_form = block, .b_form = column | MTIA_FLAG, .b_at = PEAKS);
          mtia_issue(1, SE_EXP);
        }
        if (stage == FIND_SUM)
          mtia_run(2, SE_SUM_ROWS, ON_BLOCK, .out_form = column, .out_at = SUMS, .b_form = seed,
                   .b_at = left ? SUMS : 0);
        if (stage == SCALE) {
          if (left == 0)
            mtia_run(3, SE_RECIPROCAL, .out_form = column, .out_at = SUMS, .a_form = column, .a_at = SUMS,
                     .size0 = count);
          mtia_run(4, SE_MUL, ON_BLOCK, .out_form = block, .b_form = column | MTIA_FLAG, .b_at = SUMS);
          mtia_run(5, DMA_OUT, ON_BLOCK, .address = out + row * pitch + left, .stride0 = 4, .stride1 = pitch * 4);
        }
        if (stage == SCALE || plan.rereads) mtia_pop(BLOCKS, plan.bytes);
      }
}
