"""Short ways to set up an agent in a test."""

from promus_core import BrainConfig, ClaudeBrain, Config, Runtime, hookimpl


class Approver:
    """Gives the answers in order, repeating the last, and keeps what it was asked."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []

    async def __call__(self, request):
        self.requests.append(request)
        return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]


class ImpatientClaude:
    """A plugin that gives the real brain, with no pause between its retries."""

    @hookimpl
    def register_brains(self, brains):
        brains.add("impatient", lambda config: ClaudeBrain(config.brain, first_pause_seconds=0))


def claude_agent(*, tools=(), instructions=None, config=None, **brain):
    config = (config or Config()).replace(brain=BrainConfig(provider="impatient", **brain))
    return Runtime(config, tools=tools, instructions=instructions, plugins=[ImpatientClaude()])


async def events_of(stream):
    async with stream as events:
        return [event async for event in events]


def bytes_under(folder):
    """Every file's name and content, to show that something is stored nowhere."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return b"\n".join(str(path.relative_to(folder)).encode() + path.read_bytes() for path in files)
