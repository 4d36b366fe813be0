"""The only code that reads a machine. It records raw evidence and judges nothing."""
