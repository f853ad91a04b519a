"""Commands that have subcommands."""

from typing import Any

import typer
from typer.core import TyperGroup


class Subcommands(TyperGroup):
    """A command group that takes options before the subcommand too, and defaults to its first."""

    has_default = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        at = self._first_word(args)
        if at is not None:
            args = [args[at], *args[:at], *args[at + 1 :]]
        elif self.has_default and "--help" not in args and not ctx.resilient_parsing:
            args = [next(iter(self.commands)), *args]
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary(each)) for name, each in self.commands.items()])
        default = f" With none named, `{next(iter(self.commands))}` runs." * self.has_default
        formatter.write_paragraph()
        formatter.write_text(f"Each takes --home, --json and --yes.{default}")

    def _first_word(self, args: list[str]) -> int | None:
        """Return the index of the first argument that is neither an option nor its value."""
        options = (option for command in self.commands.values() for option in command.params)
        with_values = (option for option in options if not getattr(option, "is_flag", True))
        taking_values = {name for option in with_values for name in option.opts}
        words = (at for at, word in enumerate(args) if not word.startswith("-"))
        return next((at for at in words if not at or args[at - 1] not in taking_values), None)


class _WithoutDefault(Subcommands):
    has_default = False


class Commands(typer.Typer):
    """The commands of one module, or of one group."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(rich_markup_mode=None, **settings)

    def group(self, name: str, about: str, example: str, has_default: bool = True) -> "Commands":
        made = Commands(
            name=self._path(name),
            cls=Subcommands if has_default else _WithoutDefault,
            help=self.with_example(about, name, example),
            no_args_is_help=not has_default,
        )
        self.add_typer(made, name=name)
        return made

    def with_example(self, about: str, name: str, arguments: str) -> str:
        typed = f"fleet-memory {self._path(name)} {arguments}".strip()
        return about if "Example:" in about else f"{about}\n\nExample: {typed}"

    def _path(self, name: str) -> str:
        return f"{self.info.name or ''} {name}".strip()


def summary(command: Any) -> str:
    """Return the first sentence of a command's help, untruncated."""
    return " ".join(command.help.partition("\n\n")[0].split()).partition(". ")[0].rstrip(".") + "."
