"""Chips and styles as their files describe them, and the price of every instruction."""
