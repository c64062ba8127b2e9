"""The engine: submitters, files, apps, batches, hosts, dispatch and packages."""
