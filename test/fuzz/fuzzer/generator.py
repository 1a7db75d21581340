"""A seed's kernel and launch."""

import random
from dataclasses import asdict, replace

from mtiac.passes.options import PID_MAPPINGS, Options

from .addressing import ADDRESSING
from .case import Case
from .families import FAMILIES, Families
from .idioms import IDIOMS
from .quantised import QUANTISED
from .reference import evaluate
from .tensors import Undefined

# Seeds take turns at a statement that their kernel must have. Each allows about so many characters, since the time to
# compile grows with those. Without the first rule, the second would leave only the plainest kernels.
FEATURES = {"new_data": 900, "store": 900, "update_in_place": 1000, "atomic": 900, "early_return": 900}
FEATURES |= {"for_loop": 1200, "while_loop": 1200, "branch": 1200, "tiled_loop": 1200, "product_loop": 1300}
FEATURES |= {"long_expression": 1000, "odd_accesses": 900, "store_then_load": 1100, "nested_loops": 1700}
FEATURES |= dict.fromkeys(FAMILIES + IDIOMS + QUANTISED, 1300) | dict.fromkeys(ADDRESSING, 1700)

SWITCHES = {name: default for name, default in asdict(Options()).items() if type(default) is bool and name != "check"}


def feature_of(seed):
    return "crowd" if seed % 101 == 100 else list(FEATURES)[seed % len(FEATURES)]


def _keywords(rng, statements):
    keywords = {name: not default for name, default in SWITCHES.items() if rng.random() < 0.12}
    mappings = (*PID_MAPPINGS, *(() if statements.pes else ("backwards",)))
    choices = {"pid_mapping": rng.choice(mappings), "cb_multiplier": rng.choice((1, 2, 3, 5))}
    choices |= {"jitter": rng.randrange(1000), "dram": [name for name in statements.arrays if rng.random() < 0.4]}
    choices |= {"merge_width": rng.choice((2, 4, 8)), "prefetch_ahead": rng.choice((1, 3))}
    keywords |= {"check": True} if statements.always_pads and rng.random() < 0.6 else {}
    return keywords | {name: choice for name, choice in choices.items() if rng.random() < 0.35}


def _machine(rng):
    rows, columns = rng.choice(((1, 1), (1, 2), (1, 2), (1, 2), (2, 2), (2, 2), (8, 8)))
    # Small units make small blocks take the paths that large ones do on the real machine.
    smaller = {"local.bytes": rng.choice((18, 20, 24, 32, 64)) * 1024, "local.circular_buffers": rng.choice((2, 4))}
    smaller |= {"dpe.tile": rng.choice((4, 8)), "re.banks": rng.choice((1, 2)), "se.max_rows": rng.choice((4, 8))}
    chosen = {key: value for key, value in smaller.items() if rng.random() < 0.25}
    return {"chip.rows": rows, "chip.columns": columns} | chosen


def _launch(seed, statements):
    """From a separate stream, so that a new compiler option leaves every seed's kernel as it was."""
    rng = random.Random(f"launch {seed}")
    machine, keywords = _machine(rng), _keywords(rng, statements)
    if statements.pes:
        (rows, columns), top, left = statements.pes, rng.randrange(2), rng.randrange(2)
        machine |= {"chip.rows": top + rows, "chip.columns": left + columns}
        keywords |= {"tile_height": rows, "tile_width": columns, "base_pe": top * (left + columns) + left}
    if rng.random() < 0.15:  # what MTIA v1 lacks
        machine |= {"commands.contexts": 1, "commands.auto_increment": 0}
        machine |= {"fabric.alignment": 16, "fabric.indexed_dma": 0, "fabric.prefetch": 0}
    return keywords, machine


def generate(seed):
    """The seed's case, and the outcomes that the reference expects of it."""
    rng, feature = random.Random(seed), feature_of(seed)
    most_characters = FEATURES.get(feature, 1800) * (3 if rng.random() < 0.03 else 1)
    # Some kernels keep to plain addresses and masks, which most optimisations need.
    rank, oddness = rng.choice((1, 1, 2, 2, 2, 2, 3)), rng.choice((0.0, 0.1, 0.3, 0.7))
    families = {each for each in FAMILIES if each == feature or rng.random() < 0.12}
    while True:
        statements = Families(rng, rank, oddness, families)
        body = statements.kernel(feature)
        if len(body) > most_characters:
            most_characters += 5
            continue
        case = Case(body, statements.grid, statements.numbers, statements.arrays, *_launch(seed, statements))
        try:
            return case, evaluate(case)
        except Undefined:
            continue


def switched(case, names):
    """The case with every switch at its default, and then with each of these alone turned the other way."""
    usual = {name: value for name, value in case.keywords.items() if name not in SWITCHES}
    return [replace(case, keywords=usual | turned) for turned in ({}, *({name: not SWITCHES[name]} for name in names))]
