"""Fuzzing logd's parsers with atheris, and comparing the compiled build with the source on every input."""
