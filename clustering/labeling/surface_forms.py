"""Selection of a label's surface form, if its documents differ in its inflection or case."""

import re

# Matches a first word with a digit, punctuation or an inner capital, or with no vowel, such as "ssh".
_LEADING_IDENTIFIER_PATTERN = re.compile(r"\S*[_./:0-9]|\S+[A-Z]|[b-df-hj-np-tv-xz]+\b")
_INNER_CAPITAL_PATTERN = re.compile(r"[A-Za-z][A-Z]")
_MAX_ACRONYM_LENGTH = 5  # a longer form in all capitals is probably just styled that way
_MIN_LOWERCASE_FRACTION = 0.25  # above this, the capitals of the other forms are attributed to title case


def select_surface_form(surface_forms: list[str]) -> str:
    """Return the most frequent of `surface_forms`, preferring a case that is not merely the title case of headings."""
    if len(set(surface_forms)) == 1:
        return surface_forms[0]
    lowercase_forms = [form.lower() for form in surface_forms]
    best_lowercase = max(lowercase_forms, key=lambda form: (lowercase_forms.count(form), -len(form)))
    case_variants = [form for form in surface_forms if form.lower() == best_lowercase]
    # Code and file names write JSON and PostgreSQL in lowercase, so a single use of such capitals is decisive.
    cased_variants = [form for form in case_variants if _has_mixed_case_or_acronym(form)]
    lowercase_variants = [form for form in case_variants if form[1:] == best_lowercase[1:]]
    if cased_variants:
        preferred_variants = cased_variants
    elif len(lowercase_variants) > _MIN_LOWERCASE_FRACTION * len(case_variants):
        preferred_variants = lowercase_variants
    else:
        preferred_variants = case_variants
    return max(preferred_variants, key=preferred_variants.count)


def _has_mixed_case_or_acronym(form: str) -> bool:
    if form.isupper() and len(form) > _MAX_ACRONYM_LENGTH:
        return False
    return bool(_INNER_CAPITAL_PATTERN.search(form))


def capitalize_label(text: str) -> str:
    """Return `text` with an initial capital, unless it starts with an identifier."""
    if _LEADING_IDENTIFIER_PATTERN.match(text):
        return text
    return text[0].upper() + text[1:]
