"""The machines that mtiac ships, and where each of their values comes from."""

from pathlib import Path

DEFAULT = "mtia-2i"
FILES = {name: Path(__file__).with_name(f"{name}.toml") for name in (DEFAULT, "mtia-v1")}


def built_in(name: object) -> str | None:
    """The machine that a user's word names, if any. A file of such a name is reached as `./mtia-v1`."""
    return word if isinstance(name, str) and (word := name.strip().lower().replace("_", "-")) in FILES else None


def sourced_values(name: str) -> dict[str, tuple[str, str]]:
    """Each key's value, and its comment, which says where the value comes from unless its table's comment does."""
    values = {}
    table = table_note = ""
    for line in FILES[name].read_text(encoding="utf-8").splitlines():
        setting, _, note = (part.strip() for part in line.partition("#"))
        if setting.startswith("["):
            table, table_note = setting.strip("[]"), note
        elif setting:
            key, value = (part.strip() for part in setting.split("="))
            source = ["assumed"] if table_note.endswith("all assumed") else []
            values[f"{table}.{key}"] = value, "; ".join(filter(None, [*source, note]))
    return values


def assumed_keys(name: str) -> list[str]:
    return [key for key, (_, source) in sourced_values(name).items() if source.startswith("assumed")]
