//! Opens any input and runs the stages it needs: the front door of the stackpipe library.
