"""A support agent that streams to many customers.

uvicorn --app-dir examples support_agent:app --workers 2
curl -N localhost:8000/chat -H 'Authorization: Bearer ann-token' --json '{"text": "My orders?"}'
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Body, Depends, FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from promus_core import (
    ApprovalRequest,
    Config,
    Effect,
    Grant,
    Guest,
    PromusError,
    Retrying,
    Runtime,
    TextDelta,
    ToolContext,
    ToolError,
    tool,
)

# Your database goes here.
CUSTOMERS = {"ann-token": Guest("ann"), "bob-token": Guest("bob")}
ORDERS = {Guest("ann"): {7: 1_900, 8: 25_000}, Guest("bob"): {9: 450}}
AUTOMATIC_REFUND_CENTS = 5_000


async def list_orders(ctx: ToolContext) -> dict[int, int]:
    """List the customer's orders, with their totals in cents."""
    return ORDERS.get(ctx.principal, {})  # who is asking comes from the app, never from the model


@tool(effect=Effect.WRITE)
async def refund(ctx: ToolContext, order: int) -> str:
    """Refund one of the customer's orders in full."""
    if (cents := ORDERS.get(ctx.principal, {}).pop(order, None)) is None:
        raise ToolError(f"The customer has no order {order}.")
    return f"Refunded {cents} cents."


async def approve(request: ApprovalRequest) -> bool:
    """Small refunds go through. A real shop would put the others to a person."""
    cents = ORDERS.get(request.principal, {}).get(request.arguments.get("order"), 0)
    return request.tool == "refund" and cents <= AUTOMATIC_REFUND_CENTS


@asynccontextmanager
async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Runtime]]:
    async with Runtime(
        Config(name="support", guests=Grant(usd_per_day="0.50")),
        instructions="You are the support agent of a bicycle shop. Be brief.",
        tools=[list_orders, refund],
        approve=approve,
    ) as agent:
        yield {"agent": agent}


app = FastAPI(lifespan=lifespan)


def customer(credentials: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Guest:
    if credentials.credentials not in CUSTOMERS:
        raise HTTPException(401)
    return CUSTOMERS[credentials.credentials]


@app.post("/chat")
async def chat(
    request: Request,
    guest: Annotated[Guest, Depends(customer)],
    text: Annotated[str, Body(embed=True, max_length=4000)],
) -> StreamingResponse:
    agent: Runtime = request.state.agent

    async def lines() -> AsyncIterator[str]:
        try:
            # If the customer goes away, leaving this block cancels the turn.
            async with agent.stream(text, session="web", principal=guest) as events:
                async for event in events:
                    if isinstance(event, TextDelta):
                        yield json.dumps({"text": event.text}) + "\n"
                    elif isinstance(event, Retrying):
                        yield json.dumps({"start_over": True}) + "\n"
        except PromusError:
            yield json.dumps({"error": "I cannot answer right now."}) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@app.delete("/me", status_code=204)
async def forget_me(request: Request, guest: Annotated[Guest, Depends(customer)]) -> None:
    await request.state.agent.forget(guest)
