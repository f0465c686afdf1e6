"""The running broker, on trio: it gives the rules of `logd.state` a clock, a disk and a network."""
