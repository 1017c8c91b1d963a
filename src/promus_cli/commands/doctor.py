import click

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import print_json, say
from promus_core.doctor import diagnose


@click.command()
@click.option("--skip-model", is_flag=True, help="Send the model no test message.")
@json_option
@never_asks
@run_async
async def doctor(skip_model: bool, as_json: bool) -> None:
    """Check the agent's set-up, and say how to fix each fault. It sends no transaction."""
    findings = await diagnose(ask_model=not skip_model)
    failed = [name for name, finding in findings.items() if finding.fix]
    if as_json:
        checks = [
            {"name": name, "ok": not found.fix, "detail": found.detail, "fix": found.fix}
            for name, found in findings.items()
        ]
        print_json({"ok": not failed, "checks": checks})
    else:
        width = max(map(len, findings))
        for name, found in findings.items():
            mark, detail = "FAIL" if found.fix else "ok", " ".join(found.detail.split())
            say(f"{mark:4}  {name:{width}}  {detail}")
            if found.fix:
                say(f"{'':{width + 6}}  Fix: {found.fix}")
    if failed:
        raise click.ClickException(f"Failed: {', '.join(failed)}. Each has its fix above.")
