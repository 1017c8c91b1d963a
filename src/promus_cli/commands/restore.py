import click

from promus_cli.checkpoint_review import (
    Reviewer,
    review_options,
    take_over_option,
)
from promus_cli.networks import custom_network_options, network_settings
from promus_cli.options import json_option, run_async, yes_option
from promus_cli.secret_input import read_secret
from promus_cli.terminal import show_progress
from promus_core import restore_agent

_ASK = "-"


@click.command()
@click.argument("ref")
@click.option("--name", help="What to call the agent on this host.")
@click.option("--from", "source_url", metavar="URL", help="An IPFS gateway to read from first.")
@click.option("--discard-local", is_flag=True, help="Drop this host's unsynced changes.")
@click.option(
    "--recovery-code",
    is_flag=False,
    flag_value=_ASK,
    metavar="[CODE]",
    help="Unlock with the recovery code. Leave CODE out, which other processes could see: it is "
    "then read from PROMUS_RECOVERY_CODE, a prompt or stdin.",
)
@review_options
@take_over_option
@click.option("--network", help="A name for the chain, if it is not a built-in one.")
@custom_network_options
@json_option
@yes_option
@run_async
async def restore(
    ref: str,
    name: str | None,
    source_url: str | None,
    discard_local: bool,
    recovery_code: str | None,
    checkpoint: bool | None,
    trust: bool | None,
    take_over: bool | None,
    network: str | None,
    chain_id: int | None,
    rpc_url: str | None,
    as_json: bool,
    yes: bool,
) -> None:
    """Bring an agent to this machine, with its operator's wallet or its recovery code.

    It shows the settings and state of the active host, and offers to take over from it.
    REF is eip155:<chain>:<contract>/<token> or <network>:<token>.
    """
    if recovery_code == _ASK:
        recovery_code = read_secret("recovery code", "PROMUS_RECOVERY_CODE")
    reviewer = Reviewer(checkpoint, trust, take_over, yes, must_answer=False)
    config = await restore_agent(
        ref,
        name=name,
        source_url=source_url,
        discard_local=discard_local,
        recovery_code=recovery_code,
        consent=reviewer,
        settings=network_settings(network, chain_id, rpc_url),
        progress=show_progress,
    )
    reviewer.report(config, "The agent and its memory are restored.", as_json)
