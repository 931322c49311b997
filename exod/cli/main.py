"""Entry point: finds the commands, and turns errors into one line and an exit code."""

import io
import logging
import os
import pkgutil
import sys
from importlib import import_module

import typer

from exod.cli import commands
from exod.errors import ExodError, InputError
from exod_protocol import Refused


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

    @app.callback(invoke_without_command=True)
    def root(context: typer.Context) -> None:
        """Track the hidden variable that makes a plant drift, and control the plant with it."""
        if context.invoked_subcommand is None:
            print(context.get_help())

    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=module.name)
        else:
            app.command(module.name)(command)
    return app


def main() -> int:
    # Our matrices are small, and a thread pool would make sums depend on the machine's size.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    # Commands report in their own ways what the library logs.
    logging.getLogger("exod").addHandler(logging.NullHandler())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return build_app()(prog_name="exod", standalone_mode=False) or 0
    except typer.TyperException as error:
        return fail(error.format_message(), 2)
    except (InputError, Refused) as error:
        return fail(str(error), 2)
    except (ExodError, OSError) as error:
        return fail(str(error), 1)


def fail(message: str, exit_code: int) -> int:
    print(f"exod: {message}", file=sys.stderr)
    return exit_code
