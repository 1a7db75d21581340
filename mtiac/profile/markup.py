"""Builds HTML and SVG as a tree, so that no text can be taken for markup."""

from xml.etree.ElementTree import Element

from mtiac.profile.wording import printable

Node = Element | str


def tag(name: str, /, *children: Node, **attributes: str | float) -> Element:
    """In an attribute's name, a trailing underscore is dropped and the others become hyphens."""
    texts = {key: value if isinstance(value, str) else f"{value:.5g}" for key, value in attributes.items()}
    element = Element(name, {key.rstrip("_").replace("_", "-"): printable(text) for key, text in texts.items()})
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element
