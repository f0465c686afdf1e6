"""A synchronous storage library for partitioned logs. `segments.store.Store` is the way in."""
