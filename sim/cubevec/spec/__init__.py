"""What users write: chips, cases, schedules and number formats, and their readers."""
