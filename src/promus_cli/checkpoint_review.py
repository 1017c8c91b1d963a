"""Shows what another host's settings and state would bring, and asks the operator about them."""

import attrs
import click

from promus_cli.options import F
from promus_cli.terminal import is_interactive, local_time, print_json, print_table, remark, say
from promus_core import Config
from promus_core.hosts import Consent, HostStatus, Review, Setting, host_status

_KEYS_SHOWN = 8

take_over_option = click.option(
    "--take-over/--no-take-over",
    default=None,
    help="Make this host the active one.  [default: ask; yes with --yes]",
)


def review_options(command: F) -> F:
    checkpoint = click.option(
        "--checkpoint/--no-checkpoint",
        default=None,
        help="Bring the other host's settings and state.  [default: ask; yes with --yes]",
    )
    trust = click.option(
        "--trust-settings/--no-trust-settings",
        "trust",
        default=None,
        help="Also MCP servers, endpoints, folders and looser guards.  [default: ask; else no]",
    )
    return checkpoint(trust(command))


@attrs.define
class Reviewer:
    """Answers from the flags, then `--yes`, then the terminal. With none, `must_answer` fails."""

    checkpoint: bool | None
    trust: bool | None
    take_over: bool | None
    yes: bool
    must_answer: bool = True
    review: Review | None = None

    async def __call__(self, review: Review) -> Consent:
        self.review = review
        _show(review)
        checkpoint, trust = self.checkpoint is not False, False
        if review.settings or review.portable or review.cursors or review.paused:
            checkpoint = self._answer(self.checkpoint, "Apply this?")
        if checkpoint and any(each.comes == "trusted" for each in review.settings):
            trust = bool(self.trust)
            if self.trust is None and is_interactive() and not self.yes:
                question = "Did you write the settings that need trust, and want them here?"
                trust = click.confirm(question, default=False, err=True)
            elif self.trust is None:
                remark(
                    "Without --trust-settings, those that need it go to config.toml as comments."
                )
        question = "Make this host the active one, so that any other stops listening and spending?"
        take_over = review.can_take_over and self._answer(self.take_over, question)
        return Consent(checkpoint=checkpoint, trust=trust, take_over=take_over)

    def report(self, config: Config, headline: str, as_json: bool) -> None:
        """Say what has arrived, and where this host stands."""
        token = attrs.asdict(config.identity) if config.identity else {}
        facts = {"name": config.name, "ref": None, "agent": None, "operator": None, **token}
        facts |= {"network": config.network, "folder": config.folder.root}
        host = host_status(config)
        if as_json:
            print_json({**facts, **attrs.asdict(host), "checkpoint": self.review})
            return
        print_table((label.capitalize(), value) for label, value in facts.items() if value)
        say(f"\n{headline}")
        if token:
            say(describe_host(host))

    def _answer(self, flag: bool | None, question: str) -> bool:
        if flag is not None or self.yes:
            return flag is not False
        if is_interactive():
            return click.confirm(question, default=True, err=True)
        if self.must_answer:
            raise click.UsageError(f"{question} There is no terminal to ask: pass --yes.")
        remark(f"{question} With no terminal and no --yes, the answer is no.")
        return False


def describe_host(host: HostStatus) -> str:
    if not host.active:
        return "This host is not the active one. To listen and spend here, run `promus takeover`."
    if not host.allowances_closed:
        return "This host is the active one."
    return (
        "This host is the active one. The wallet has sent transactions that no checkpoint "
        "explains, so this period's allowances count as spent. Once you have checked them, "
        "run `promus allow --reopen`."
    )


def _show(review: Review) -> None:
    if review.problem:
        remark(f"No checkpoint can be applied. {review.problem}")
    if review.host and review.written_at is not None:
        remark(f"Checkpoint of host {review.host[:8]}, written {local_time(review.written_at)}.")
    for setting in review.settings:
        remark(_heading(setting))
        for line in setting.toml.strip().splitlines():
            remark(f"    {line}")
    for stored in review.portable:
        more = len(stored.keys) - _KEYS_SHOWN
        keys = ", ".join(f"{key!r:.60}" for key in stored.keys[:_KEYS_SHOWN])
        remark(f"  State of {stored.plugin!r:.60}: {keys}{f' and {more} more' * (more > 0)}")
    if review.cursors:
        remark(f"  The places that {len(review.cursors)} listener(s) had reached")
    if review.paused:
        remark("  The agent is paused")


def _heading(setting: Setting) -> str:
    key = setting.key if setting.key.isprintable() else ascii(setting.key)
    if setting.comes == "always":
        return f"  {key}:" if setting.toml else f"  {key}: back to its default"
    verdict = "needs trust" if setting.comes == "trusted" else "stays behind"
    return f"  {key} ({verdict}: {setting.reason}):"
