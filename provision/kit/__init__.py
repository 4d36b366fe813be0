"""Makes, checks and uses an offline kit. docs/kit.md describes one."""
