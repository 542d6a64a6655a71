"""Readers of what users bring: tables, model configs and study files."""
