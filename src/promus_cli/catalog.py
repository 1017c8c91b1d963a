"""The built-in commands. Each is the object of that name in the module of that name."""

COMMANDS = {
    "init": "Create an agent.",
    "ask": "Ask the agent one thing.",
    "chat": "Talk with the agent.",
    "status": "Show the agent's identity, balance, sync state and settings.",
    "memory": "List, read, search and change notes.",
    "skills": "List, read and add skills.",
    "sync": "Publish memory, and take in what other hosts published.",
    "restore": "Bring an agent to this machine from its token.",
    "inspect": "Show what a token's slots hold.",
    "logs": "Show the activity log.",
    "plugins": "List, enable, disable and create plugins.",
    "mcp": "Add, list and remove MCP servers.",
    "deploy": "Put the contracts on a network.",
    "devnet": "Serve, fund, advance or reset the embedded chain.",
    "demo": "Show an agent surviving its host, in a temporary folder.",
}
