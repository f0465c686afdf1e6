from collections.abc import Callable
from typing import Any

from logd.state.shard import Context

HANDLERS: dict[type, Callable[[Context, Any], object]] = {}
