"""The run file: writing it, and rebuilding a run from it."""
