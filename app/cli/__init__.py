"""The command line: its entry point and its command group.

Commands are loaded lazily, and each imports its heavy dependencies only when it runs, to keep startup fast.
"""

import os
import pkgutil
import sys
from typing import Any, NoReturn

import click

from app.cli.output import print_error
from indexer.errors import InvalidRequestError, MicroGoogleError

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_USAGE_ERROR = 2
EXIT_INTERRUPTED = 130

# In the order in which `--help` lists them.
_COMMAND_IMPORT_PATHS = {
    "serve": "app.cli.serve_command:serve_index",
    "index": "app.cli.index_commands:index_sources",
    "remove": "app.cli.index_commands:remove_source",
    "status": "app.cli.index_commands:show_status",
    "check": "app.cli.index_commands:check_index",
    "search": "app.cli.search_commands:search_index",
    "similar": "app.cli.search_commands:find_similar_pages",
    "cluster": "app.cli.search_commands:cluster_file",
    "compare": "app.cli.evaluation_commands:compare_methods",
    "evaluate": "app.cli.evaluation_commands:evaluate_ranking",
    "insights": "app.cli.insights_command:show_insights",
}

_ENVIRONMENT_DEFAULTS = {
    # Read when numpy loads. BLAS threads slow startup, and our matrices are too small to benefit from them.
    "OPENBLAS_NUM_THREADS": "1",
    # Read by glibc in spawned processes; see mallopt(3). The peak memory in docs/benchmarks.md is measured with these.
    # Return a freed array of 3 MB or more to the OS at once. By default, this threshold grows to 32 MB.
    "MALLOC_MMAP_THRESHOLD_": str(3 * 1024 * 1024),
    # Retain up to 64 MB of free heap, so that smaller arrays are reused without page faults.
    "MALLOC_TRIM_THRESHOLD_": str(64 * 1024 * 1024),
    # Share two heaps among the server's threads.
    "MALLOC_ARENA_MAX": "2",
}


class _LazyGroup(click.Group):
    """A command group that imports a command's module only when that command is requested."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_IMPORT_PATHS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMAND_IMPORT_PATHS:
            return None
        command: click.Command = pkgutil.resolve_name(_COMMAND_IMPORT_PATHS[cmd_name])
        return command


@click.group("microgoogle", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="microgoogle")
def command_group() -> None:
    """MicroGoogle: search that groups its results into labeled topics.

    Start with `microgoogle serve DIRECTORY_OR_URL`.
    """


def main() -> None:
    """Run the command in `sys.argv` and exit. An expected error is reported as one line, with no traceback."""
    for name, value in _ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    stream: Any
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")
    try:
        sys.exit(command_group.main(prog_name="microgoogle", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(EXIT_USAGE_ERROR)
    except click.ClickException as error:
        _exit_with_error(error.format_message(), error.exit_code)
    except InvalidRequestError as error:
        _exit_with_error(str(error), EXIT_USAGE_ERROR)
    except MicroGoogleError as error:
        _exit_with_error(str(error))
    except OSError as error:
        reason = error.strerror or str(error)
        _exit_with_error(f"{error.filename}: {reason}" if error.filename else reason)
    except MemoryError:
        _exit_with_error("out of memory")
    except click.Abort:
        _exit_with_error("interrupted", EXIT_INTERRUPTED)


def _exit_with_error(message: str, exit_code: int = EXIT_FAILURE) -> NoReturn:
    print_error(message)
    sys.exit(exit_code)
