"""Rules judge facts, one file an area. Each is a pure function from a Subject to an Outcome."""
