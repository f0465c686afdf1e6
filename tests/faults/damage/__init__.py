"""Damages each kind of file in each state of a folder, and checks what a user then sees."""
