"""Plugins that are installed for one test, as pip would lay them out."""

import importlib
import sys
import textwrap

import pytest


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    site, modules = tmp_path / "site", []
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def install(name, source, *, needs="promus-core", distribution=None):
        module = distribution or f"promus_{name}"
        info = site / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\nRequires-Dist: {needs}\n")
        (info / "entry_points.txt").write_text(f"[promus]\n{name} = {module}\n")
        header = "from promus_core import Effect, hookimpl\n"
        (site / f"{module}.py").write_text(header + textwrap.dedent(source))
        modules.append(module)
        importlib.invalidate_caches()

    yield install
    for module in modules:
        sys.modules.pop(module, None)
