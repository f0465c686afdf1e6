"""How each broker is started, and how each workload is written for its usual Python client."""
