"""What would make a case faster, found by simulating it again."""
