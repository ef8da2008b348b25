//! Timelines of processes, threads and code, and the joining of stacks to events.
