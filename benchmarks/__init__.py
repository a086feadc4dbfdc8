"""Speed and quality, measured beside other tools. See docs/performance.md."""
