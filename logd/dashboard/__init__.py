"""The HTTP listener: the page, its data, metrics, and appending and reading."""
