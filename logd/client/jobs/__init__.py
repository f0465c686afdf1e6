"""Working as a member of a work group: one `Shift` without I/O, and runners that are threads or tasks."""
