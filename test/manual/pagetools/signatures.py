"""The signatures in docs/api.md, from the functions themselves."""

import inspect

import mtiac


def signature_of(function):
    """Without its types."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def _listing():
    names = sorted((name for name in mtiac.__all__ if not name.endswith("Error")), key=str.lower)
    lines = [f"mtiac.{name}{signature_of(getattr(mtiac, name))}\n" for name in names]
    return f"```\n{''.join(lines)}```\n"


SECTIONS = {"signatures": _listing}
