"""Groups of Kafka's clients, which assign partitions themselves and keep their own positions."""
