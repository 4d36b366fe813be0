"""usage: python scripts/write_cause_docs.py

Rewrites docs/causes.md from the cause records.
"""

from pathlib import Path

from gemma3n_setup.checks.explain.pages import all_pages
from gemma3n_setup.common.files import write_atomically

if __name__ == "__main__":
    write_atomically(Path(__file__).parents[1] / "docs/causes.md", all_pages().encode())
