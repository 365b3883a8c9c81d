"""Evolution's compiled inner loop. docs/evolution.md describes it."""
