"""The `tensorpad` command. Each subcommand is a module here that defines `command`."""

import importlib
import signal
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import click

from tensorpad.cli.text import printable
from tensorpad.core.errors import PadError

_COMMANDS = ("pad", "translate", "inspect", "lower", "targets", "bench")


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports a subcommand only when it is used, and reports bad input in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        _unwind_when_terminated(ctx)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)  # click would exit with 1, which means "refused" here
        except BrokenPipeError:
            raise  # click exits quietly on a closed pipe, as after `| head`
        except click.UsageError as error:
            raise _BadInput(printable(error.format_message())) from error
        except (PadError, OSError, MemoryError) as error:
            raise _BadInput(printable(str(error) or "out of memory")) from error


def _unwind_when_terminated(ctx: click.Context) -> None:
    """Let a time limit or a closed terminal remove the unfinished output, as Ctrl-C does."""
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup asks us to ignore SIGHUP
            with suppress(ValueError):  # outside the main thread
                signal.signal(number, lambda number, _: sys.exit(128 + number))
                ctx.call_on_close(partial(signal.signal, number, signal.SIG_DFL))


@click.group(cls=_Commands)
@click.version_option(package_name="tensorpad")
def main() -> None:
    """Pad arrays and images, and get a model's Pads onto an accelerator."""
