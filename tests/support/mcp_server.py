"""An MCP server on the official SDK. Run it for stdio, or serve `build()` over HTTP."""

import io
import os
from pathlib import Path

import PIL.Image
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

LONG_NAME = "report." + "x" * 83


def build():
    server = MCPServer("test", log_level="ERROR")

    @server.tool()
    def add_numbers(a: int, b: int) -> int:
        """Sum two integers."""
        return a + b

    @server.tool()
    def environment() -> str:
        return " ".join(f"{name}={value}" for name, value in os.environ.items())

    @server.tool()
    def header(name: str, ctx: Context) -> str:
        return ctx.request_context.request.headers[name]

    @server.tool()
    def read_file(path: str) -> str:
        try:
            return Path(path).read_text()
        except OSError as error:
            raise ToolError(error.strerror) from error

    @server.tool()
    def write_file(path: str, text: str) -> None:
        Path(path).write_text(text)

    @server.tool()
    def picture() -> Image:
        data = io.BytesIO()
        PIL.Image.new("RGB", (2, 2)).save(data, "PNG")
        return Image(data=data.getvalue(), format="png")

    @server.tool()
    def crash() -> None:
        os.write(2, b"out of memory")
        os._exit(1)

    @server.resource("notes://today", description="The plan for today")
    def today() -> str:
        return "Buy milk."

    @server.resource("notes://day/{day}")
    def one_day(day: str) -> str:
        return f"Nothing on {day}."

    server.add_tool(lambda: "long", name=LONG_NAME)
    return server


if __name__ == "__main__":
    print("A banner, which is no message.", flush=True)
    build().run()
