//! What the tools share: flags, messages, output files and exit status.
