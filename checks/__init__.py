"""The doctor: collect raw evidence, parse it into facts, and judge them."""
