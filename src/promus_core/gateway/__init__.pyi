"""The names of `promus_core.gateway`, for type checkers and for the loader in `__init__.py`."""

from .client import GatewayClient as GatewayClient
from .client import GatewayError as GatewayError
from .client import GatewayGone as GatewayGone
from .control import GatewayStatus as GatewayStatus
from .control import gateway_status as gateway_status
from .control import last_address as last_address
from .control import start_gateway as start_gateway
from .control import stop_gateway as stop_gateway
from .logs import follow_log as follow_log
from .logs import log_to_file as log_to_file
from .logs import tail_log as tail_log
from .places import Address as Address
from .places import GatewayFolder as GatewayFolder
from .server import run_gateway as run_gateway
from .service import NoManager as NoManager
from .service import Service as Service
from .service import service_for as service_for
from .wire import as_message as as_message
