"""Running a request's handler on a shard, with no broker around it."""

from logd.state.handlers import HANDLERS
from logd.state.shard import Context, Slow


def ask(shard, request, meanwhile=lambda: None, context=None):
    context = context or Context(shard, 1000)
    while True:
        try:
            return HANDLERS[type(request)](context, request)
        except Slow as slow:
            context.readings[slow.key] = slow.reading()
            meanwhile()
