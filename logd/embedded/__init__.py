"""`file:` URLs: the process that holds a folder's lock runs the ordinary server in a thread, and the rest connect."""
