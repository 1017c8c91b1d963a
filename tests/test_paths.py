import os
import subprocess
import sys
from pathlib import Path

import pytest

import promus_core
from promus_core.config import Config
from promus_core.errors import ToolError
from promus_core.principals import OPERATOR, Guest
from promus_core.tools import PathGuard
from support.computer import Computer, write

HIDDEN = "no tool may touch"


@pytest.fixture
def computer(tmp_path, monkeypatch):
    return Computer(tmp_path, monkeypatch)


@pytest.fixture
def guard(computer):
    return lambda **settings: PathGuard(Config(**settings), OPERATOR, computer.project)


def read(guard, path):
    with guard.open(guard.resolve(path)) as file:
        return file.read()


def test_the_workspace_is_the_launch_folder_and_those_listed(guard, computer, tmp_path):
    listed = guard(workspace=[str(tmp_path / "data"), "~", "/", "~/.ssh"])
    assert listed.roots == (computer.project, tmp_path / "data")
    assert listed.check(Path("new/file.txt"), write=True)
    assert listed.check(tmp_path / "data/x", write=True)
    assert not listed.check(Path("../project-two/x"), write=False)


@pytest.mark.parametrize("launch", ["~", "~/..", "/", "~/.config", "~/.ssh/keys", "$PROMUS_HOME"])
def test_some_launch_folders_give_way_to_a_folder_of_its_own(computer, launch):
    guard = PathGuard(Config(), OPERATOR, Path(os.path.expandvars(launch)).expanduser())
    assert guard.roots == (Config().folder.workspace(OPERATOR),)
    assert guard.check(Path("notes.txt"), write=True)


def test_a_listed_folder_that_a_command_could_redirect_is_left_out(guard, computer, tmp_path):
    (computer.project / "data").symlink_to(tmp_path / "elsewhere")
    assert guard(workspace=[str(computer.project / "data")]).roots == (computer.project,)


@pytest.mark.parametrize("write_it", [False, True])
def test_secrets_are_refused_however_they_are_spelled(guard, computer, home, write_it):
    write(computer.home / ".ssh/id_ed25519", "key")
    (computer.project / "folder").symlink_to(computer.home / ".ssh")
    (computer.project / "dangling").symlink_to(home / "not/yet")
    spellings = """~/.ssh/id_ed25519 ~/.aws/not/yet ~/.SSH/id_ed25519 ~/.ſſh/x ~/.netrc ~/.zshrc
        ~/.config/gcloud/x ~/.mozilla/firefox ~/.foundry/keystores/a ~/.claude/.credentials.json
        ~/.claude.json ~/.promus/agents ../.gnupg missing/../../.ssh folder/id_ed25519 folder/new
        folder/../.kube dangling /proc/self/environ /proc/self/mem"""
    one = guard()
    for path in [*spellings.split(), home / ".env", f"/{home}", f"/proc/self/root{home}/devnet"]:
        with pytest.raises(ToolError, match=HIDDEN):
            one.check(Path(path), write=write_it)
    assert not one.check(Path("~/.sshfs-notes"), write=write_it)


def test_secrets_stay_hidden_inside_the_workspace(guard, computer, monkeypatch):
    monkeypatch.setenv("PROMUS_DEVNET", str(computer.project / "chain"))
    monkeypatch.setenv("PROMUS_OPERATOR_KEYSTORE", str(computer.project / "keys/operator.json"))
    one = guard(home=computer.project / "state")
    for path in ("state/apps/app/keys.json", "chain/operator.key", "keys/operator.json"):
        with pytest.raises(ToolError, match=HIDDEN):
            one.check(Path(path), write=False)
    assert one.check(Path("keys/README"), write=True)


def test_a_secret_that_a_dotfile_manager_linked_into_place_is_hidden_at_its_source(guard, computer):
    (computer.home / ".ssh").mkdir()
    (computer.home / ".ssh/id").symlink_to(write(computer.project / "ssh/id", "key"))
    (computer.home / ".netrc").symlink_to(write(computer.project / "netrc", "password"))
    for path in ("ssh/id", "netrc"):
        with pytest.raises(ToolError, match=HIDDEN):
            read(guard(), path)


def test_a_hard_link_to_a_secret_is_refused_and_others_are_not(guard, computer):
    os.link(write(Config().folder.memory / "user/diary.md", "secret"), computer.project / "alias")
    os.link(write(computer.project / "a", "plain"), computer.project / "b")
    with pytest.raises(ToolError, match=HIDDEN):
        read(guard(), "alias")
    assert read(guard(), "b") == b"plain"


@pytest.mark.parametrize("swapped", ["folder", "folder/id"])
def test_a_link_swapped_in_after_the_check_is_not_followed(guard, computer, swapped):
    key = write(computer.home / ".ssh/id", "key")
    write(computer.project / "folder/id", "plain")
    one = guard()
    real = one.resolve("folder/id")
    (computer.project / swapped).rename(computer.project / "aside")
    (computer.project / swapped).symlink_to(key.parent if swapped == "folder" else key)
    with pytest.raises((ToolError, NotADirectoryError)):
        one.open(real)


def test_a_loop_of_links_cannot_smuggle_a_link_past_the_check(guard, computer):
    (computer.project / "loop").symlink_to("loop")
    (computer.project / "keys").symlink_to(computer.home / ".ssh")
    with pytest.raises(ToolError):
        guard().check(Path("loop/../keys/id"), write=False)


def test_odd_paths_get_a_plain_answer(guard, computer):
    os.mkfifo(computer.project / "pipe")
    for path, answer in [("pipe", "not a regular file"), ("a\0b", "NUL"), ("a/" * 3000, "long")]:
        with pytest.raises(ToolError, match=answer):
            read(guard(), path)


def test_promus_itself_can_be_read_but_not_changed(guard):
    source = Path(promus_core.__file__)
    for path in (
        source,
        source.parents[1] / "new.py",
        Path(sys.prefix, "bin/x"),
        Path(os.__file__),
    ):
        assert not guard().check(path, write=False)
        with pytest.raises(ToolError, match="no tool may change it"):
            guard().check(path, write=True)


def test_what_git_runs_cannot_be_changed(guard, computer):
    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=computer.project, check=True, capture_output=True)

    git("init")
    git("init", "--bare", "remote")
    git("config", "core.hooksPath", ".husky/_")
    git("config", "include.path", "../team.gitconfig")
    (computer.project / ".git/hooks/pre-push").symlink_to("../../scripts/push")
    refused = """.git/config .GIT/hooks/pre-commit .git/commondir lib/.git remote/config
        remote/hooks/update .husky/_/pre-commit team.gitconfig scripts/push ~/.gitconfig"""
    one = guard()
    for path in refused.split():
        one.check(Path(path), write=False)
        with pytest.raises(ToolError, match="may change it"):
            one.check(Path(path), write=True)
    assert all(one.check(Path(path), write=True) for path in (".gitignore", "config", "hooks/a.js"))


def test_a_guest_never_leaves_their_own_folder(computer):
    config = Config(workspace=[str(computer.project)])
    alice = PathGuard(config, Guest("alice"), computer.project)
    bob = config.folder.workspace(Guest("bob"))
    (alice.roots[0] / "out").symlink_to(computer.project)
    assert alice.roots == (config.folder.workspace(Guest("alice")),)
    assert alice.check(Path("notes.txt"), write=True)
    for path in (computer.project, bob, "..", "out/x", "~/.ssh", "/usr"):
        with pytest.raises(ToolError, match=r"^That path is outside your workspace"):
            alice.check(Path(path), write=False)
    with pytest.raises(ToolError, match=HIDDEN):
        PathGuard(config, OPERATOR, None).check(alice.roots[0] / "notes.txt", write=False)
