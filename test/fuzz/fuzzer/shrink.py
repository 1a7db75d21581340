"""Makes a failing case smaller, for as long as it fails in the same way."""

import ast
from dataclasses import replace

from .reference import evaluate


def shrink(case, failure, check, most_launches):
    """The smallest case found with so many calls of `check`, and its failure."""
    launches, tried = 0, set()

    def still_fails(candidate):
        nonlocal failure, launches
        if (text := candidate.to_toml()) in tried:
            return False
        tried.add(text)
        try:
            outcomes = evaluate(candidate)
        except Exception:  # most edits leave no valid kernel
            return False
        launches += 1
        if (found := check(candidate, outcomes)) is None or found.kind != failure.kind:
            return False
        failure = found
        return True

    previous = None
    while case != previous:
        previous = case
        for simplify in (_fewer_statements, _plainer_launches, _smaller_expressions):
            # After a success, go on from the same place: what failed before it would mostly fail again.
            place, edits = 0, list(simplify(case))
            while place < len(edits) and launches < most_launches:
                if still_fails(candidate := edits[place]()):
                    case, edits = candidate, list(simplify(candidate))
                else:
                    place += 1
    return case, failure


def _plainer_launches(case):
    for table in ("keywords", "machine"):
        for name in getattr(case, table):
            rest = {key: value for key, value in getattr(case, table).items() if key != name}
            yield lambda table=table, rest=rest: replace(case, **{table: rest})
    for grid in ((1,), (2,), (3,), case.grid[:1]):
        if (len(grid), grid) < (len(case.grid), case.grid):
            yield lambda grid=grid: replace(case, grid=grid)


def _blocks(tree):
    lists = (getattr(node, part, None) for node in ast.walk(tree) for part in ("body", "orelse"))
    return [each for each in lists if isinstance(each, list)]


def _without_unused(tree):
    while True:
        read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        unused = [
            (block, statement)
            for block in _blocks(tree)
            for statement in block
            if isinstance(statement, ast.Assign | ast.AugAssign) and "atomic" not in ast.unparse(statement)
            if len(block) > 1 and not read & {x.id for x in ast.walk(_target(statement)) if isinstance(x, ast.Name)}
        ]
        if not unused:
            return tree
        unused[0][0].remove(unused[0][1])


def _target(assignment):
    return assignment.targets[0] if isinstance(assignment, ast.Assign) else assignment.target


def _edit(case, tree, holder, key, new):
    """A function that gives the case with `holder[key]`, a part of `tree`, set to `new`."""

    def apply():
        saved = holder.copy()
        holder[key] = new
        body = ast.unparse(tree)
        holder.clear()
        holder.update(saved) if isinstance(holder, dict) else holder.extend(saved)
        try:
            return replace(case, body=ast.unparse(_without_unused(ast.parse(body))))
        except SyntaxError:
            return replace(case, body=body)

    return apply


def _fewer_statements(case):
    tree = ast.parse(case.body)
    for block in _blocks(tree):
        for place, statement in reversed(list(enumerate(block))):
            for stand_in in ([], *(_blocks(statement)[:1]), getattr(statement, "orelse", [])):
                yield _edit(case, tree, block, slice(place, place + 1), stand_in)


def _smaller_expressions(case):
    tree = ast.parse(case.body)
    for node in ast.walk(tree):
        for part, child in ast.iter_fields(node):
            holder = child if isinstance(child, list) else vars(node)
            for key, each in enumerate(child) if isinstance(child, list) else [(part, child)]:
                if isinstance(each, ast.keyword):
                    yield _edit(case, tree, holder, slice(key, key + 1), [])
                elif isinstance(each, ast.expr) and part != "func":
                    yield from (_edit(case, tree, holder, key, inner) for inner in _operands(each))


def _operands(node):
    """What might stand in for an expression."""
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.UnaryOp):
        return [node.operand]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr == "to":
            return [node.func.value]
        inner = [each for each in node.args if not isinstance(each, ast.Constant | ast.Tuple)]
        return [] if node.func.attr in ("load", "store") else inner
    return []
