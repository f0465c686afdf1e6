"""The broker's rules: what it remembers, and what each request does to that. No I/O and no clock.

A handler checks everything first and only then records entries, so a request is applied whole or not at all, and
one that has to wait can simply be run again.
"""
