"""Work groups. What is durable is only which jobs are unfinished; their order is rebuilt from the log."""
