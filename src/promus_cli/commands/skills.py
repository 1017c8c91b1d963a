from pathlib import Path

import click

from promus_cli.options import json_option, never_asks
from promus_cli.terminal import print_json, print_table, remark, say
from promus_core import OPERATOR, Config
from promus_core.memory import Skills
from promus_core.plugins import Plugins


@click.group()
def skills() -> None:
    """List, read and add skills: folders with a SKILL.md, which the model loads when needed."""


@skills.command("list")
@json_option
@never_asks
def list_skills(as_json: bool) -> None:
    """List the skills, and any that cannot be read."""
    library = _library()
    problems, found = library.problems(), library.list(OPERATOR)
    if as_json:
        print_json({"skills": found, "problems": problems})
        return
    print_table((s.name, s.source, s.visibility, s.description[:100]) for s in found)
    if not found:
        remark("There are no skills. Add one with `promus skills add FOLDER`.")
    for problem in problems:
        remark(f"Warning: {problem}")


@skills.command()
@click.argument("name")
@click.argument("file", required=False)
@json_option
@never_asks
def show(name: str, file: str | None, as_json: bool) -> None:
    """Print a skill's instructions, or one of its files."""
    text = _library().read(OPERATOR, name, file, by_model=False)
    if as_json:
        print_json({"name": name, "text": text})
    else:
        say(text.removesuffix("\n"))


@skills.command()
@click.argument("path", type=click.Path(path_type=Path))
@json_option
@never_asks
def add(path: Path, as_json: bool) -> None:
    """Copy a skill's folder, or a lone SKILL.md, into the agent, so that it travels with it."""
    skill = _library().add(path)
    if as_json:
        print_json(skill)
    else:
        say(f"Added {skill.name} ({skill.visibility}).")


def _library() -> Skills:
    config = Config.load()
    return Skills(config, Plugins(config).skill_folders())
