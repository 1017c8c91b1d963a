"""The gateway as a process of its own, and as a service."""

import json
import logging
import os
import plistlib
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from promus_core import Config, gateway
from promus_core.gateway import logs
from promus_core.testing import call
from support.claude_api import KEY, Say
from support.cli import COMMAND
from support.gateways import free_port, wait_for

PAYEE = "0x" + "11" * 20


def test_a_killed_gateway_pays_once_and_answers_and_a_stopped_one_syncs(
    promus, devnet, claude, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    promus("init", "--yes")
    config = Config.load()
    claude.script = [call("chain.send", to=PAYEE, amount="0.25"), Say(["Se"], fault="hang")]
    claude.then = lambda seen: f"Done: {seen.results}"
    try:
        pid = promus.json("gateway", "start")["pid"]
        assert promus.json("gateway", "start")["pid"] == pid
        client = gateway.GatewayClient.local(config)
        turn_id, fields = "a" * 32, {"text": "Pay", "attended": True}
        with ThreadPoolExecutor() as pool:
            first = pool.submit(list, client.turn(turn_id, **fields))
            [waiting] = wait_for(client.approvals)
            assert (waiting["tool"], waiting["effect"]) == ("chain.send", "spend")
            client.settle(waiting["id"], "yes")
            wait_for(claude.hanging.is_set)
            os.kill(pid, signal.SIGKILL)
            assert isinstance(first.exception(), gateway.GatewayGone)

        pid = promus.json("gateway", "restart")["pid"]
        assert list(client.turn(turn_id, **fields))[-1]["text"].startswith("Done: ")
        promus("memory", "save", "user/a.md", input="A note.")
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not gateway.GatewayFolder(config).is_running)
    finally:
        gateway.stop_gateway(config, force=True)
    status = promus.json("status")
    assert (status["unsynced"], status["log_unsynced"]) == (0, False)
    assert 0.74 < int(status["balance_wei"]) / 1e18 < 0.75
    assert promus.json("gateway", "logs", "-n", 1)["lines"][0].endswith("Stopped")


def test_ask_imports_little_and_finishes_its_turn_if_the_gateway_dies(promus, config, claude, home):
    (home / ".env").write_text("ANTHROPIC_API_KEY=revoked\n")
    claude.script = ["hello", call("memory.search", query="x"), Say(["Ha"], fault="hang"), "whole"]
    try:
        promus("gateway", "start", env={"ANTHROPIC_API_KEY": None})
        assert "refused the key" in promus.fails("ask", "hi")
        (home / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\n")
        traced = [sys.executable, "-X", "importtime", *COMMAND[1:], "ask", "hi"]
        warm = subprocess.run(traced, capture_output=True, text=True, input="")
        assert warm.stdout == "hello\n"
        imported = {line.rpartition("|")[2].strip() for line in warm.stderr.splitlines()}
        assert imported & {"click", "aiohttp", "anthropic", "sqlite3", "pluggy"} == {"click"}
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(promus.spawn, "ask", "hi", input="")
            wait_for(claude.hanging.is_set)
            gateway.stop_gateway(config, force=True)
            assert asking.result().stdout == "whole\n"
    finally:
        gateway.stop_gateway(config, force=True)
    assert claude.bodies[-1]["messages"] == claude.bodies[-2]["messages"]


def test_a_start_that_fails_says_why(promus, config):
    config.folder.config_file.write_text('plugins = []\n[brain]\nprovider = "antropic"\n')
    assert "no brain provider 'antropic'" in promus.fails("gateway", "start")


def test_the_deferred_sdk_still_has_all_its_names():
    script = """if True:
        import sys
        from promus_cli.deferred import defer_anthropic
        defer_anthropic()
        import anthropic.types
        from anthropic import AsyncAnthropic, RateLimitError
        assert "anthropic.resources" not in sys.modules
        from anthropic.types import *
        assert Message is anthropic.types.message.Message
        assert not hasattr(anthropic.types, "Nothing")
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_logs_rotate_and_hold_no_secret(config, monkeypatch):
    monkeypatch.setattr(logs, "FILE_BYTES", 400)
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "123456:secret-secret")
    logger = logging.Logger("promus_core.test")
    with closing(gateway.log_to_file(config)) as handler:
        logger.addHandler(handler)
        for number in range(100):
            logger.warning("%d with 123456:secret-secret", number)
        later = gateway.follow_log(config)
        for number in range(100, 108):
            logger.warning("%d", number, exc_info=number == 107 and OSError("123456:secret-secret"))
    assert [int(next(later).split()[3]) for _ in range(8)] == list(range(100, 108))
    assert next(later) == "    OSError: [redacted]"
    files = list(gateway.GatewayFolder(config).root.iterdir())
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600] * (1 + logs.OLD_FILES)
    assert gateway.tail_log(config, 29)[0].endswith("80 with [redacted]")


@pytest.fixture
def no_manager(tmp_path, monkeypatch):
    """So that no test reaches the developer's own systemd or launchd."""
    monkeypatch.setenv("PATH", str(tmp_path / 'a 100% "odd" $PATH'))


def test_install_sees_that_the_service_has_its_key_and_no_more(promus, config, home, no_manager):
    assert "no API key" in promus.fails("gateway", "install", "--yes")
    shell = {"ANTHROPIC_API_KEY": KEY, "PROMUS_OPERATOR_KEY": "0x" + "7" * 64}
    promus("gateway", "install", env=shell, code=2)
    assert "your own supervisor" in promus("gateway", "install", "-y", env=shell, code=1).stderr
    assert KEY in (home / ".env").read_text()
    assert "OPERATOR" not in (home / ".env").read_text()
    file = gateway.service_for(config).file
    assert KEY not in file.read_text()
    assert "install" in promus.fails("gateway", "start", "--port", free_port())
    assert json.loads(promus("gateway", "uninstall", "--json").stdout) == {"removed": True}
    assert not file.exists()


def test_install_wants_the_key_of_whichever_provider_thinks(promus, config, home, no_manager):
    config.folder.config_file.write_text('[brain]\nprovider = "openai"\napi_key_env = "WORK_KEY"\n')
    flags = ("gateway", "install", "--no-start", "--yes")
    assert "keys set WORK_KEY" in promus.fails(*flags, env={"ANTHROPIC_API_KEY": KEY})
    promus(*flags, env={"WORK_KEY": "at-work"})
    assert "at-work" in (home / ".env").read_text()


@pytest.mark.skipif(not (ANALYZE := shutil.which("systemd-analyze")), reason="needs systemd")
def test_systemd_accepts_the_unit(promus, config, no_manager, tmp_path):
    flags = ("--no-start", "--yes", "--port", 8710)
    file = promus.json("gateway", "install", *flags, env={"ANTHROPIC_API_KEY": KEY})["file"]
    verbose = {"XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": "debug"}
    verified = subprocess.run(
        [ANALYZE, "--user", "verify", file], env=verbose, capture_output=True, text=True, check=True
    )
    assert f"{file}:" not in verified.stderr
    assert f"Environment: PATH={os.environ['PATH']}\n" in verified.stdout
    assert "-m promus_cli gateway run --port 8710" in verified.stdout


def test_the_launchd_agent_restarts_after_a_crash_but_not_after_a_stop(config):
    service = gateway.service_for(config, "darwin")
    service.write(["/a & b/python", "run"], {"PROMUS_HOME": "/<home>"})
    plist = plistlib.loads(service.file.read_bytes())
    assert plist["Label"] == service.file.stem
    assert plist["ProgramArguments"] == ["/a & b/python", "run"]
    assert (plist["KeepAlive"], plist["RunAtLoad"]) == ({"SuccessfulExit": False}, True)
