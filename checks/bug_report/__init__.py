"""What a reporter hands to a maintainer: a redacted snapshot, or Markdown made from one."""
