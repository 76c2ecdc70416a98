"""The interface through which a build reports its progress."""


class Progress:
    """A progress reporter that ignores every event. The CLI subclasses it to draw progress bars."""

    def start_step(self, step: str, total: int | None = None) -> None:
        """Start the step named `step`, which has `total` units of work, or an unknown number if that is None."""

    def advance(self, count: int = 1) -> None:
        """Record that `count` more units of the current step are complete."""

    def show_message(self, message: str) -> None:
        """Show a one-line `message` to the operator."""
