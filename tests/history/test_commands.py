import shutil


def test_history_rollback_prune_and_verify(on_devnet, promus, blocks):
    promus("init", "--yes")
    for text in ("tea\n", "coffee \x1b[2J\n"):
        (blocks.parents[1] / "home/agents/promus/memory/user/a.md").write_text(text)
        assert "1 file(s) not synced: user/a.md" in promus("status").stdout
        promus("sync")
    listed = promus("memory", "history", "user/a.md", "--diff").stdout
    assert "    -tea\n    +coffee \\x1b[2J\n" in listed
    assert [each["version"] for each in promus.json("memory", "history")["history"]] == [3, 2, 1]
    assert promus("memory", "history", "user/a.md", "--at", 2).stdout == "tea\n"

    promus("memory", "rollback", "user/a.md", "--to", 2, code=2)
    promus("memory", "rollback", "user/a.md", "--to", 2, "--as-owner", "--yes", code=2)
    assert "the newest is 3" in promus.fails("memory", "rollback", "--to", 9, "--yes")
    assert "version 4" in promus("memory", "rollback", "user/a.md", "--to", 2, "--yes").stdout
    assert promus("memory", "show", "user/a.md").stdout == "tea\n"
    assert promus.json("memory", "rollback", "--to", 1, "--as-owner", "--yes")["version"] == 5

    assert "at least 30" in promus.fails("memory", "prune", "--keep-days", 7, "--yes")
    promus("devnet", "advance", 31 * 86_400)
    assert "would be removed" in promus("memory", "prune", "--dry-run").stdout
    assert promus.json("memory", "prune", "--yes")["oldest_version"] == 5
    assert "Whole copies: 1, only on this machine." in promus("verify").stdout
    promus("sync")
    shutil.rmtree(blocks)
    assert "cannot be restored" in promus.fails("verify", "--no-repair")
    assert promus.json("verify")["republished"]


def test_an_agent_with_no_token_has_no_history(promus):
    promus("init", "--no-identity")
    for command in (["verify"], ["memory", "history"], ["memory", "rollback", "--to", 1]):
        assert "has no token" in promus.fails(*command, "--yes")
