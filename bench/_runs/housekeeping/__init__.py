"""Work on stored runs: export, import, pruning and replay."""
