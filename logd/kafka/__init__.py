"""The listener for Kafka's protocol. It translates each request into the broker's own operations."""
