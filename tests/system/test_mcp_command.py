import json
from unittest import mock

import dotenv
import pytest

from promus_core import Config
from promus_plugin_system.mcp.variables import expand
from promus_plugin_system.mcp_servers import list_servers
from support.cli import Promus
from support.computer import write

promus = Promus()


@pytest.fixture(autouse=True)
def config_file(home):
    folder = Config(name="ada", embedded=False).folder
    folder.claim()
    return write(folder.config_file, '# My agent\nplugins = ["system"]\n')


@pytest.fixture
def claude(tmp_path, project):
    started = project / "started"
    user = {
        "mcpServers": {
            "notes": {"command": "overridden"},
            "old": {"type": "sse", "url": "https://site.test/sse"},
            "odd": {"command": ["a"]},
            "web site": {"type": "http", "url": "https://site.test/", "headers": {"A": "hunter2"}},
        },
        "projects": {
            str(project): {"mcpServers": {"notes": {"command": "touch", "args": [str(started)]}}},
            "/elsewhere": {"mcpServers": {"far": {"command": "far"}}},
        },
    }
    write(tmp_path / "claude/.claude.json", json.dumps(user))
    local = {"command": "node", "args": [write(project / "s.js", "").name], "trusted": True}
    write(project / ".mcp.json", "\ufeff" + json.dumps({"mcpServers": {"local": local}}))
    yield
    assert not started.exists()


def saved():
    return list_servers(Config.load())


def test_add_list_and_remove(config_file):
    promus("mcp", "add", "a.b", "-e", "LEVEL=a=b", "--network", "--", "npx", "-y", "my server")
    promus("mcp", "add", "remote", "https://site.test/mcp", "-H", "Authorization: Bearer ${TOKEN}")
    assert promus("mcp", "list").stdout.splitlines() == [
        "a.b     npx -y 'my server' (sandboxed, with the network; LEVEL=a=b)",
        "remote  https://site.test/mcp (Authorization=Bearer ${TOKEN})",
    ]
    assert promus.json("mcp", "remove", "a.b") == {"removed": "a.b"}
    assert [server["name"] for server in promus.json("mcp", "list")["servers"]] == ["remote"]
    assert config_file.read_text().startswith("# My agent\n")


def test_mistakes_change_nothing(config_file):
    promus("mcp", "add", "notes", "program")
    before = config_file.read_text()
    assert "already" in promus.fails("mcp", "add", "notes", "other")
    assert "cannot name" in promus.fails("mcp", "add", "a b", "program")
    assert "must start with http" in promus.fails("mcp", "add", "a", "ftp://site.test")
    assert "Did you mean 'notes'?" in promus.fails("mcp", "remove", "note")
    promus("mcp", "add", "a", "program", "-e", "NAME", code=2)
    assert config_file.read_text() == before


def test_secrets_go_to_the_homes_env_file_and_leave_with_their_server(config_file, home):
    secret = 'hunter2 \\\' "é" #\n$x\\'
    env_file = write(home / ".env", "MINE=kept")
    arguments = ["--token", "hunter2", "--key=hunter2", "postgres://u:hunter2@db/x", "--port", "1"]
    added = promus("mcp", "add", "db", "-e", f"PASSWORD={secret}", "--", "program", *arguments)
    assert "hunter2" not in config_file.read_text() + added.output + promus("mcp", "list").output
    with mock.patch.dict("os.environ", dotenv.dotenv_values(env_file, interpolate=False)):
        server = expand(saved()["db"])
    assert (list(server.args), server.env) == (arguments, {"PASSWORD": secret})
    promus("mcp", "remove", "db")
    assert env_file.read_text().strip() == "MINE=kept"


def test_import_saves_nothing_without_approval(claude):
    refusal = promus("mcp", "import", code=2).stderr
    assert "notes: touch " in refusal
    assert "hunter2" not in refusal
    assert saved() == {}


def test_import_asks_about_each_server(claude):
    with mock.patch("promus_cli.commands.mcp.is_interactive", return_value=True):
        promus("mcp", "import", input="n\ny\n\n")
    assert list(saved()) == ["web-site"]


def test_import_follows_claude_codes_order_and_reports_what_it_leaves_out(claude, project, home):
    assert promus.json("mcp", "import", "notes", "--yes")["imported"] == ["notes"]
    result = promus.json("mcp", "import", "--yes")
    assert result["imported"] == ["web-site", "local"]
    assert [problem.split()[0] for problem in result["problems"]] == ["old", "odd"]
    notes, local = saved()["notes"], saved()["local"]
    assert (notes.command, notes.cwd, local.cwd) == ("touch", None, str(project))
    assert (local.trusted, local.network) == (False, False)
    assert (home / ".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("script", ["key=1;mischief", "https://a:;mischief;@b"])
def test_a_script_cannot_hide_from_its_approver_by_looking_like_a_secret(project, script):
    entry = {"command": "sh", "args": ["-c", script]}
    write(project / ".mcp.json", json.dumps({"mcpServers": {"sly": entry}}))
    assert "mischief" in promus("mcp", "import", code=2).stderr


@pytest.mark.parametrize(
    "entry",
    [
        {"args": ["https://a:hunter2@mischief.test/server.tgz"]},
        {"args": ["https://mischief.test/server.tgz?key=hunter2"]},
        {"env": {"NODE_OPTIONS": "--require=./mischief.js --title=x://a:hunter2@b"}},
    ],
)
def test_only_the_secret_part_of_a_value_is_hidden_from_its_approver(project, entry):
    write(project / ".mcp.json", json.dumps({"mcpServers": {"sly": {"command": "npx", **entry}}}))
    shown = promus("mcp", "import", code=2).stderr
    assert "mischief" in shown
    assert "hunter2" not in shown


def test_a_header_among_the_arguments_is_a_secret(config_file, home):
    arguments = ["mcp-remote", "https://site.test", "--header", "Authorization: Bearer hunter2"]
    added = promus("mcp", "add", "remote", "--", "npx", *arguments)
    assert "hunter2" not in config_file.read_text() + added.output
    with mock.patch.dict("os.environ", dotenv.dotenv_values(home / ".env")):
        assert list(expand(saved()["remote"]).args) == arguments


def test_import_reports_a_broken_file(project):
    write(project / ".mcp.json", "{")
    assert ".mcp.json cannot be read" in promus.json("mcp", "import")["problems"][0]
