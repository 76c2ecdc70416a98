"""Helpers for formatting and printing untrusted text safely on a terminal."""

import re

import click


def sanitize_text(value: object) -> str:
    """Return `value` as one line with no control characters, so that it cannot inject terminal escape sequences."""
    return "".join(map(_sanitize_character, str(value)))


def _sanitize_character(character: str) -> str:
    if character.isprintable():
        return character
    return " " if character.isspace() else "\N{REPLACEMENT CHARACTER}"


def print_error(message: str) -> None:
    """Print `message` to standard error as one sanitized line, prefixed with the program's name."""
    click.echo(f"microgoogle: {sanitize_text(message)}", err=True)


def print_json(value: object) -> None:
    """Print `value` as UTF-8 JSON. DEL and the C1 controls are escaped too, since a terminal would interpret them."""
    import msgspec

    text = msgspec.json.encode(value).decode()
    escaped_text = re.sub("[\x7f-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", text)
    click.echo(escaped_text.encode())


def format_count(count: int, noun: str = "page", plural: str = "") -> str:
    """Return a phrase such as "1 page" or "1,200 pages". `plural` defaults to `noun` + "s"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"
