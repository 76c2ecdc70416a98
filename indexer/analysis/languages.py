"""The languages that the analyzer supports, by ISO 639-1 code."""

from indexer.errors import InvalidRequestError

DEFAULT_LANGUAGE = "en"
# The name of each language's Snowball stemmer.
SNOWBALL_STEMMERS = {
    "ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek", "en": "english",
    "es": "spanish", "et": "estonian", "eu": "basque", "fi": "finnish", "fr": "french", "ga": "irish",
    "hi": "hindi", "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian",
    "lt": "lithuanian", "ne": "nepali", "nl": "dutch", "no": "norwegian", "pt": "portuguese",
    "ro": "romanian", "ru": "russian", "sr": "serbian", "sv": "swedish", "ta": "tamil", "tr": "turkish",
    "yi": "yiddish", "cs": "czech", "eo": "esperanto", "fa": "persian", "pl": "polish", "st": "sesotho",
    # These scripts are not stemmed, and the Latin-script words among them are mostly English.
    "ja": "english", "ko": "english", "th": "english", "zh": "english",
}  # fmt: skip
# The languages that write a compound as one word.
COMPOUNDING_LANGUAGES = ("da", "de", "fi", "nl", "no", "sv")
_CODES_BY_ALIAS = {name: code for code, name in SNOWBALL_STEMMERS.items()} | {
    "english": "en", "japanese": "ja", "korean": "ko", "thai": "th", "chinese": "zh", "nb": "no", "nn": "no",
    "bokmal": "no", "mandarin": "zh",  # the language detector's names
}  # fmt: skip


def to_language_code(tag: str) -> str:
    """Return the code for a language `tag` such as `pt-BR`, or a name such as `German`. It may be unsupported."""
    primary_subtag = tag.strip().lower().replace("_", "-").partition("-")[0]
    return _CODES_BY_ALIAS.get(primary_subtag, primary_subtag)


def validate_language(tag: str) -> str:
    """Return the code for a language `tag` from the user. Raise InvalidRequestError if it is not supported."""
    code = to_language_code(tag)
    if code not in SNOWBALL_STEMMERS:
        supported_codes = ", ".join(sorted(SNOWBALL_STEMMERS))
        raise InvalidRequestError.for_parameter("language", f"must be one of {supported_codes}")
    return code
