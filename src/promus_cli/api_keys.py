"""Where an API key is kept."""

from contextlib import suppress

from promus_cli.environment import is_stored, remove_secret, store_secret
from promus_core import Config, gateway
from promus_core.config import list_agents
from promus_core.home import promus_home
from promus_core.models import HUB_TOKEN, PROVIDERS, Keyring, NoKeyring


def keep_api_key(variable: str, value: str, *, in_keyring: bool | None = None) -> bool:
    """Store it in one place, and say whether that is the keyring."""
    keyring = Keyring(promus_home())
    if in_keyring or (in_keyring is None and _suits_the_keyring(variable)):
        try:
            keyring.set(variable, value)
        except NoKeyring:
            if in_keyring:
                raise
        else:
            remove_secret(variable)
            return True
    store_secret(variable, value)
    with suppress(NoKeyring):  # the file's comes first anyway
        keyring.forget(variable)
    return False


def _suits_the_keyring(variable: str) -> bool:
    """Plugins read their keys from the environment, and a service may start before any login."""
    is_looked_up = variable in (HUB_TOKEN, *(each.key_variable for each in PROVIDERS.values()))
    agents = (Config(name=name, embedded=False) for name in list_agents())
    is_served = any(gateway.service_for(agent).file.exists() for agent in agents)
    return is_looked_up and not is_served and not is_stored(variable)
