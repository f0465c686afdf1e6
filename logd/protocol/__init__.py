"""What clients and the broker say to each other. No I/O."""
