; The library functions that LLVM calls on its own accord. Each is linked in only when a kernel needs it.

define ptr @memset(ptr %to, i32 %value, i64 %count) {
entry:
  %byte = trunc i32 %value to i8
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %fill ]
  %more = icmp ult i64 %i, %count
  br i1 %more, label %fill, label %done
fill:
  %place = getelementptr i8, ptr %to, i64 %i
  store i8 %byte, ptr %place
  %next = add i64 %i, 1
  br label %test
done:
  ret ptr %to
}

; Copies `count` bytes, starting with byte `first` and moving by `step`.
define internal void @copy(ptr %to, ptr %from, i64 %count, i64 %first, i64 %step) {
entry:
  br label %test
test:
  %i = phi i64 [ %first, %entry ], [ %next, %move ]
  %more = icmp ult i64 %i, %count
  br i1 %more, label %move, label %done
move:
  %source = getelementptr i8, ptr %from, i64 %i
  %place = getelementptr i8, ptr %to, i64 %i
  %byte = load i8, ptr %source
  store i8 %byte, ptr %place
  %next = add i64 %i, %step
  br label %test
done:
  ret void
}

define ptr @memcpy(ptr %to, ptr %from, i64 %count) {
  call void @copy(ptr %to, ptr %from, i64 %count, i64 0, i64 1)
  ret ptr %to
}

define ptr @memmove(ptr %to, ptr %from, i64 %count) {
  %backwards = icmp ugt ptr %to, %from
  %last = sub i64 %count, 1
  %first = select i1 %backwards, i64 %last, i64 0
  %step = select i1 %backwards, i64 -1, i64 1
  call void @copy(ptr %to, ptr %from, i64 %count, i64 %first, i64 %step)
  ret ptr %to
}

; Binary long division. Every step is exact: the divisor is only doubled and halved, and it is
; subtracted only from a remainder that is less than twice as large.
define double @fmod(double %x, double %y) {
entry:
  %dividend = call double @llvm.fabs.f64(double %x)
  %divisor = call double @llvm.fabs.f64(double %y)
  %finite = fcmp olt double %dividend, 0x7FF0000000000000
  %nonzero = fcmp ogt double %divisor, 0.0
  %defined = and i1 %finite, %nonzero
  br i1 %defined, label %grow, label %undefined
grow:
  %largest = phi double [ %divisor, %entry ], [ %doubled, %grow ]
  %doubled = fadd double %largest, %largest
  %fits = fcmp ole double %doubled, %dividend
  br i1 %fits, label %grow, label %subtract
subtract:
  %multiple = phi double [ %largest, %grow ], [ %halved, %subtract ]
  %before = phi double [ %dividend, %grow ], [ %remainder, %subtract ]
  %goes = fcmp oge double %before, %multiple
  %difference = fsub double %before, %multiple
  %remainder = select i1 %goes, double %difference, double %before
  %halved = fmul double %multiple, 0.5
  %more = fcmp oge double %remainder, %divisor
  br i1 %more, label %subtract, label %done
done:
  %signed = call double @llvm.copysign.f64(double %remainder, double %x)
  ret double %signed
undefined:
  ret double 0x7FF8000000000000
}

define float @fmodf(float %x, float %y) {
  %wide_x = fpext float %x to double
  %wide_y = fpext float %y to double
  %wide = call double @fmod(double %wide_x, double %wide_y)
  %remainder = fptrunc double %wide to float
  ret float %remainder
}
