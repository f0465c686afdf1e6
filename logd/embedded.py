"""Hosting a broker for file: URLs."""
