"""Steps: batches that wait for an earlier batch, or take its results as their inputs."""
