"""What the plugin registers."""

from promus_core import Effect, ServiceRegistry, ToolRegistry, hookimpl
from promus_plugin_system import clipboard
from promus_plugin_system.commands import tools as commands
from promus_plugin_system.files import tools as files
from promus_plugin_system.files.edits import Edits
from promus_plugin_system.mcp import tools as mcp
from promus_plugin_system.settings import Settings
from promus_plugin_system.toolkit import Toolkit
from promus_plugin_system.web import tools as web


@hookimpl
def register_tools(tools: ToolRegistry, settings: Settings) -> None:
    tools.add(files.read, name="fs.read", effect=Effect.READ, access=files.assess_read)
    tools.add(files.search, name="fs.search", effect=Effect.READ, access=files.assess_search)
    tools.add(files.write, name="fs.write", effect=Effect.WRITE, access=files.assess_write)
    tools.add(files.edit, name="fs.edit", effect=Effect.WRITE, access=files.assess_edit)
    longest = commands.MAX_SECONDS + 60  # a command's own timeout comes first, and keeps its output
    tools.add(commands.run, name="shell.run", access=commands.assess_run, timeout=longest)
    tools.add(commands.execute, name="code.execute", access=commands.assess_code, timeout=longest)
    tools.add(web.fetch, name="web.fetch", effect=Effect.NETWORK, access=web.assess)
    tools.add(clipboard.use, name="clipboard.use", access=clipboard.assess)
    if settings.mcp:
        tools.add(mcp.search, name="mcp.search", effect=Effect.READ, timeout=mcp.MAX_SECONDS)
        tools.add(mcp.call, name="mcp.call", access=mcp.assess_call, timeout=mcp.MAX_SECONDS)


@hookimpl
def register_services(services: ServiceRegistry) -> None:
    services.add(Toolkit, lambda ctx: Toolkit(ctx.config, ctx.settings))
    services.add(Edits, lambda ctx: Edits(ctx.config))
