"""Prints results as Markdown tables."""


class Table:
    """A Markdown table that is printed a row at a time, as the results arrive."""

    def __init__(self, *headings):
        self._column_count = len(headings)
        print()
        self.print_row(*headings)
        self.print_row(*["---"] * len(headings))

    def print_row(self, *cells):
        """Print `cells`, followed by empty ones if the table is wider."""
        texts = [_format_cell(cell) for cell in cells]
        texts += [""] * (self._column_count - len(cells))
        print(f"| {' | '.join(texts)} |", flush=True)


def _format_cell(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
