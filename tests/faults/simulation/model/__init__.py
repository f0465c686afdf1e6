"""What the broker has promised, worked out from its requests and replies alone. It knows nothing of storage.

It relies on one thing: replies reach it in the order in which the broker decided them. A request that a crash leaves
unanswered is in doubt, and a census settles that before anyone else is served.
"""
