"""The exceptions that a user can act on. Each message is one line that names the cause."""

from typing import NamedTuple


class MicroGoogleError(Exception):
    """The base class of errors that are reported as a message, without a traceback."""

    def __init__(self, message: str, public_message: str = "") -> None:
        """`public_message` replaces `message` for site visitors. Pass it if `message` names a server's path or host."""
        super().__init__(message)
        self.public_message = public_message or message

    def __reduce__(self) -> tuple[object, ...]:
        """Unpickle without calling `__init__`, whose parameters differ from `args` in most subclasses."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class InvalidRequestError(MicroGoogleError, ValueError):
    """A request is malformed, or exceeds a limit."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.parameter = ""  # the invalid request parameter, if there is exactly one
        self.requirement = ""  # the constraint that it violates

    @classmethod
    def for_parameter(cls, parameter: str, requirement: str) -> "InvalidRequestError":
        """Create an error whose message is `parameter` followed by `requirement`, such as "must be a number"."""
        error = cls(f"{parameter} {requirement}")
        error.parameter = parameter
        error.requirement = requirement
        return error


class NotFoundError(MicroGoogleError):
    """The index has no such page or topic."""


class ParseError(MicroGoogleError):
    """One document cannot be indexed. Ingestion continues with the others."""

    def __init__(self, summary: str, detail: str = "") -> None:
        """`detail` is appended to `summary`, as in "(line 3)"."""
        super().__init__(f"{summary} {detail}".rstrip(), summary)
        self.detail = detail


class SourceUnreachableError(MicroGoogleError):
    """A source cannot be read, or currently returns no documents."""


class ModelUnavailableError(MicroGoogleError):
    """An embedding model cannot be downloaded or run. Search falls back to lexical matching."""


class MissingRuntimeError(ModelUnavailableError):
    """onnxruntime, which runs the embedding models, is not installed."""

    def __init__(self) -> None:
        super().__init__("embeddings need onnxruntime, which is not installed; it has no build for some platforms")


class IndexUnavailableError(MicroGoogleError):
    """The index cannot be reached or opened."""


class OpenSearchUnavailableError(IndexUnavailableError):
    """The OpenSearch cluster is not responding. A retry may succeed."""


class NewerFormatError(IndexUnavailableError):
    """A newer release wrote the data that `description` names, in format `version`."""

    def __init__(self, description: str, version: int) -> None:
        super().__init__(f"{description} has format {version}, from a newer MicroGoogle; upgrade to read it")


class OutdatedIndexError(IndexUnavailableError):
    """The index at `location` has an older format, and this process cannot upgrade it."""

    def __init__(self, location: str = "INDEX") -> None:
        prefix = "the index is from an older MicroGoogle and cannot be written to from here; as its owner, run"
        super().__init__(f"{prefix} `microgoogle check --index {location}`", f"{prefix} `microgoogle check`")


class DamagedIndexError(IndexUnavailableError):
    """A file of the index or of the page store is missing or corrupt."""

    def __init__(self, damage: str, advice: str = "run `microgoogle check --repair`") -> None:
        super().__init__(f"{damage}; {advice}")
        self.damage = damage


class DamagedStoreError(DamagedIndexError):
    """The page store is corrupt."""

    def __init__(self) -> None:
        super().__init__("the page store is damaged", "restore it from a backup, or run `microgoogle check --repair`")


class OversizedPage(NamedTuple):
    """A stored page that is too large to analyze."""

    source: str  # the label of its source
    key: str  # the key of its entry in the page store
    detail: str  # the limit that it exceeds, as a message


class OversizedPagesError(Exception):
    """Some stored pages are too large to analyze. The build catches this, and restarts without them."""

    def __init__(self, pages: list[OversizedPage]) -> None:
        self.pages = pages
