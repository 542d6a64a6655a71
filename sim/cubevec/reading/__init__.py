"""What every reader of users' input shares: text, YAML, lenient values, limits and clear errors."""
