"""Running a stage of a pipeline, and carrying its items. `batchyard.stages` has the terms.

Each stage has an event loop, in the thread of its slot. `stage` talks to the server, and starts a
`runs.Run` when told to. Items come along `channels` into `inlets`, go through `pipes` to one of
its `programs` and back, and leave by `outlets`.
"""
