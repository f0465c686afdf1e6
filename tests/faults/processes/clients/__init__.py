"""The programs that use the broker. Each runs until it is killed, and writes events to its standard output."""
