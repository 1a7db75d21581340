# RUN: %lower %s count-by-products | FileCheck %s

import mtiac
import mtiac.language as tl

I32 = tl.pointer_type(tl.int32)


# CHECK-LABEL: @counted
# CHECK: "tt.dot"{{.*}} (tensor<8x256xi8>, tensor<256x16xi8>, tensor<8x16xi32>)
# CHECK-NOT: tt.histogram
@mtiac.jit
def counted(x: I32, out: I32):
    tl.store(out + tl.arange(0, 128), tl.histogram(tl.load(x + tl.arange(0, 256)), 128))
