"""Rules of the project that no linter checks."""

import ast
import importlib
import tomllib

import pytest

from promus_core import __version__
from support.programs import REPOSITORY

SOURCE = REPOSITORY / "src"


def test_every_distribution_has_the_cores_version():
    for path in [REPOSITORY / "pyproject.toml", *SOURCE.glob("*/pyproject.toml")]:
        project = tomllib.loads(path.read_text())["project"]
        assert project["version"] == __version__, path
        pins = [each for each in project["dependencies"] if "==" in each and "promus" in each]
        assert all(pin.endswith(f"=={__version__}") for pin in pins), path
    assert f"## {__version__}" in (REPOSITORY / "CHANGELOG.md").read_text()


@pytest.mark.parametrize(
    "package", sorted({p.name for p in SOURCE.glob("promus_*")} - {"promus_core"})
)
def test_plugins_and_the_cli_use_only_the_cores_public_names(package):
    for path in (SOURCE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("promus_core"):
                assert node.module.count(".") <= 1, f"{path} reaches into {node.module}"
                module = importlib.import_module(node.module)
                public = getattr(module, "__all__", [n for n in dir(module) if n[0] != "_"])
                if node.module == "promus_core":
                    public = [*public, *(path.stem for path in (SOURCE / "promus_core").iterdir())]
                assert {alias.name for alias in node.names} <= set(public), f"{path}:{node.lineno}"
