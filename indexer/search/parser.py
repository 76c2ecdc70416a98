"""The parser of the query language. It has no syntax errors: an unmatched operator or parenthesis is ignored."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

from indexer.analysis.analyzer import Analyzer, to_single_line
from indexer.analysis.fields import EMAIL_ADDRESS_PATTERN, make_address_tag, make_word_tags
from indexer.dates import DATE_FORMAT_HINT, ISO_DATE_PATTERN, get_first_day_number, is_ambiguous_date, normalize_date
from indexer.errors import InvalidRequestError
from indexer.models import make_site_tag, make_type_tag
from indexer.search.query import (
    And,
    DateRange,
    FilterTerm,
    Node,
    Not,
    Or,
    Phrase,
    Query,
    QueryTerm,
    analyze_terms_with_variants,
)

MAX_EXPENSIVE_CLAUSES = 24  # phrases and prefixes, each of which reads a large part of the index
MAX_NESTING_DEPTH = 20
MAX_FILTER_TERMS = 20
MAX_ECHOED_VALUE_LENGTH = 60  # in an error message

BUILT_IN_FILTERS = ("site", "type", "date", "after", "before")
_BUILT_IN_TEXT_FIELDS = ("title", "site", "type")  # these accept any value; the date filters accept only a date

_QUOTE_TRANSLATION = str.maketrans(dict.fromkeys("“”„‟«»＂", '"'))
_POSSIBLE_FIELD_NAME = re.compile(r"\b(\w[\w.]{,99}):")
_LIKELY_FIELD_NAME = re.compile(r"(?<![^\s(-])([^\W\d]\w+):(?=[^\W\d]|\")")
_QUOTED_PHRASE = re.compile(r'(?<!:)"[^"]*"')  # but not a field's quoted value
_OPERATOR_TOKEN = re.compile(r'AND|OR|NOT|-|".*|.*\*\W*')  # an operator, a phrase or a prefix
# A run of digits that is not YYYY or YYYYMMDD. It would be read as a spreadsheet's day number, or as Unix time.
_SERIAL_NUMBER = re.compile(r"(?!\d{4}$|\d{8}$)\d+(?:[.,]\d{3,})?|\d{5}[.,]\d+")


class _FieldToken(str):
    """A token that names a field, such as `author:`. The same characters before a space are an ordinary word."""


def normalize_query_text(text: str) -> str:
    """Return `text` on one line, with every kind of double quote replaced by the ASCII one."""
    return to_single_line(text).translate(_QUOTE_TRANSLATION)


def parse_query(
    text: str, analyzer: Analyzer, *, operators: bool = True, has_field: Callable[[str], bool] | None = None
) -> Query:
    """Parse `text`, as plain words unless `operators` is true.

    `has_field` returns whether the index has a field of a given name. By default it has none.
    """
    normalized_text = normalize_query_text(text)
    unknown_fields = []
    if operators:
        possible_fields = dict.fromkeys(_POSSIBLE_FIELD_NAME.findall(text.lower()))
        fields = tuple(filter(has_field, possible_fields)) if has_field else ()
        unknown_fields = _find_unknown_fields(text, fields)
        parser = _Parser(_tokenize(normalized_text, fields), analyzer)
        if condition := parser.parse():
            required_nodes = condition.nodes if isinstance(condition, And) else (condition,)
            return Query(
                terms=parser.terms,
                condition=condition,
                filters=[node for node in required_nodes if _is_filter(node)],
                text=" ".join(term.text for term in parser.terms),
                unknown_fields=unknown_fields,
            )
    terms = analyze_terms_with_variants(normalized_text, analyzer)
    return Query(terms, text=normalized_text, unknown_fields=unknown_fields)


def build_filter(field: str, value: str, parameter: str = "q") -> Node:
    """Return the condition for `field:value`. `parameter` names the request parameter in an error message.

    A page's field must have each word of `value`, or exactly `value` if that is an email address.
    """
    if field == "date" and re.fullmatch(ISO_DATE_PATTERN, value):
        last_day = int(value.replace("-", "").ljust(8, "9"))  # 20190699 is past every day of June 2019
        return DateRange(get_first_day_number(value), last_day + 1)
    if field in ("after", "before") and value[:1].isdigit():
        day = _parse_day_number(value)
        if not day:
            message = f"must give {field}: {DATE_FORMAT_HINT}, not {value[:MAX_ECHOED_VALUE_LENGTH]}"
            raise InvalidRequestError.for_parameter(parameter, message)
        return DateRange(start=day) if field == "after" else DateRange(end=day)
    if field == "site":
        return FilterTerm(make_site_tag(value))
    if field == "type":
        return FilterTerm(make_type_tag(value))
    address = value.strip(" <>,;")
    if EMAIL_ADDRESS_PATTERN.fullmatch(address):
        return FilterTerm(make_address_tag(field, address))
    return And(tuple(FilterTerm(tag) for tag in make_word_tags(field, value)[:MAX_FILTER_TERMS]))


def _parse_day_number(value: str) -> int:
    """Return the first day of the date `value` as a number such as 20190630, or 0 if it is invalid or ambiguous."""
    if _SERIAL_NUMBER.fullmatch(value) or is_ambiguous_date(value):
        return 0
    return get_first_day_number(normalize_date(value))


def _find_unknown_fields(text: str, fields: tuple[str, ...]) -> list[str]:
    """Return the names that `text` uses as fields, and that are neither built in nor among `fields`."""
    valid_names = (*BUILT_IN_FILTERS, *_BUILT_IN_TEXT_FIELDS, *fields)
    names = dict.fromkeys(_LIKELY_FIELD_NAME.findall(_QUOTED_PHRASE.sub("", text)))
    return [name for name in names if name.lower() not in valid_names]


@lru_cache(16)
def _compile_token_pattern(fields: tuple[str, ...]) -> re.Pattern[str]:
    """Return the tokenizer's pattern, which recognizes the built-in fields and `fields`."""
    names = "|".join(map(re.escape, (*_BUILT_IN_TEXT_FIELDS, *fields)))
    return re.compile(
        rf"""(?<![^\s(])-(?=[\w"(])(?![A-Za-z0-9](?![\w+#]|[-.']\w))  # a minus, but not that of an option such as -c
          | (?<![^\s(-])(?P<field>(?i:after|before):(?=[0-9]) | (?i:date):(?=(?:{ISO_DATE_PATTERN})(?![^\s)]))
                                | (?i:{names}):(?=[^\s):/]) | (?i:site):(?=/))
          | "[^"]*" | [()]
          | (?!(?:-|(?i:title|site|type):)(?![^\s()"]))[^\s()"]+  # a word, but no bare dash or field""",
        re.VERBOSE,
    )


def _tokenize(text: str, fields: tuple[str, ...]) -> list[str]:
    """Split `text` into operators, parentheses, field names, quoted phrases and words."""
    matches = _compile_token_pattern(fields).finditer(text)
    return [_FieldToken(match[0].lower()) if match["field"] else match[0] for match in matches]


def _is_filter(node: Node) -> bool:
    """Return whether `node` involves no word of a page's title or text."""
    if isinstance(node, And | Or):
        return all(map(_is_filter, node.nodes))
    if isinstance(node, Not):
        return _is_filter(node.node)
    return isinstance(node, FilterTerm | DateRange)


class _Parser:
    """A recursive descent parser. NOT binds tightest, then AND, then OR, and then juxtaposition.

    Each `_parse` method consumes tokens, and returns None if they produce no condition.
    """

    def __init__(self, tokens: list[str], analyzer: Analyzer) -> None:
        self.terms: list[QueryTerm] = []  # those parsed so far that are not excluded
        self._tokens = deque(tokens)
        self._analyzer = analyzer
        self._expensive_clauses: set[Node] = set()
        self._field = ""  # the name of the field whose value is being parsed, if any
        self._is_excluded = False
        self._depth = 0

    def parse(self) -> Node | None:
        """Return the condition of all the tokens, or None if they are only plain words."""
        if not any(isinstance(token, _FieldToken) or _OPERATOR_TOKEN.fullmatch(token) for token in self._tokens):
            return None
        condition = self._parse_sequence()
        if len(self._expensive_clauses) > MAX_EXPENSIVE_CLAUSES:
            raise InvalidRequestError.for_parameter(
                "q", f"may have {MAX_EXPENSIVE_CLAUSES} phrases and prefixes; set operators to false for plain words"
            )
        return condition

    def _peek(self, offset: int = 0) -> str:
        """Return the token `offset` positions ahead, or "" past the end."""
        return self._tokens[offset] if offset < len(self._tokens) else ""

    def _parse_sequence(self) -> Node | None:
        """Parse juxtaposed clauses.

        A page must match each phrase, field, parenthesized group and exclusion, and any one of the optional terms.
        """
        required_nodes: list[Node | None] = []
        optional_terms: list[QueryTerm] = []
        while token := self._peek():
            if token == ")" and self._depth > 0:
                break
            if self._is_optional_word(token):
                terms = self._analyze_token(self._tokens.popleft())
                optional_terms += Query(terms).get_scoring_terms().values()
            elif token in ("AND", "OR", ")"):
                self._tokens.popleft()
            else:
                required_nodes.append(self._parse_or())
        content_terms = [term for term in optional_terms if not term.is_stop_word]
        return _combine_nodes(And, [*required_nodes, _combine_nodes(Or, content_terms or optional_terms)])

    def _is_optional_word(self, token: str) -> bool:
        """Return whether the next token, `token`, is a word that is neither an operand nor a field's value."""
        if token in ("AND", "OR", "NOT", "-", "(", ")") or token.startswith('"') or isinstance(token, _FieldToken):
            return False
        return not self._field and self._peek(1) not in ("AND", "OR")

    def _parse_or(self) -> Node | None:
        return _combine_nodes(Or, self._parse_operands("OR", self._parse_and))

    def _parse_and(self) -> Node | None:
        return _combine_nodes(And, self._parse_operands("AND", self._parse_not))

    def _parse_operands(self, operator: str, parse_operand: Callable[[], Node | None]) -> list[Node | None]:
        """Parse one or more operands that are separated by `operator`."""
        operands = [parse_operand()]
        while self._peek() == operator:
            self._tokens.popleft()
            operands.append(parse_operand())
        return operands

    def _parse_not(self) -> Node | None:
        """Parse a clause with any number of negations before it."""
        is_negated = False
        while self._peek() in ("NOT", "-"):
            self._tokens.popleft()
            is_negated = not is_negated
        was_excluded = self._is_excluded
        self._is_excluded = was_excluded != is_negated
        node = self._parse_clause()
        self._is_excluded = was_excluded
        return Not(node) if node and is_negated else node

    def _parse_clause(self) -> Node | None:
        """Parse a word, a phrase or a parenthesized group, with any field name before it."""
        outer_field = self._field
        terminators: tuple[str, ...] = ("", ")", "AND", "OR")
        if isinstance(self._peek(), _FieldToken):
            self._field = self._tokens.popleft().removesuffix(":")
            terminators = ("", ")")  # even an operator can be a field's value, as in state:OR
        node = None
        if self._peek() not in terminators:
            token = self._tokens.popleft()
            node = self._parse_group() if token == "(" else self._build_leaf(token.strip('"'))
        self._field = outer_field
        return node

    def _parse_group(self) -> Node | None:
        """Parse what follows an opening parenthesis, up to and including the closing one."""
        if self._depth == MAX_NESTING_DEPTH:
            return None
        self._depth += 1
        node = self._parse_sequence()
        self._depth -= 1
        if self._tokens:
            self._tokens.popleft()
        return node

    def _build_leaf(self, text: str) -> Node | None:
        """Return the filter, phrase or term that `text` denotes in the current field."""
        if self._field not in ("", "title"):
            return build_filter(self._field, text)
        terms = self._analyze_token(text)
        word_terms = [term for term in terms if not term.is_symbol]  # a symbol has no position in a phrase
        if len(word_terms) > 1:
            phrase = Phrase(tuple(word_terms))
            self._expensive_clauses.add(phrase)
            return phrase
        return next(iter(word_terms or terms), None)

    def _analyze_token(self, text: str) -> list[QueryTerm]:
        """Return the terms of `text`, and add them to `terms` unless they are excluded."""
        terms = analyze_terms_with_variants(text, self._analyzer, in_title=self._field == "title")
        if terms and text.endswith(f"{terms[-1].text}*"):
            terms[-1] = replace(terms[-1], subword_terms=(), variants=(), is_stop_word=False, is_prefix=True)
            self._expensive_clauses.add(terms[-1])
        if not self._is_excluded:
            self.terms += terms
        return terms


def _combine_nodes(node_class: type[And | Or], nodes: Iterable[Node | None]) -> Node | None:
    """Combine the distinct `nodes` in `node_class`. Return a single node unwrapped, and None for no nodes."""
    distinct_nodes = tuple(dict.fromkeys(node for node in nodes if node))
    if len(distinct_nodes) > 1:
        return node_class(distinct_nodes)
    return distinct_nodes[0] if distinct_nodes else None
