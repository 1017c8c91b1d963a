"""What the demo's scenes share."""

from pathlib import Path

import attrs
import click

from promus_cli.terminal import printable
from promus_core import Config, Runtime
from promus_core.testing import ScriptedBrain, Step


@attrs.define
class Stage:
    """Each host is a home of its own under `folder`, and all share one devnet."""

    folder: Path
    live: bool
    """Whether Claude thinks. If not, the steps that a scene gives stand in for it."""
    on_stderr: bool
    facts: dict[str, object] = attrs.field(factory=dict)
    """What `--json` prints."""
    _agent: Config | None = None
    _steps: int = 0

    @property
    def agent(self) -> Config:
        """The agent that the last scene left."""
        assert self._agent is not None
        return self._agent

    @agent.setter
    def agent(self, config: Config) -> None:
        self._agent = config

    def host(self, name: str) -> Path:
        return self.folder / name

    def open(self, config: Config, *script: Step) -> Runtime:
        brain = None if self.live else ScriptedBrain(*script)
        return Runtime(config, brain=brain, auto_sync=False)

    def step(self, title: str) -> None:
        self._steps += 1
        click.secho(f"\n{self._steps}. {title}", bold=True, err=self.on_stderr)

    def show(self, text: str) -> None:
        for line in printable(text).splitlines():
            click.echo(f"   {line}", err=self.on_stderr)

    async def converse(self, agent: Runtime, text: str) -> str:
        self.show(f"you:   {text}")
        reply = await agent.ask(text)
        self.show(f"agent: {reply.text}")
        return reply.text
