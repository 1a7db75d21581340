"""The debugger's commands, and when it stops to ask for them."""

import inspect
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import PurePath

from mtiac.sim.basics.words import wrap
from mtiac.sim.chip.driver import Driver
from mtiac.sim.chip.system import System
from mtiac.sim.debugger import terminal, views
from mtiac.sim.debugger.breakpoints import Breakpoint, Line, lines_of
from mtiac.sim.debugger.stepping import Stepper
from mtiac.sim.debugger.values import Mistake, address, number, type_named
from mtiac.sim.errors import SimulationError
from mtiac.sim.riscv.instruction import F_NAMES, X_NAMES
from mtiac.target.registers import CODE_BASE

_MOST_SHOWN = 65536  # elements or instructions, for one command
_X = {name: index for index in range(32) for name in (f"x{index}", X_NAMES[index])}
_F = {name: index for index in range(32) for name in (f"f{index}", F_NAMES[index])}
_V = {f"v{index}": index for index in range(32)}

Goal = Callable[[Stepper], bool]  # asked before each instruction of each core: whether to stop there


class Debugger:
    """One session, over all the launches of a program. Each `do_` method is a command, and its docstring the help.

    A command gives the lines to show, or else sets `_goal` to let the launch run.
    """

    def __init__(self) -> None:
        self.attached = True  # until its input ends
        self._breakpoints: dict[int, Breakpoint] = {}
        self._numbers = count(1)
        self._goal: Goal | None = None
        self._heeds_breakpoints = self._stops_at_launch = True
        self._failed = self._interrupted = False
        self._lines_of = cache(lines_of)
        self._place = 0, 0  # the PE and the core that were chosen last

    # Running and stopping.

    @contextmanager
    def controlling(self, system: System, drivers: Iterable[Driver]) -> Iterator[None]:
        """Holds for one launch."""
        self._system, self._image, self._lines = system, system.image, self._lines_of(system.image)
        steppers = [Stepper(driver, lambda: system.clock.now, self._arrived) for driver in drivers]
        self._steppers = {(each.driver.pe.number, each.driver.number): each for each in steppers}
        self._choose(self._steppers.get(self._place, steppers[0]))
        self._resolve_breakpoints()
        self._failed = False
        try:
            with self._ctrl_c_stops():
                if self._stops_at_launch:
                    self._stop(f"launch of {self._image.metadata.kernel}")
                yield
        except SimulationError as error:
            self._failed = True
            self._choose(self._steppers.get((error.pe or 0, error.core or 0), self._chosen))
            self._stop(f"the launch has failed: {error.cause}")
            raise
        if self.attached:
            print(f"{self._image.metadata.kernel} has finished", flush=True)

    @contextmanager
    def _ctrl_c_stops(self) -> Iterator[None]:
        """At a terminal, Ctrl-C stops at the next instruction and leaves the launch whole."""
        if not (terminal.is_interactive() and threading.current_thread() is threading.main_thread()):
            yield
            return

        def interrupt(*_: object) -> None:
            if self._goal is None or self._interrupted or not self.attached:
                raise KeyboardInterrupt
            self._interrupted = True

        usual = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def _arrived(self, stepper: Stepper) -> None:
        if self._interrupted:
            self._stop("interrupted")
        elif stepper.pc in self._breaks and self._heeds_breakpoints and (hit := self._breakpoint_hit(stepper)):
            self._choose(stepper)
            self._stop(f"breakpoint {hit}")
        elif self._goal and self._goal(stepper):
            self._stop()

    def _breakpoint_hit(self, stepper: Stepper) -> int | None:
        enters_line = self._lines.get(stepper.pc) != self._lines.get(stepper.previous_pc)
        for each in self._breaks[stepper.pc]:
            point = self._breakpoints[each]
            if (point.any_pe or stepper.driver.pe == self._chosen.driver.pe) and (enters_line or not point.line):
                return each
        return None

    def _resolve_breakpoints(self) -> None:
        self._breaks: dict[int, list[int]] = {}
        for each, point in self._breakpoints.items():
            for pc in point.addresses(self._image, self._lines):
                self._breaks.setdefault(pc, []).append(each)

    def _choose(self, stepper: Stepper) -> None:
        self._chosen, self._place = stepper, (stepper.driver.pe.number, stepper.driver.number)

    def _stop(self, reason: str = "") -> None:
        self._goal, self._interrupted = None, False
        if self.attached:
            terminal.show([reason] * bool(reason) + self._position())
        while self.attached and not self._goal:
            try:
                terminal.show(self._carry_out(terminal.ask().split()))
            except Mistake as mistake:
                print(f"error: {mistake}")
            except EOFError:
                print()
                self.attached = self._heeds_breakpoints = False
            except KeyboardInterrupt:
                if not terminal.is_interactive():
                    raise
                print()

    def _run(self, goal: Goal, *, heeds_breakpoints: bool = True, stops_at_launch: bool = True) -> list[str]:
        self._goal, self._heeds_breakpoints, self._stops_at_launch = goal, heeds_breakpoints, stops_at_launch
        return []

    def _position(self) -> list[str]:
        chosen = self._chosen
        lines = [f"cycle {self._system.clock.now:,.0f}: {chosen} {views.status(chosen)}"]
        if chosen.pc:
            lines += [views.source_line(self._image, chosen.pc), views.instruction(self._image, chosen.pc)]
        return lines

    def _carry_out(self, words: Sequence[str]) -> Iterable[str]:
        if not words or words[0].startswith("#"):
            return []
        command = _command_named(words[0])
        try:
            inspect.signature(command).bind(self, *words[1:])
        except TypeError:
            raise Mistake(f"usage: {_help(command)[0]}") from None
        return command(self, *words[1:])

    # The commands. An abbreviation means the first that it begins.

    def do_break(self, where: str = "", scope: str = "") -> Iterable[str]:
        """break [[FILE:]LINE|ADDRESS [any]]: Stop there, on the chosen PE or on any. Alone, list the breakpoints."""
        if not where:
            return [f"breakpoint {each} at {point}" for each, point in self._breakpoints.items()] or ["no breakpoints"]
        if scope not in ("", "any"):
            raise Mistake(f"only `any` may follow the place, not '{scope}'")
        if where.startswith(("0x", "*")):
            point = Breakpoint(bool(scope), pc=self._code_address(where), code=self._image.code)
        else:
            point = Breakpoint(bool(scope), self._source_line(where))
        self._breakpoints[added := next(self._numbers)] = point
        self._resolve_breakpoints()
        later = "" if point.addresses(self._image, self._lines) else "; this kernel has no code there, a later one may"
        return [f"breakpoint {added} at {point}{later}"]

    def do_continue(self) -> Iterable[str]:
        """continue: Run to the next breakpoint, in this launch or a later one."""
        return self._run(lambda _: False, stops_at_launch=False)

    def do_step(self, instructions: str = "1") -> Iterable[str]:
        """step [N]: Run until the chosen core has done N more instructions."""
        chosen = self._steppable()
        steps = chosen.steps + number(instructions, "N", 1)
        return self._run(lambda stepper: stepper is chosen and (chosen.steps >= steps or not chosen.pc))

    def do_next(self) -> Iterable[str]:
        """next: Run until the chosen core reaches another source line."""
        chosen, lines = self._steppable(), self._lines
        line = lines.get(chosen.pc)
        return self._run(lambda stepper: stepper is chosen and (lines.get(chosen.pc) != line or not chosen.pc))

    def do_pe(self, which: str) -> Iterable[str]:
        """pe N: Choose a PE."""
        return self._go_to(number(which, "a PE's number"), self._place[1])

    def do_core(self, which: str) -> Iterable[str]:
        """core N: Choose a core: 0, or 1 for the one with the vector extension."""
        return self._go_to(self._place[0], number(which, "a core's number", most=1))

    def do_where(self) -> Iterable[str]:
        """where: Show where the cores of the chosen PE are, and what they wait for."""
        others = [each for (pe, _), each in self._steppers.items() if pe == self._place[0] and each is not self._chosen]
        places = [f", at {views.place(self._image, each.pc)}" if each.pc else "" for each in others]
        return self._position() + [f"{each} {views.status(each)}{at}" for each, at in zip(others, places, strict=True)]

    def do_list(self) -> Iterable[str]:
        """list: Show the source around the chosen core's line."""
        return views.source(self._image, self._chosen.pc or self._chosen.previous_pc, around=5)

    def do_disassemble(self, start: str = "", instructions: str = "12") -> Iterable[str]:
        """disassemble [ADDRESS [N]]: Show N instructions, by default those around the chosen core's."""
        near = max((self._chosen.pc or self._chosen.previous_pc) - 16, CODE_BASE)
        first = self._code_address(start) if start else near
        return views.disassembly(self._image, first, number(instructions, "N", 1, _MOST_SHOWN), self._chosen.pc)

    def do_delete(self, which: str = "") -> Iterable[str]:
        """delete [N]: Remove a breakpoint, or all of them."""
        for each in [number(which, "N")] if which else list(self._breakpoints):
            if not self._breakpoints.pop(each, None):
                raise Mistake(f"there is no breakpoint {each}")
        self._resolve_breakpoints()
        return []

    def do_registers(self, name: str = "x", type_name: str = "") -> Iterable[str]:
        """registers [x|f|v|NAME] [TYPE]: Show a register file, or one register. TYPE is for vector elements."""
        if name == "v" or name in _V:
            indices = range(_V[name], _V[name] + 1) if name in _V else range(32)
            return views.v_registers(self._chosen, indices, type_named(type_name) if type_name else None)
        if type_name:
            raise Mistake("only vector registers take a type")
        for file, names, view in (("x", _X, views.x_register), ("f", _F, views.f_register)):
            if name == file or name in names:
                return [view(self._chosen, index) for index in ([names[name]] if name in names else range(32))]
        raise Mistake(f"there is no register '{name}'; try x, f, v, or a name such as a0, ft1 or v8")

    def do_cp(self, which: str = "") -> Iterable[str]:
        """cp [N]: Show the chosen core's CP registers: all of context N, or else all that are not zero."""
        contexts = self._system.machine.commands.contexts
        if which:
            return views.context(self._chosen, number(which, "a context's number", most=contexts - 1), zeros=True)
        lines = [line for index in range(contexts) for line in views.context(self._chosen, index, zeros=False)]
        return lines or ["every register is zero"]

    def do_cb(self) -> Iterable[str]:
        """cb: Show the chosen PE's circular buffers and their pointers."""
        return views.buffers(self._chosen.driver.pe)

    def do_quit(self) -> Iterable[str]:
        """quit: End the program."""
        raise SystemExit(int(self._failed))

    def do_queues(self) -> Iterable[str]:
        """queues: Show the commands that each unit of the chosen PE is running or has queued."""
        return views.queues(self._image, self._chosen.driver.pe)

    def do_memory(self, where: str, type_name: str = "u32", elements: str = "16") -> Iterable[str]:
        """memory PLACE [TYPE [N]]: Show N elements at a local offset, an address, a register's address or cbN."""
        pe, dtype = self._chosen.driver.pe, type_named(type_name)
        if where in _X:
            start = self._chosen.core.registers[_X[where]]
        elif where.startswith("cb"):
            cb = number(where[2:], "a CB's number")
            if not (front := next((each for each in pe.cbs.fronts if each.cb == cb), None)):
                raise Mistake(f"PE {pe.number} has not defined CB {cb}")
            start = front.base + front.position % front.size
        else:
            start = wrap(number(where, "a place that is no register or CB"))
        return views.memory(self._system, pe, start, number(elements, "N", 1, _MOST_SHOWN) * dtype.itemsize, dtype)

    def do_launch(self) -> Iterable[str]:
        """launch: Run to the start of the next launch, past any breakpoints."""
        return self._run(lambda _: False, heeds_breakpoints=False)

    def do_help(self) -> Iterable[str]:
        """help: List the commands. Each may be shortened."""
        return ["{:35} {}".format(*_help(command)) for command in COMMANDS.values()]

    # Their arguments.

    def _steppable(self) -> Stepper:
        if self._failed:
            raise Mistake("the launch has failed, and can only be looked at; `continue` reports the error")
        if not self._chosen.pc:
            raise Mistake(f"{self._chosen} has returned; choose another, or continue")
        return self._chosen

    def _go_to(self, pe: int, core: int) -> list[str]:
        if (pe, core) not in self._steppers:
            pes = sorted({each for each, _ in self._steppers})
            problem = f"core {core}" if pe in pes else f"PE {pe}; its PEs are from {pes[0]} to {pes[-1]}"
            raise Mistake(f"this launch does not use {problem}")
        self._choose(self._steppers[pe, core])
        return self._position()

    def _code_address(self, word: str) -> int:
        pc, end = wrap(number(word.removeprefix("*"), "an address")), CODE_BASE + len(self._image.code)
        if pc not in range(CODE_BASE, end, 4):
            raise Mistake(f"no instruction starts there; the code is from {address(CODE_BASE)} up to {address(end)}")
        return pc

    def _source_line(self, word: str) -> Line:
        """A line without a file is in the chosen core's, and must have code in this kernel."""
        file, _, digits = word.rpartition(":")
        line = number(digits, "a line", 1)
        if file:
            return file, line
        if not self._lines:
            raise Mistake("this kernel has no line table; give an address")
        file, _ = self._lines.get(self._chosen.pc) or next(iter(self._lines.values()))
        with_code = sorted({each for name, each in self._lines.values() if name == file})
        if line not in with_code:
            listed = ", ".join(map(str, with_code))
            raise Mistake(f"line {line} has no code in this kernel; in {PurePath(file).name} these do: {listed}")
        return file, line


Handler = Callable[..., Iterable[str]]
COMMANDS: dict[str, Handler] = {name[3:]: method for name, method in vars(Debugger).items() if name.startswith("do_")}


def _command_named(word: str) -> Handler:
    for name, command in COMMANDS.items():
        if name.startswith(word):
            return command
    raise Mistake(f"there is no command '{word}'; try `help`")


def _help(command: Handler) -> tuple[str, str]:
    usage, _, effect = (command.__doc__ or "").partition(": ")
    return usage, effect
