"""The listener for logd's own protocol."""
