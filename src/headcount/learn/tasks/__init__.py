"""Training tasks, which map a batch to named losses."""
