"""Work on a folder that no broker is using: restoring, verifying and repairing."""
