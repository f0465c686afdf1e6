"""Whole folders: backing one up, restoring it, checking every byte of it, and setting damage aside."""
