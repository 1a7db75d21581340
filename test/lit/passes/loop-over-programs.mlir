// RUN: mtiac opt %s --split-input-file -p loop-over-programs,cse | FileCheck %s
// RUN: mtiac opt %s --split-input-file -p 'loop-over-programs{mapping=linear}' | FileCheck %s --check-prefix LINEAR

// Programs of equal length are dealt in turn. A PE that gets none does nothing.
// CHECK-LABEL: @even
// CHECK: %[[GRID_X:\w+]] = "mtia.launch_value"() {slot = "grid_x"}
// CHECK: %[[PE:\w+]] = "mtia.pe_id"
// CHECK: scf.if
// CHECK: scf.for %[[TURN:\w+]] =
// CHECK: %[[DEALT:\w+]] = arith.muli %[[TURN]],
// CHECK: %[[NUMBER:\w+]] = arith.addi %[[DEALT]], %[[PE]]
// CHECK: arith.divui %[[NUMBER]], %[[GRID_X]]
// CHECK: %[[ID:\w+]] = arith.trunci {{.*}} {program_axis = 0 : i64}
// CHECK: "mtia.store"(%at, %[[ID]], %live)
// CHECK-NEXT: } {programs = "round_robin"}
// LINEAR-LABEL: @even
// LINEAR: scf.for %[[TURN:\w+]] =
// LINEAR: arith.minsi
// LINEAR: arith.addi %{{\w+}}, %[[TURN]]
// LINEAR: {programs = "linear"}
func.func @even(%at: i64, %live: i1) {
  %id = "tt.get_program_id"() {axis = 0} : () -> i32
  "mtia.store"(%at, %id, %live) : (i64, i32, i1) -> ()
  return
}

// -----

// Programs whose loops grow with their number are dealt back and forth, unless a mapping is asked for.
// CHECK-LABEL: @triangular
// CHECK: {programs = "zigzag"}
// LINEAR-LABEL: @triangular
// LINEAR: {programs = "linear"}
func.func @triangular(%start: i32, %step: i32) {
  %id = "tt.get_program_id"() {axis = 1} : () -> i32
  scf.for %i = %start to %id step %step : i32 {
    "tt.barrier"() : () -> ()
  }
  return
}

// -----

// The author's own mapping wins. A first loop counts the programs that it gives this PE.
// CHECK-LABEL: @own_mapping
// CHECK-NOT: tt.pid_mapping
// CHECK: %[[COUNT:\w+]] = scf.while
// CHECK: scf.for %[[TURN:\w+]] = %{{\w+}} to %[[COUNT]]
// CHECK: arith.xori %[[TURN]],
// CHECK: {programs = "custom"}
// LINEAR-LABEL: @own_mapping
// LINEAR: {programs = "custom"}
func.func @own_mapping() {
  "tt.pid_mapping"() ({ ^bb0(%pe: i64, %turn: i64, %pes: i64, %programs: i64):
    %number = arith.xori %turn, %pe : i64
    "tt.pid_mapping_return"(%number) : (i64) -> ()
  }) : () -> ()
  "tt.barrier"() : () -> ()
  return
}
