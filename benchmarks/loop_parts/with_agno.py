"""agno, with the history passed in and no database."""

import json
from contextlib import asynccontextmanager

import workload
from agno.agent import Agent
from agno.models.anthropic import Claude
from agno.models.message import Message


def as_messages(turns):
    for number, (question, arguments, answer) in enumerate(turns):
        call = {"name": "add", "arguments": json.dumps(arguments)}
        call_id = f"toolu_past{number:016}"
        yield Message(role="user", content=question)
        yield Message(
            role="assistant", tool_calls=[{"id": call_id, "type": "function", "function": call}]
        )
        yield Message(role="tool", tool_call_id=call_id, content=str(number + 1))
        yield Message(role="assistant", content=answer)


@asynccontextmanager
async def contestant(url):
    model = Claude(
        id=workload.MODEL,
        api_key=workload.KEY,
        max_tokens=workload.MAX_TOKENS,
        client_params={"base_url": url},
    )
    agent = Agent(
        model=model, instructions=workload.INSTRUCTIONS, tools=workload.TOOLS, telemetry=False
    )

    async def new_session(turns):
        history = list(as_messages(turns))

        async def ask(prompt):
            events = agent.arun([*history, Message(role="user", content=prompt)], stream=True)
            return "".join(
                [e.content async for e in events if e.event == "RunContent" and e.content]
            )

        return ask

    yield new_session


workload.run(contestant)
