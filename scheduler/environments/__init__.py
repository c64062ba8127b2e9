"""Software that hosts build for a batch's jobs, and the versions that they all keep to."""
